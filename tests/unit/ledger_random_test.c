/* Two or three real ledgers on one model store, under faults drawn from a seed. */
#include "tests/support/ledger_world.h"

enum { SEEDS = 150, ACTIONS = 4000, LIMIT = 8, REQUEST_TIMEOUT_MS = 34 * SECOND_MS };

/* Each breaks something that the protocol relies on, to show that a run can fail. */
enum sabotage { SABOTAGE_NONE, SABOTAGE_PRECONDITIONS, SABOTAGE_POSITIONS, SABOTAGE_TIMEOUT };

/* A yes whose pod the API server may still store. */
struct yes {
    struct ask ask;
    int64_t store_at_ms, abandon_at_ms;
};

struct run {
    struct world *world;
    uint64_t random;
    enum sabotage sabotage;
    size_t replicas;
    struct {
        bool applied;
        struct outcome outcome;
        struct sent late; /* Given up by its sender, and still on its way. */
        int64_t stalled_until_ms[TOPIC_COUNT];
    } links[WORLD_REPLICAS];
    struct yes yeses[WORLD_PODS];
    size_t yes_count;
    bool collected[WORLD_PODS];
    int pods, granted;
    const char *failure;
};

static int64_t draw(struct run *run, int64_t low, int64_t high) {
    return random_between(&run->random, low, high);
}

static bool one_in(struct run *run, int64_t count) {
    return draw(run, 1, count) == 1;
}

static void take_yes(struct run *run, const struct ticket *ticket) {
    int64_t timeout_ms = run->sabotage == SABOTAGE_TIMEOUT ? 3 * REQUEST_TIMEOUT_MS : REQUEST_TIMEOUT_MS;
    struct yes yes = {ticket->ask, run->world->now.ms + draw(run, 0, 50), ticket->asked_at_ms + timeout_ms};
    if (one_in(run, 12))
        yes.store_at_ms = one_in(run, 2) ? NEVER : yes.abandon_at_ms;
    run->yeses[run->yes_count++] = yes;
    run->granted++;
}

static void collect_answers(struct run *run, const struct replica *replica) {
    const struct ticket *ticket;
    LL_FOREACH (replica->tickets, ticket) {
        if (!ticket->answered && run->world->now.ms >= ticket->review.deadline_ms)
            run->failure = "a review is past its deadline";
        if (!ticket->answered || run->collected[ticket->ask.pod])
            continue;
        run->collected[ticket->ask.pod] = true;
        if (ticket->answer == ANSWER_YES && !ticket->ask.dry_run)
            take_yes(run, ticket);
    }
}

/* An update commits only on top of its base. */
static bool can_commit(const struct world *world, const struct ask *ask) {
    return !ask->base || world->stored.pods[ask->pod]->copy.rv == ask->base;
}

static void store_pods_and_check(struct run *run) {
    struct world *world = run->world;
    int promised = 0;
    for (size_t i = run->yes_count; i-- > 0;) {
        const struct yes *yes = &run->yeses[i];
        bool possible = can_commit(world, &yes->ask);
        if (possible && world->now.ms < min64(yes->store_at_ms, yes->abandon_at_ms)) {
            promised += yes->ask.gpus;
            continue;
        }
        if (possible && yes->store_at_ms != NEVER)
            world_store_pod(world, yes->ask.pod, yes->ask.gpus);
        run->yeses[i] = run->yeses[--run->yes_count];
    }
    if (world->stored.used + promised > LIMIT) /* L1. */
        run->failure = "over the limit";
}

static void ask_for_a_pod(struct run *run, struct replica *replica) {
    struct ask ask = {.pod = run->pods++, .gpus = (int)draw(run, 1, 3), .dry_run = one_in(run, 10)};
    if (one_in(run, 4))
        ask.base = world_store_pod(run->world, ask.pod, 0); /* Gated until now. */
    replica_ask(replica, ask);
}

static void delete_a_pod(struct run *run) {
    int first = (int)draw(run, 0, run->pods);
    for (int i = 0; i < run->pods; i++) {
        int pod = (first + i) % run->pods;
        if (world_has_pod(run->world, pod) && (run->world->stored.pods[pod]->gpus || one_in(run, 20))) {
            world_delete_pod(run->world, pod);
            return;
        }
    }
}

static void land_late_request(struct run *run, size_t index) {
    struct sent *late = &run->links[index].late;
    if (late->call != CALL_NONE)
        world_apply(run->world, late);
    buf_free(&late->data);
    late->call = CALL_NONE;
}

static void delay_request(struct run *run, size_t index) {
    struct replica *replica = &run->world->replicas[index];
    land_late_request(run, index);
    if (run->links[index].applied)
        return;
    run->links[index].late = replica->sent;
    replica->sent.data = (struct buf){0};
}

/* A request is applied in one action and answered in another, unless either half is lost. */
static void move_request(struct run *run, size_t index) {
    struct replica *replica = &run->world->replicas[index];
    if (replica->sent.call == CALL_NONE)
        return;
    if (one_in(run, 15)) {
        if (one_in(run, 2))
            delay_request(run, index);
        replica_reply(replica, (struct outcome){.reply = REPLY_UNKNOWN});
        run->links[index].applied = false;
        return;
    }
    if (run->links[index].applied)
        replica_reply(replica, run->links[index].outcome);
    else
        run->links[index].outcome = world_apply(run->world, &replica->sent);
    run->links[index].applied = !run->links[index].applied;
}

