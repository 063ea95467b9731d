/* The requests to the store, their outcomes, and the step. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "ledger/protocol.h"

enum { FIRST_BACKOFF_MS = 50, RIVAL_WINDOW_MS = 100, MAX_WRITES_IN_A_ROW = 8 };

/* A longer write is a stall of etcd or of this process, and says nothing of the next one. */
enum { LONGEST_WRITE_MS = 250 };

struct ledger *ledger_new(const struct ledger_owner *owner, const struct ledger_store *store, uint64_t seed) {
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (!ledger)
        return NULL;
    ledger->owner = *owner;
    ledger->store = *store;
    ledger->random = seed;
    ledger->id_prefix = random_next(&ledger->random) >> 16;
    return ledger;
}

void ledger_free(struct ledger *ledger) {
    if (!ledger)
        return;
    copy_clear(ledger);
    release_forget_voided(ledger, NEVER);
    buf_free(&ledger->written);
    free(ledger);
}

struct ledger *ledger_new_local(const struct ledger_owner *owner) {
    struct ledger *ledger = ledger_new(owner, &(struct ledger_store){0}, 0);
    if (ledger)
        ledger->local = true;
    return ledger;
}

struct hold_id ledger_next_id(struct ledger *ledger) {
    struct hold_id id = {"none"};
    if (!ledger->local)
        snprintf(id.text, sizeof id.text, "%012" PRIx64 ".%" PRIx64, ledger->id_prefix, ++ledger->id_count);
    return id;
}

const struct ledger_kind *ledger_kind_of(const struct ledger *ledger, const char *resource) {
    for (size_t i = 0; i < ledger->owner.kind_count; i++)
        if (str_eq(ledger->owner.kinds[i].resource, resource))
            return &ledger->owner.kinds[i];
    return NULL;
}

static void back_off(struct ledger *ledger, struct instant now) {
    ledger->retry_at_ms = now.ms + min64((int64_t)FIRST_BACKOFF_MS << min64(ledger->failures_in_a_row++, 5), SECOND_MS);
}

bool ledger_idle(const struct ledger *ledger, struct instant now) {
    return ledger->request == REQUEST_NONE && now.ms >= ledger->retry_at_ms;
}

static bool send_to_store(struct ledger *ledger, enum request request) {
    const struct ledger_store *store = &ledger->store;
    switch (request) {
    case REQUEST_READ:
        return store->read(store->context);
    case REQUEST_CREATE:
        return store->create(store->context);
    case REQUEST_ORIGIN:
        return store->claim_origin(store->context, ledger->opening.first_uid);
    case REQUEST_WRITE:
        return !ledger->written.failed &&
               store->write(store->context,
                            &(struct ledger_copy){ledger->copy.uid, ledger->copy.generation + 1, ledger->copy.rv,
                                                  buf_text(&ledger->written), ledger->copy.has_managed_fields});
    case REQUEST_NONE:
        break;
    }
    return false;
}

void ledger_send(struct ledger *ledger, enum request request, struct instant now) {
    ledger->request = request;
    ledger->request_rv = ledger->copy.rv;
    ledger->request_at_ms = now.ms;
    ledger->must_read &= request != REQUEST_READ;
    if (request == REQUEST_WRITE)
        ledger->barrier.resource = NULL;
    if (!send_to_store(ledger, request))
        ledger_on_reply(ledger, REPLY_UNKNOWN, NULL, now);
}

/* A winner that goes straight on would always be first to write again, and starve the others. */
static void take_turns(struct ledger *ledger, struct instant now) {
    int64_t took_us = min64(now.ms - ledger->request_at_ms, LONGEST_WRITE_MS) * 1000;
    ledger->turn.write_time_us += (took_us - ledger->turn.write_time_us) / (ledger->writes > 1 ? 8 : 1);
    ledger->turn.in_a_row = ledger->queue ? ledger->turn.in_a_row + 1 : 0;
    bool rival = ledger->turn.other_wrote_at_ms && now.ms - ledger->turn.other_wrote_at_ms <= RIVAL_WINDOW_MS;
    bool rival_had_its_turn = ledger->copy.rv != ledger->request_rv;
    if (ledger->queue && !rival_had_its_turn && (rival || ledger->turn.in_a_row >= MAX_WRITES_IN_A_ROW)) {
        ledger->turn.wait_until_ms = now.ms + 2 * ledger->turn.write_time_us / 1000;
        ledger->turn.in_a_row = 0;
    }
}

