/* The replicas' half of ledger_world.h: the ledger's owner, and its way to the store. */
#include <stdio.h>

#include "base/quantity.h"
#include "tests/support/ledger_world.h"

static int number_after(const char *text, char mark) {
    return (int)strtol(strchr(text, mark) + 1, NULL, 10);
}

static int pod_of(const struct hold *hold) {
    return number_after(hold->subject.uid, '-');
}

static const char *unready(void *context) {
    return ((struct replica *)context)->unready;
}

static bool charge(void *context, struct hold *hold) {
    struct replica *replica = context;
    assert_null(hold->account);
    if (replica->cannot_charge)
        return false;
    hold->account = replica;
    replica->held += number_after(hold->facts, '=');
    return true;
}

static void uncharge(void *context, struct hold *hold) {
    struct replica *replica = context;
    assert_ptr_equal(hold->account, replica);
    hold->account = NULL;
    replica->held -= number_after(hold->facts, '=');
}

static enum sighting look(void *context, const struct hold *hold, rv_t *rv) {
    struct replica *replica = context;
    assert_ptr_equal(hold->account, replica);
    const struct change *pod = replica->cache.pods[pod_of(hold)];
    if (!pod)
        return SIGHTED_NOTHING;
    *rv = pod->copy.rv;
    return pod->deleted ? SIGHTED_DELETION : SIGHTED_OBJECT;
}

static enum judgement judge(void *context, struct ledger_review *review, struct instant now, const char **cause) {
    (void)now;
    const struct replica *replica = context;
    *cause = replica->judge_waits_for;
    if (*cause)
        return JUDGED_WAIT;
    int wanted = replica->cache.used + CONTAINER_OF(review, struct ticket, review)->ask.gpus * (int)review->hold_count;
    if (wanted + replica->held <= replica->cache.limit)
        return JUDGED_FIT;
    return wanted <= replica->cache.limit ? JUDGED_NO_SOON : JUDGED_NO;
}

static void answer(void *context, struct ledger_review *review, enum answer given, const char *cause,
                   struct instant now) {
    (void)context;
    struct ticket *ticket = CONTAINER_OF(review, struct ticket, review);
    assert_false(ticket->answered);
    assert_null(ticket->holds[0]->account);
    ticket->answered = true;
    ticket->answer = given;
    ticket->cause = cause;
    ticket->answered_at_ms = now.ms;
}

static void fence(void *context, const struct hold *hold) {
    struct replica *replica = context;
    replica->fences++;
    replica->fenced_base = hold->subject.base;
}

static bool fence_all(void *context) {
    const struct replica *replica = context;
    assert_true(replica->kinds[TOPIC_PODS].live);
    return !replica->unfenced;
}

static bool send_call(struct replica *replica, enum call call, const struct ledger_copy *copy) {
    assert_int_equal(replica->sent.call, CALL_NONE); /* L4. */
    if (replica->cannot_send)
        return false;
    replica->calls[call]++;
    replica->sent.call = call;
    replica->sent.rv = copy->rv;
    snprintf(replica->sent.uid, sizeof replica->sent.uid, "%s", str_or(copy->uid, ""));
    buf_clear(&replica->sent.data);
    buf_puts(&replica->sent.data, str_or(copy->data, ""));
    return true;
}

static bool read_ledger(void *context) {
    return send_call(context, CALL_READ, &(struct ledger_copy){0});
}

static bool create_ledger(void *context) {
    return send_call(context, CALL_CREATE, &(struct ledger_copy){0});
}

static bool write_ledger(void *context, const struct ledger_copy *next) {
    return send_call(context, CALL_WRITE, next);
}

static bool claim_origin(void *context, const char *uid) {
    return send_call(context, CALL_ORIGIN, &(struct ledger_copy){.uid = uid});
}

static bool read_object(void *context, const struct hold *hold) {
    struct replica *replica = context;
    if (replica->cannot_send)
        return false;
    assert_true(replica->object_read_count < WORLD_OBJECT_READS);
    size_t i = replica->object_read_count++;
    snprintf(replica->object_reads[i].hold_id, sizeof replica->object_reads[i].hold_id, "%s", hold->id);
    replica->object_reads[i].pod = pod_of(hold);
    replica->objects_read++;
    return true;
}

static void reset_caches(struct replica *replica) {
    replica->cache = (struct view){0};
    memset(replica->cursors, 0, sizeof replica->cursors);
    replica->kinds[TOPIC_PODS] = (struct ledger_kind){.resource = "pods"};
    replica->kinds[TOPIC_BUDGETS] = (struct ledger_kind){.resource = "gpubudgets", .config = true};
}

static void relist(void *context, bool forget) {
    struct replica *replica = context;
    replica->relists++;
    replica->forgets += forget;
    replica->kinds[TOPIC_PODS].live = replica->kinds[TOPIC_BUDGETS].live = false;
    if (forget)
        reset_caches(replica);
}

struct replica *replica_start(struct world *world, size_t index) {
    struct replica *replica = &world->replicas[index];
    replica_stop(replica);
    replica->world = world;
    reset_caches(replica);
    replica->cursors[TOPIC_LEDGER] = world->changes;
    replica->ledger = ledger_new(
        &(struct ledger_owner){replica, replica->kinds, ARRAY_LEN(replica->kinds), unready, charge, uncharge, look,
                               judge, answer, fence, fence_all, replica},
        &(struct ledger_store){replica, read_ledger, create_ledger, write_ledger, claim_origin, read_object, relist},
        random_next(&world->seed));
    assert_non_null(replica->ledger);
    return replica;
}

