/* Decides when a hold may go. */
#include <stdio.h>

#include "ledger/protocol.h"

enum { MAX_OBJECT_READS = 32, ABANDONED_AFTER_MS = 10 * MINUTE_MS };

/* A release counts here at once. The hold stays in the table until a stored version lacks it. */
static void release(struct ledger *ledger, struct hold *hold) {
    room_note_release(&ledger->room, hold);
    copy_uncharge(ledger, hold);
    hold->released = true;
}

/* If there is no memory to remember it, the hold expires like any other. */
void release_void(struct ledger *ledger, const struct hold *proposal, struct instant now) {
    struct voided *voided = malloc(sizeof *voided);
    if (!voided)
        return;
    voided->forget_at_ms = now.ms + MINUTE_MS;
    snprintf(voided->id.text, sizeof voided->id.text, "%s", proposal->id);
    DL_APPEND(ledger->voided, voided);
}

void release_forget_voided(struct ledger *ledger, int64_t before_ms) {
    while (ledger->voided && ledger->voided->forget_at_ms < before_ms) {
        struct voided *oldest = ledger->voided;
        DL_DELETE(ledger->voided, oldest);
        free(oldest);
    }
}

/* An update commits only directly on top of its base, so any later version decides it, whoever wrote that. */
static bool decided(struct ledger *ledger, struct hold *hold, const struct ledger_kind *kind) {
    rv_t rv = 0;
    enum sighting sighting = ledger->owner.look(ledger->owner.context, hold, &rv);
    hold->at_base = sighting == SIGHTED_OBJECT && rv == hold->subject.base;
    switch (sighting) {
    case SIGHTED_OBJECT:
        hold->settled_at = rv > hold->subject.base ? rv : 0;
        return hold->settled_at != 0;
    case SIGHTED_DELETION:
        return true;
    case SIGHTED_NOTHING:
        break;
    }
    return hold->subject.base != 0 && kind->position >= hold->subject.base;
}

static int64_t read_if_due(struct ledger *ledger, struct hold *hold, struct instant now) {
    if (hold->reading || ledger->object_reads == MAX_OBJECT_READS)
        return NEVER;
    if (now.ms < hold->read_at_ms)
        return hold->read_at_ms;
    hold->reading = ledger->store.read_object(ledger->store.context, hold);
    ledger->object_reads += hold->reading;
    return hold->reading ? NEVER : now.ms + SECOND_MS;
}

/* No fence can be written on a base that a restore of etcd has taken away. Only a read shows that. */
static int64_t fence_if_due(struct ledger *ledger, struct hold *hold, struct instant now) {
    if (now.ms >= hold->read_at_ms) {
        if (!hold->at_base)
            read_if_due(ledger, hold, now);
        hold->read_at_ms = now.ms + SECOND_READ_AFTER_MS;
        ledger->owner.fence(ledger->owner.context, hold);
    }
    return hold->read_at_ms;
}

/* A replica that watches its kind would have released it long before. There is none after a rollback, or once the kind
 * is switched off. */
static int64_t drop_if_abandoned(struct ledger *ledger, struct hold *hold, struct instant now) {
    if (now.ms < hold->read_at_ms + ABANDONED_AFTER_MS)
        return hold->read_at_ms + ABANDONED_AFTER_MS;
    release(ledger, hold);
    return NEVER;
}

void ledger_on_object(struct ledger *ledger, const char *hold_id, enum reply reply, const char *uid, rv_t rv,
                      struct instant now) {
    ledger->object_reads--;
    struct hold *hold = copy_find_hold(ledger, hold_id);
    if (!hold || !hold->reading)
        return;
    /* A version below the base is one of a restored etcd. At the base itself, a bind may yet be written. */
    const struct ledger_kind *kind = ledger_kind_of(ledger, hold->subject.resource);
    bool unwritten = rv < hold->subject.base || (rv == hold->subject.base && kind && !hold->fenced);
    bool miss = reply == REPLY_NOT_FOUND || (reply == REPLY_OK && (!str_eq(uid, hold->subject.uid) || unwritten));
    hold->reading = false;
    hold->misses = miss ? hold->misses + 1 : 0;
    hold->read_at_ms = now.ms + SECOND_READ_AFTER_MS;
    if (hold->misses == 2)
        release(ledger, hold);
}

int64_t release_step(struct ledger *ledger, bool *any, struct instant now) {
    release_forget_voided(ledger, now.ms);
    for (const struct voided *voided = ledger->voided; voided; voided = voided->next) {
        struct hold *hold = copy_find_hold(ledger, voided->id.text);
        if (hold)
            release(ledger, hold);
    }
    int64_t wake = NEVER;
    *any = false;
    for (struct hold *hold = ledger->holds; hold; hold = hold->hh.next) {
        const struct ledger_kind *kind = hold->released ? NULL : ledger_kind_of(ledger, hold->subject.resource);
        if (kind && decided(ledger, hold, kind))
            release(ledger, hold);
        else if (kind)
            wake = min64(wake, (hold->fenced ? fence_if_due : read_if_due)(ledger, hold, now));
        else if (!hold->released)
            wake = min64(wake, drop_if_abandoned(ledger, hold, now));
        *any |= hold->released;
    }
    return wake;
}