static void on_copy(struct ledger *ledger, enum request request, const struct ledger_copy *copy, struct instant now) {
    if (request == REQUEST_READ && copy->rv < ledger->request_rv) {
        ledger_on_restored(ledger);
        return;
    }
    /* Before adopting: a version that breaks the seal anew starts the opening over. */
    if (request == REQUEST_READ)
        opening_on_read(ledger, now);
    if (copy->rv > ledger->copy.rv || (request == REQUEST_READ && copy->rv == ledger->copy.rv))
        copy_adopt(ledger, copy, now);
    if (request == REQUEST_WRITE) {
        ledger->writes++;
        ledger->request_rv = copy->rv;
        queue_on_written(ledger, true, now);
        take_turns(ledger, now);
    }
}

void ledger_on_reply(struct ledger *ledger, enum reply reply, const struct ledger_copy *copy, struct instant now) {
    enum request request = ledger->request;
    ledger->request = REQUEST_NONE;
    if (request == REQUEST_WRITE && reply != REPLY_UNKNOWN)
        ledger->failing = (struct stall){0};
    if (reply == REPLY_OK) {
        if (request != REQUEST_READ)
            ledger->failures_in_a_row = 0;
        on_copy(ledger, request, copy, now);
        return;
    }
    queue_on_written(ledger, false, now);
    if (request == REQUEST_READ && reply == REPLY_NOT_FOUND) {
        copy_clear(ledger);
        ledger->copy.known = true;
    } else if (request == REQUEST_WRITE && reply != REPLY_UNKNOWN) {
        ledger->conflicts++;
        ledger->must_read |= ledger->copy.rv == ledger->request_rv;
    } else {
        ledger->failures += request == REQUEST_WRITE;
        ledger->must_read = true;
        back_off(ledger, now);
    }
}

void ledger_on_origin(struct ledger *ledger, const char *uid, struct instant now) {
    ledger->request = REQUEST_NONE;
    if (uid)
        snprintf(ledger->opening.origin_uid, UID_SIZE, "%s", uid);
    else if (ledger->copy.seal == SEAL_INTACT) /* It is not needed now, and must not hold up admission. */
        snprintf(ledger->opening.origin_uid, UID_SIZE, "unknown");
    else
        back_off(ledger, now);
}

void ledger_on_event(struct ledger *ledger, const struct ledger_copy *copy, bool deleted, struct instant now) {
    if (copy->rv <= ledger->copy.rv)
        return;
    if (deleted) {
        copy_clear(ledger);
        ledger->copy.rv = copy->rv;
    } else {
        copy_adopt(ledger, copy, now);
    }
}

void ledger_on_doubt(struct ledger *ledger) {
    ledger->must_read = true;
}

void ledger_on_restored(struct ledger *ledger) {
    log_warn("the API server went back in time; starting again");
    copy_clear(ledger);
    ledger->copy.known = false;
    ledger->copy.rv = ledger->request_rv = 0;
    ledger->must_read = true;
    ledger->store.relist(ledger->store.context, true);
}

static const struct ledger_kind *kind_behind(const struct ledger *ledger) {
    for (size_t i = 0; i < ledger->owner.kind_count; i++) {
        const struct ledger_kind *kind = &ledger->owner.kinds[i];
        if (kind->resource && !kind->ignored &&
            (!kind->live || kind->position < floors_get(&ledger->copy.floors, kind->resource)))
            return kind;
    }
    return NULL;
}

void ledger_on_foreign(struct ledger *ledger) {
    ledger->wipe = ledger->copy.seal == SEAL_INTACT && kind_behind(ledger);
}

/* L5. */
static const char *obstacle(const struct ledger *ledger) {
    if (!ledger->copy.known)
        return "the ledger has not been read yet";
    if (ledger->copy.seal == SEAL_LATER)
        return "the ledger was written by a later release of bursar";
    if (ledger->copy.seal == SEAL_BROKEN)
        return "the ledger is new or was edited, and opens within a minute";
    if (kind_behind(ledger))
        return "this replica's view of the cluster is not up to date";
    return ledger->owner.unready(ledger->owner.unready_context);
}

