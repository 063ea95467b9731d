/* Adopts versions of the stored ledger, and keeps the holds in step with them. */
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "ledger/protocol.h"

bool copy_charge(struct ledger *ledger, struct hold *hold) {
    if (!room_take(&ledger->room, hold))
        return false;
    hold->charged =
        !ledger_kind_of(ledger, hold->subject.resource) || ledger->owner.charge(ledger->owner.context, hold);
    if (!hold->charged)
        room_give_back(&ledger->room, hold);
    return hold->charged;
}

void copy_uncharge(struct ledger *ledger, struct hold *hold) {
    if (!hold->charged)
        return;
    if (ledger_kind_of(ledger, hold->subject.resource))
        ledger->owner.uncharge(ledger->owner.context, hold);
    room_give_back(&ledger->room, hold);
    hold->charged = false;
}

static void drop_unlisted(struct ledger *ledger) {
    struct hold *hold, *next;
    HASH_ITER (hh, ledger->holds, hold, next) {
        if (hold->listed) {
            hold->listed = false;
            continue;
        }
        room_note_release(&ledger->room, hold);
        copy_uncharge(ledger, hold);
        HASH_DEL(ledger->holds, hold);
        free(hold);
    }
}

static void drop_all(struct ledger *ledger) {
    for (struct hold *hold = ledger->holds; hold; hold = hold->hh.next)
        copy_uncharge(ledger, hold);
    HASH_FREE_ALL(ledger->holds, free);
    ledger->copy.floors.count = 0;
    ledger->wipe = false;
}

void copy_clear(struct ledger *ledger) {
    drop_all(ledger);
    ledger->copy.exists = false;
    ledger->copy.seal = SEAL_BROKEN;
}

struct hold *copy_find_hold(const struct ledger *ledger, const char *id) {
    struct hold *hold = NULL;
    HASH_FIND_STR(ledger->holds, id, hold);
    return hold;
}

static struct hold *find_line(const struct ledger *ledger, const char *line, size_t length) {
    struct hold *hold = NULL;
    if (length > 2)
        HASH_FIND(hh, ledger->holds, line + 2, strcspn(line + 2, " \n"), hold);
    return hold;
}

static bool take_line(struct ledger *ledger, const char *line, size_t length, bool *no_memory, struct instant now) {
    struct hold *hold = find_line(ledger, line, length);
    if (hold) {
        bool same = !hold->listed && hold->line_length == length && memcmp(hold->line, line, length) == 0;
        hold->listed = true;
        return same;
    }
    hold = hold_parse(line, length, no_memory, NULL);
    if (!hold)
        return false;
    hold->listed = true;
    const struct ledger_kind *kind = ledger_kind_of(ledger, hold->subject.resource);
    hold->fenced |= kind && kind->binds;
    hold->seen_at_ms = now.ms;
    hold->read_at_ms = now.ms + (kind && hold->fenced ? FENCE_AFTER_MS : EXPIRE_AFTER_MS);
    HASH_ADD_KEYPTR(hh, ledger->holds, hold->id, strlen(hold->id), hold);
    *no_memory = !HASH_ADDED(hold);
    if (*no_memory)
        free(hold);
    else
        *no_memory = !copy_charge(ledger, hold);
    return !*no_memory;
}

static bool take_holds(struct ledger *ledger, const char *text, bool *no_memory, struct instant now) {
    while (*text) {
        const char *end = strchr(text, '\n');
        if (!end || !take_line(ledger, text, (size_t)(end - text), no_memory, now))
            return false;
        text = end + 1;
    }
    drop_unlisted(ledger);
    return true;
}

void copy_adopt(struct ledger *ledger, const struct ledger_copy *copy, struct instant now) {
    bool same_uid = str_eq(copy->uid, ledger->copy.uid);
    uint64_t digest = text_digest(copy->data, strlen(copy->data));
    bool same_data =
        ledger->copy.exists && same_uid && copy->generation == ledger->copy.generation && digest == ledger->copy.digest;
    ledger->copy.rv = copy->rv;
    ledger->copy.has_managed_fields = copy->has_managed_fields;
    if (same_data)
        return;
    if (!str_eq(copy->data, buf_text(&ledger->written))) {
        ledger->turn.other_wrote_at_ms = now.ms;
        ledger->turn.wait_until_ms = ledger->turn.in_a_row = 0;
    }
    if (!same_uid)
        drop_all(ledger);
    bool was_sealed = ledger->copy.seal == SEAL_INTACT, no_memory = false;
    const char *holds = NULL;
    enum seal seal = page_read_head(copy->data, copy->uid, copy->generation, &ledger->copy.floors, &holds);
    if (seal == SEAL_INTACT && !take_holds(ledger, holds, &no_memory, now))
        seal = SEAL_BROKEN;
    if (no_memory) { /* Not a broken seal, which this replica would go on to mend by dropping everyone's holds. */
        copy_clear(ledger);
        ledger->copy.known = false;
        return;
    }
    if (seal != SEAL_INTACT) {
        drop_all(ledger);
        ledger->opening.stage = OPENING_WAIT;
        ledger->opening.until_ms = now.ms + EXPIRE_AFTER_MS;
        log_warn(seal == SEAL_LATER ? "the ledger was written by a later release" : "the ledger is not sealed", "uid",
                 copy->uid);
    } else if (!was_sealed) {
        log_info("the ledger is sealed", "uid", copy->uid);
    }
    ledger->copy.seal = seal;
    ledger->copy.known = ledger->copy.exists = true;
    ledger->copy.generation = copy->generation;
    ledger->copy.digest = digest;
    ledger->copy.tidy_at_ms = now.ms + random_between(&ledger->random, 2 * SECOND_MS, 3 * SECOND_MS);
    snprintf(ledger->copy.uid, UID_SIZE, "%s", copy->uid);
    if (!*ledger->opening.first_uid)
        snprintf(ledger->opening.first_uid, UID_SIZE, "%s", copy->uid);
}
