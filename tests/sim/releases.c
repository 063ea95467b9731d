/* The invariants of the queue that each write must keep, as docs/architecture.md numbers them. */
#include <stdlib.h>

#include "tests/sim/sim.h"

enum { ROOM_AFTER_SUCCESS_MS = 10 * SECOND_MS };

#define CLAIM_FACT "@request0:" DEVICE_CLASS "="

static int number_after(const char *text, const char *word) {
    const char *found = strstr(text, word);
    return found ? (int)strtol(found + strlen(word), NULL, 10) : 0;
}

/* Each part is a number of pods, and the facts of one. */
static struct price read_room(const char *escaped) {
    struct price room = {0};
    char *rest = arena_strdup(&sim.arena, escaped);
    facts_unescape(rest);
    for (const char *part; (part = strsep(&rest, "|"));) {
        room.of[KEY_H100] += number_after(part, "") * number_after(part, GPU "=");
        room.of[KEY_L4] += number_after(part, "") * number_after(part, CLAIM_FACT);
    }
    return room;
}

bool record_read_fact(struct recorded *record, const char *fact) {
    if (str_starts(fact, CLAIM_FACT))
        record->claim_units = number_after(fact, CLAIM_FACT);
    else if (str_starts(fact, "@claims="))
        record->claims = fact + strlen("@claims=");
    else if (str_starts(fact, "@gang="))
        record->gang = number_after(fact, "@gang=g");
    else if (str_starts(fact, "@room="))
        record->room = read_room(fact + strlen("@room="));
    else
        return false;
    return true;
}

struct recorded record_read(const char *annotation) {
    struct recorded record = {0};
    for (char *rest = arena_strdup(&sim.arena, annotation), *fact; (fact = strsep(&rest, " "));)
        if (!record_read_fact(&record, fact))
            fail("L10", "a pod is made to record %s", fact);
    return record;
}

static bool same_price(struct price a, struct price b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static bool same_but_for_room(const struct recorded *a, const struct recorded *b) {
    return a->gang == b->gang && a->claim_units == b->claim_units && str_eq(a->claims, b->claims);
}

void check_release_proposed(const struct promise *hold) {
    struct gang_history *gang = &sim.gangs[hold->team][hold->record.gang];
    if (!gang->first_hold_ms)
        gang->first_hold_ms = sim.now.ms;
    if (sim.may_go_next && !(sim.may_go_next & TURN_OF(hold->team, hold->user)))
        fail("Q3", "u%d of %s goes before a tenant or a person that uses less", hold->uid, team_names[hold->team]);
    sim.may_go_next = 0;
}

void check_patch_sent(struct call *call) {
    if (json_at(call->body, "metadata.finalizers"))
        fail("Q7", "%s writes a pod's finalizers", call->process->name);
    if (!json_at(call->body, "spec.schedulingGates"))
        return;
    const struct slot *slot = slot_find(KIND_POD, call->team, call->name);
    struct recorded record =
        record_read(cJSON_GetStringValue(json_get(json_map(call->body, "metadata.annotations"), "bursar.dev/room")));
    for (struct promise *hold = sim.promises; hold; hold = hold->hh.next)
        if (hold->releases && hold->stored && hold->process == call->process && hold->slot == slot &&
            hold->base == call->precondition && same_but_for_room(&hold->record, &record) &&
            same_price(hold->record.room, record.room))
            call->bind = hold;
    if (!call->bind)
        fail("Q1", "%s releases %s with no hold stored for that write", call->process->name, call->name);
    sim.use_changed = true;
}

/* Once a gang of its name has given room up, a member may go alone. */
static void check_whole_room(const struct object *pod) {
    const struct shape *shape = &sim.shapes[pod->job.gang];
    const struct gang_history *gang = &sim.gangs[pod->slot->team][pod->job.gang];
    const struct recorded *record = &pod->job.record;
    int claim_units = shape->templated && !gang->unmarked ? sim.template_units : 0;
    note(EVENT_MEMBER_RELEASED);
    if (record->gang != pod->job.gang || (!gang->gave_up && (record->room.of[KEY_H100] < shape->size * shape->units ||
                                                             record->room.of[KEY_L4] < shape->size * claim_units)))
        fail("Q2", "u%d is released without the room for its whole gang", pod->uid);
}

static void check_giving_up(const struct object *old, const struct object *new) {
    struct gang_history *gang = &sim.gangs[old->slot->team][old->job.record.gang];
    note(EVENT_ROOM_GIVEN_UP);
    gang->gave_up = true;
    if (!same_but_for_room(&old->job.record, &new->job.record) || !same_price(new->job.record.room, (struct price){0}))
        fail("Q1", "what u%d records is changed with no hold", new->uid);
    if (sim.now.ms < gang->first_hold_ms + (gang->succeeded ? ROOM_AFTER_SUCCESS_MS : sim.settings.gang_timeout_ms))
        fail("Q2", "the room of u%d's gang is given up early", new->uid);
}

void check_patch_stored(const struct call *call, const struct object *old, const struct object *new) {
    if (old->job.gated && !new->job.gated) {
        note(EVENT_POD_RELEASED);
        sim.trial.started |= new->uid == sim.trial.uid;
        if (call->bind)
            call->bind->committed_at = new->rv;
        if (old->gated)
            fail("Q1", "u%d is released while it has another gate", new->uid);
        if (new->job.gang)
            check_whole_room(new);
    } else if (!str_eq(old->job.annotation, new->job.annotation)) {
        check_giving_up(old, new);
    } else if (new->finished && !old->finished) {
        note(EVENT_POD_FAILED);
    }
}

/* `old` is NULL for a create. */
void check_tenants_write(const struct object *old, const struct object *new) {
    if (!str_eq(new->job.annotation, old ? old->job.annotation : NULL))
        fail("Q3", "a tenant writes what u%d records", new->uid);
    if (old && old->job.gated && !new->job.gated)
        fail("Q3", "a tenant lifts the gate of u%d", new->uid);
    if (old && old->made.marked != new->made.marked)
        fail("Q3", "a tenant changes the mark of claim u%d", new->uid);
    if (new->made.marked &&new->made.reserved_for &&new->made.reserved_for != new->made.owner)
        fail("Q3", "claim u%d goes to another pod than the one that it waited with", new->uid);
    if (!old && new->job.gated)
        note(EVENT_POD_GATED);
    if (new->made.marked &&new->made.reserved_for)
        note(EVENT_CLAIM_PAID);
    for (int gang = 1; new->made.pod && !new->made.marked &&gang <= GANGS; gang++)
        sim.gangs[new->slot->team][gang].unmarked |= new->made.pod->latest &&new->made.pod->latest->job.gang == gang;
}
