/* Creates a ledger, and seals one that is new or was tampered with. */
#include "ledger/protocol.h"

/* On a first install no yes was ever given, so there is nothing to wait for. */
static bool is_first_install(const struct ledger *ledger) {
    return ledger->copy.generation == 1 && str_eq(ledger->copy.uid, ledger->opening.origin_uid) &&
           str_eq(ledger->copy.uid, ledger->opening.first_uid);
}

static int64_t seal(struct ledger *ledger, struct instant now) {
    struct floors floors = {0};
    for (size_t i = 0; i < ledger->owner.kind_count; i++) {
        const struct ledger_kind *kind = &ledger->owner.kinds[i];
        if (kind->resource && !kind->ignored && !kind->live)
            return NEVER;
        if (kind->resource && !kind->advisory)
            floors_raise(&floors, kind->resource, kind->highest);
    }
    if (ledger->owner.fence_all && !is_first_install(ledger) && !ledger->owner.fence_all(ledger->owner.context))
        return now.ms + SECOND_MS;
    buf_clear(&ledger->written);
    page_write_head(&ledger->written, ledger->copy.uid, ledger->copy.generation + 1, &floors);
    ledger_send(ledger, REQUEST_WRITE, now);
    return NEVER;
}

void opening_on_read(struct ledger *ledger, struct instant now) {
    if (ledger->opening.stage != OPENING_READ)
        return;
    ledger->opening.stage = OPENING_PAUSE;
    ledger->opening.until_ms = now.ms + SECOND_READ_AFTER_MS;
}

/* The holds of a lost ledger are waited out as each would have been: by age, a consistent read and a pause. */
int64_t opening_step(struct ledger *ledger, struct instant now) {
    if (!ledger_idle(ledger, now))
        return NEVER;
    if (!ledger->copy.exists) {
        ledger_send(ledger, REQUEST_CREATE, now);
        return NEVER;
    }
    if (!*ledger->opening.origin_uid) {
        ledger_send(ledger, REQUEST_ORIGIN, now);
        return NEVER;
    }
    enum opening stage = ledger->opening.stage;
    if (stage == OPENING_LIST)
        return seal(ledger, now);
    if (is_first_install(ledger) || (stage == OPENING_PAUSE && now.ms >= ledger->opening.until_ms)) {
        ledger->opening.stage = OPENING_LIST;
        ledger->store.relist(ledger->store.context, false);
        return now.ms;
    }
    if (now.ms < ledger->opening.until_ms)
        return ledger->opening.until_ms;
    ledger->opening.stage = OPENING_READ;
    ledger_send(ledger, REQUEST_READ, now);
    return NEVER;
}