void replica_stop(struct replica *replica) {
    if (!replica->ledger)
        return;
    ledger_abandon(replica->ledger, "stopping", replica->world->now);
    ledger_free(replica->ledger);
    assert_int_equal(replica->held, 0);
    struct ticket *ticket, *next;
    LL_FOREACH_SAFE (replica->tickets, ticket, next) {
        free(ticket->holds[0]);
        free(ticket->holds[1]);
        free(ticket);
    }
    buf_free(&replica->sent.data);
    *replica = (struct replica){0};
}

static struct hold *new_hold(struct replica *replica, const struct ask *ask, int pod) {
    char name[32], uid[32];
    snprintf(name, sizeof name, "pod-%d", pod);
    snprintf(uid, sizeof uid, "uid-%d", pod);
    struct hold_subject subject = {"pods", str_or(ask->namespace, "vision"), name, uid, ask->base};
    struct facts facts = {.amounts = {&(struct amount){"gpu", (int64_t)ask->gpus * MILLI}, 1}};
    bool no_memory = false;
    struct hold *hold = hold_new(ledger_next_id(replica->ledger).text, &subject, &facts, &no_memory, NULL);
    assert_non_null(hold);
    return hold;
}

struct ticket *replica_ask(struct replica *replica, struct ask ask) {
    struct ticket *ticket = calloc(1, sizeof *ticket);
    if (!ticket)
        abort();
    ticket->ask = ask;
    ticket->asked_at_ms = replica->world->now.ms;
    for (int i = 0; i <= ask.next_pods; i++)
        ticket->holds[i] = new_hold(replica, &ask, ask.pod + i);
    ticket->review = (struct ledger_review){.holds = ticket->holds,
                                            .hold_count = 1 + (size_t)ask.next_pods,
                                            .deadline_ms = ticket->asked_at_ms + WORLD_DEADLINE_MS,
                                            .dry_run = ask.dry_run};
    LL_PREPEND(replica->tickets, ticket);
    ledger_submit(replica->ledger, &ticket->review, (struct instant){0});
    return ticket;
}

int64_t replica_turn(struct replica *replica) {
    return ledger_step(replica->ledger, replica->world->now);
}

bool replica_watch_one(struct replica *replica, enum topic topic) {
    struct world *world = replica->world;
    while (replica->cursors[topic] < world->changes) {
        const struct change *change = &world->log[replica->cursors[topic]++];
        if (change->topic != topic)
            continue;
        view_apply(&replica->cache, change);
        if (topic == TOPIC_LEDGER) {
            ledger_on_event(replica->ledger, &change->copy, change->deleted, world->now);
        } else {
            struct ledger_kind *kind = &replica->kinds[topic];
            kind->position = kind->highest = change->copy.rv;
            kind->changed = kind->config ? change->copy.rv : 0;
        }
        return true;
    }
    return false;
}

void replica_catch_up(struct replica *replica, enum topic topic) {
    while (replica_watch_one(replica, topic))
        continue;
    if (topic != TOPIC_LEDGER)
        replica->kinds[topic].live = true;
}

void replica_reply(struct replica *replica, struct outcome outcome) {
    enum call call = replica->sent.call;
    assert_int_not_equal(call, CALL_NONE);
    replica->sent.call = CALL_NONE;
    struct world *world = replica->world;
    if (call == CALL_ORIGIN)
        ledger_on_origin(replica->ledger, outcome.reply == REPLY_OK ? world->origin : NULL, world->now);
    else
        ledger_on_reply(replica->ledger, outcome.reply, outcome.ledger ? &outcome.ledger->copy : NULL, world->now);
}

void replica_serve(struct replica *replica) {
    replica_reply(replica, world_apply(replica->world, &replica->sent));
}

void replica_serve_object_read(struct replica *replica, bool fails) {
    assert_true(replica->object_read_count > 0);
    size_t i = --replica->object_read_count;
    const struct world *world = replica->world;
    const char *id = replica->object_reads[i].hold_id;
    int pod = replica->object_reads[i].pod;
    char uid[32];
    snprintf(uid, sizeof uid, "uid-%d", pod);
    if (fails || !world_has_pod(world, pod))
        ledger_on_object(replica->ledger, id, fails ? REPLY_UNKNOWN : REPLY_NOT_FOUND, NULL, 0, world->now);
    else
        ledger_on_object(replica->ledger, id, REPLY_OK, uid, world->stored.pods[pod]->copy.rv, world->now);
}

void replica_run(struct replica *replica, int64_t ms) {
    struct instant *now = &replica->world->now;
    int64_t until_ms = now->ms + ms;
    for (int turns = 0;; turns++) {
        assert_true(turns < 10000);
        for (enum topic topic = replica->pods_stalled ? TOPIC_BUDGETS : TOPIC_PODS; topic < TOPIC_COUNT; topic++)
            replica_catch_up(replica, topic);
        int64_t wake_ms = replica_turn(replica);
        if (replica->sent.call != CALL_NONE)
            replica_serve(replica);
        else if (replica->object_read_count > 0)
            replica_serve_object_read(replica, false);
        else if (wake_ms <= until_ms)
            now->ms = max64(now->ms, wake_ms);
        else if (replica->kinds[TOPIC_BUDGETS].live)
            break;
    }
    now->ms = until_ms;
}