static void move_watch(struct run *run, size_t index) {
    struct replica *replica = &run->world->replicas[index];
    enum topic topic = (enum topic)draw(run, 0, TOPIC_COUNT - 1);
    int64_t *stalled_until_ms = &run->links[index].stalled_until_ms[topic];
    if (one_in(run, 60))
        *stalled_until_ms = run->world->now.ms + draw(run, 0, one_in(run, 5) ? MINUTE_MS : 3 * SECOND_MS);
    if (run->world->now.ms < *stalled_until_ms)
        return;
    if (one_in(run, 2))
        replica_catch_up(replica, topic);
    else
        replica_watch_one(replica, topic);
}

static void cause_a_disaster(struct run *run, size_t index) {
    if (!one_in(run, 3)) {
        delay_request(run, index);
        run->links[index].applied = false;
        replica_start(run->world, index);
    } else if (world_ledger(run->world) && one_in(run, 2)) {
        world_delete_ledger(run->world);
    } else if (world_ledger(run->world)) {
        world_edit_ledger(run->world, "edited");
    }
}

static void act(struct run *run) {
    size_t index = (size_t)draw(run, 0, run->replicas == 2 ? 1 : 2);
    struct replica *replica = &run->world->replicas[index];
    int64_t action = draw(run, 0, 999);
    if (action < 80)
        ask_for_a_pod(run, replica);
    else if (action < 130)
        delete_a_pod(run);
    else if (action < 550)
        move_request(run, index);
    else if (action < 900)
        move_watch(run, index);
    else if (action < 930)
        land_late_request(run, index);
    else if (action < 935)
        world_set_limit(run->world, LIMIT);
    else if (action < 936)
        cause_a_disaster(run, index);
    else if (replica->object_read_count > 0)
        replica_serve_object_read(replica, one_in(run, 8));
}

static void step_all(struct run *run) {
    for (size_t i = 0; i < run->replicas; i++) {
        struct replica *replica = &run->world->replicas[i];
        if (run->sabotage == SABOTAGE_POSITIONS)
            replica->kinds[TOPIC_PODS].position = run->world->changes;
        replica_turn(replica);
        collect_answers(run, replica);
    }
    store_pods_and_check(run);
}

/* With the faults over, the ledger is empty within two minutes, and every replica grants a review that fits. */
static void recover(struct run *run) {
    struct world *world = run->world;
    for (size_t i = 0; i < run->replicas; i++) {
        land_late_request(run, i);
        if (run->links[i].applied)
            replica_reply(&world->replicas[i], run->links[i].outcome);
    }
    for (int64_t until_ms = world->now.ms + 2 * MINUTE_MS; world->now.ms < until_ms; world->now.ms += 500) {
        for (size_t i = 0; i < run->replicas; i++)
            replica_run(&world->replicas[i], 0);
        step_all(run);
    }
    if (world_holds(world) > 0)
        run->failure = "the ledger does not end empty";
    for (int pod = 0; pod < run->pods; pod++)
        if (world_has_pod(world, pod))
            world_delete_pod(world, pod);
    for (size_t i = 0; i < run->replicas; i++) {
        const struct ticket *ticket = replica_ask(&world->replicas[i], (struct ask){.pod = run->pods++, .gpus = 2});
        replica_run(&world->replicas[i], SECOND_MS);
        if (!ticket->answered || ticket->answer != ANSWER_YES)
            run->failure = "a review that fits gets no yes";
    }
}

/* Returns what went wrong, or NULL. */
static const char *play(uint64_t seed, enum sabotage sabotage, int *granted) {
    struct run run = {.world = world_new(LIMIT), .random = seed, .sabotage = sabotage, .replicas = 2 + seed % 2};
    run.world->ignores_preconditions = sabotage == SABOTAGE_PRECONDITIONS;
    for (size_t i = 0; i < run.replicas; i++)
        replica_start(run.world, i);
    for (int i = 0; i < ACTIONS && !run.failure; i++) {
        run.world->now.ms += draw(&run, 0, one_in(&run, 20) ? 2 * SECOND_MS : 10);
        step_all(&run);
        act(&run);
        step_all(&run);
    }
    if (!run.failure)
        recover(&run);
    for (size_t i = 0; i < run.replicas; i++)
        buf_free(&run.links[i].late.data);
    world_free(run.world);
    *granted += run.granted;
    return run.failure;
}

static void use_never_exceeds_the_limit_and_the_ledger_ends_empty(void **state) {
    (void)state;
    int granted = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        const char *failure = play((uint64_t)seed, SABOTAGE_NONE, &granted);
        if (failure)
            fail_msg("seed %d: %s", seed, failure);
    }
    assert_in_range(granted, 30 * SEEDS, INT32_MAX); /* Refusing everything would be safe too. */
}

static void each_broken_assumption_overshoots(void **state) {
    (void)state;
    for (enum sabotage sabotage = SABOTAGE_PRECONDITIONS; sabotage <= SABOTAGE_TIMEOUT; sabotage++) {
        int seed = 0, granted = 0;
        while (seed < SEEDS && !str_eq(play((uint64_t)seed, sabotage, &granted), "over the limit"))
            seed++;
        if (seed == SEEDS)
            fail_msg("sabotage %d went unnoticed", sabotage);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(use_never_exceeds_the_limit_and_the_ledger_ends_empty),
        cmocka_unit_test(each_broken_assumption_overshoots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