/* A cache that is taking in events is catching up, however slow the machine. */
static void note_progress(struct ledger *ledger, const char *cause) {
    const struct ledger_kind *kind = cause ? kind_behind(ledger) : NULL;
    rv_t position = kind && kind->live ? kind->position : 0;
    if (!cause || (position && position != ledger->lagging_at))
        ledger->obstructed = (struct stall){0};
    ledger->lagging_at = position;
}

/* Another replica's write may have raised the floor since it was asked for. */
static bool wants_barrier(const struct ledger *ledger) {
    return ledger->barrier.resource && floors_get(&ledger->copy.floors, ledger->barrier.resource) < ledger->barrier.rv;
}

static int64_t step_sealed(struct ledger *ledger, struct instant now) {
    bool releasable = false;
    int64_t wake = release_step(ledger, &releasable, now);
    if (releasable && now.ms < ledger->copy.tidy_at_ms)
        wake = min64(wake, ledger->copy.tidy_at_ms);
    bool tidy = releasable && now.ms >= ledger->copy.tidy_at_ms;
    wake = min64(wake, queue_judge(ledger, tidy || wants_barrier(ledger), now));
    /* An origin that names this ledger keeps a later one from passing for a first install. */
    if (!*ledger->opening.origin_uid && !ledger->queue && ledger_idle(ledger, now))
        ledger_send(ledger, REQUEST_ORIGIN, now);
    return wake;
}

int64_t ledger_step(struct ledger *ledger, struct instant now) {
    if (ledger->local)
        return NEVER;
    if ((ledger->must_read || !ledger->copy.known) && ledger_idle(ledger, now))
        ledger_send(ledger, REQUEST_READ, now);
    if (ledger->wipe && ledger_idle(ledger, now)) {
        log_warn("the ledger's floors are ahead of this cluster; emptying it");
        ledger->wipe = false;
        buf_clear(&ledger->written);
        ledger_send(ledger, REQUEST_WRITE, now);
    }
    const char *cause = obstacle(ledger);
    note_progress(ledger, cause);
    int64_t wake = queue_answer_due(ledger, cause, now);
    if (!cause) {
        wake = min64(wake, step_sealed(ledger, now));
    } else if (ledger->copy.known && ledger->copy.seal != SEAL_INTACT) {
        ledger_abandon(ledger, cause, now);
        if (ledger->copy.seal == SEAL_BROKEN)
            wake = opening_step(ledger, now);
    }
    return ledger->retry_at_ms > now.ms ? min64(wake, ledger->retry_at_ms) : wake;
}

rv_t ledger_floor(const struct ledger *ledger, const char *resource, bool bases) {
    rv_t floor = floors_get(&ledger->copy.floors, resource);
    for (const struct hold *hold = ledger->holds; bases && hold; hold = hold->hh.next)
        if (str_eq(hold->subject.resource, resource))
            floor = rv_max(floor, hold->subject.base);
    return floor;
}

bool ledger_in_force(struct ledger *ledger, const char *resource, rv_t rv) {
    bool covered = ledger->copy.seal == SEAL_INTACT && floors_get(&ledger->copy.floors, resource) >= rv;
    if (!covered && ledger->request != REQUEST_WRITE)
        ledger->barrier = (struct barrier){resource, rv};
    return covered;
}

struct hold *ledger_holds(const struct ledger *ledger) {
    return ledger->holds;
}

struct ledger_state ledger_state(const struct ledger *ledger) {
    struct ledger_state state = {
        .read = ledger->copy.known,
        .sealed = ledger->copy.seal == SEAL_INTACT,
        .later_format = ledger->copy.seal == SEAL_LATER,
        .behind = kind_behind(ledger) != NULL,
        .version = ledger->copy.rv,
        .holds = HASH_COUNT(ledger->holds),
        .writes = ledger->writes,
        .conflicts = ledger->conflicts,
        .failures = ledger->failures,
    };
    for (const struct ledger_review *review = ledger->queue; review; review = review->next)
        state.queued++;
    return state;
}
