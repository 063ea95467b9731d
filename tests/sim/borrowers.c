/* Trees that lend, and what becomes of a pod that is evicted: the Eviction API, the kubelet, and the controller that
 * makes it again. */
#include "tests/sim/sim.h"

enum choice borrowers_draw_label(void) {
    return !sim.lends || one_in(2) ? CHOICE_UNSET : one_in(2) ? CHOICE_YES : CHOICE_NO;
}

void borrowers_draw_pod(struct object *pod) {
    if (!sim.lends)
        return;
    pod->preemptible = borrowers_draw_label();
    pod->end.grace_s = one_in(8) ? 40 : draw(1, 4);
    pod->end.shielded = sim.enabled[EVENT_SHIELDED] && one_in(3);
}

/* Now and then the guarantees add up to more than a limit. */
void borrowers_draw_budget(struct object *budget) {
    enum team team = budget->slot->team;
    int weight = object_now(sim.slots[KIND_CLASS])->units;
    for (enum key key = 0; key < KEYS; key++)
        budget->limits[key] = NO_LIMIT;
    if (team == ORG || one_in(5)) {
        enum key key = one_in(4) ? KEY_SUM : KEY_H100;
        budget->limits[key] = (team == ORG ? draw(5, 8) : draw(3, 6)) * (key == KEY_SUM ? weight : 1);
    }
    budget->guaranteed = team == ORG || one_in(3) ? 0 : draw(1, 3) + (team == LAB);
    budget->guaranteed *= sim.guaranteed_key == KEY_SUM ? weight : 1;
    budget->preemptible = team == ORG && !one_in(5) ? CHOICE_YES : one_in(3) ? borrowers_draw_label() : CHOICE_UNSET;
    budget->parent = one_in(10) ? NOBODY : budget->parent;
    if (!budget->rv && team == ORG)
        budget->when_full = WHEN_FULL_WAIT;
}

void borrowers_relabel(struct object *old) {
    if (!old)
        return;
    struct object pod = *old;
    pod.preemptible = pod.preemptible == CHOICE_NO || one_in(4) ? borrowers_draw_label() : CHOICE_NO;
    request_start(pod, old);
}

/* One replica misses that a pod has become preemptible, and that firm work has had its room. Then the pod, or another
 * member of its gang, is made firm. */
void borrowers_relabel_in_the_past(struct object *old) {
    enum { SEEN_WITHIN_MS = 30 };
    struct process *stale = &sim.processes[sim.process_count - 1];
    struct object pod = *old, rival = object_new(slot_get(KIND_POD, old->slot->team, "firm"));
    stale->stalled_until_ms[KIND_POD] = fault_ends_in(draw(100, SECOND_MS));
    pod.preemptible = CHOICE_YES;
    store_put(pod);
    schedule_pass(SEEN_WITHIN_MS);
    rival.units = draw(1, 3);
    rival.node = draw(1, NODES);
    rival.preemptible = CHOICE_NO;
    struct request *request = request_start(rival, NULL);
    request->mutating = false;
    request->process = sim.processes;
    request->commits_late = true;
    schedule_pass(SEEN_WITHIN_MS);
    old = object_now(pod.slot);
    for (const struct slot *slot = sim.slots[KIND_POD]; slot && pod.job.record.gang; slot = slot->next)
        if (slot->team == pod.slot->team && is_running(object_now(slot)) &&
            slot->latest->job.record.gang == pod.job.record.gang && one_in(2))
            old = slot->latest;
    if (!old)
        return;
    pod = *old;
    pod.preemptible = CHOICE_NO;
    request_start(pod, old)->process = stale;
}

/* A single pod's controller may make the next one while the last is still stopping. */
static void replace(const struct object *old) {
    const char *name = old->slot->name;
    name = old->job.gang ? name : *name == 'x' ? name + 1 : arena_printf(&sim.arena, "x%s", name);
    struct object pod = object_new(slot_get(KIND_POD, old->slot->team, name));
    pod.user = old->user;
    pod.units = old->units;
    pod.preemptible = old->preemptible;
    pod.job.gang = old->job.gang;
    pod.job.priority = old->job.priority;
    pod.end.grace_s = old->end.grace_s;
    request_start(pod, NULL);
}

static void begin_to_stop(const struct object *old, int grace_s) {
    struct object pod = *old;
    int64_t stops_ms = sim.now.ms + (pod.node && !pod.finished ? draw(0, grace_s * SECOND_MS) : 0);
    pod.deleting = true;
    pod.deleted = stops_ms == sim.now.ms;
    pod.end.marked = true;
    pod.end.grace_s = grace_s;
    pod.end.deleted_ms = sim.now.unix_ms + grace_s * SECOND_MS;
    pod.end.stops_ms = old->deleting ? min64(stops_ms, old->end.stops_ms) : stops_ms;
    store_put(pod);
    if (pod.job.gang ? pod.deleted : !old->deleting)
        replace(&pod);
}

void borrowers_serve(struct call *call, const struct object *pod) {
    const cJSON *options = call->evicts ? json_get(call->body, "deleteOptions") : call->body;
    if (call->evicts && pod->end.shielded && pod->node && !pod->deleting) {
        note(EVENT_SHIELDED);
        sim.trial.disturbed = true;
        call_answer(call, 429, "{\"message\":\"it would violate the pod's disruption budget\"}");
        return;
    }
    if (!json_get(options, "dryRun") && !(call->evicts && pod->deleting)) {
        note(call->evicts ? EVENT_EVICTED : EVENT_DELETED_LATE);
        check_eviction_stored(call, pod);
        begin_to_stop(pod, (int)json_integer(options, "gracePeriodSeconds", max64(1, pod->end.grace_s)));
    }
    call_answer(call, call->evicts ? 201 : 200, "{}");
}

int64_t borrowers_due(void) {
    int64_t due_ms = NEVER;
    for (const struct slot *slot = sim.lends ? sim.slots[KIND_POD] : NULL; slot; slot = slot->next)
        if (object_now(slot) && slot->latest->deleting)
            due_ms = min64(due_ms, max64(slot->latest->end.stops_ms, sim.etcd_paused_until_ms));
    return due_ms;
}

void borrowers_run(void) {
    for (const struct slot *slot = borrowers_due() <= sim.now.ms ? sim.slots[KIND_POD] : NULL; slot;
         slot = slot->next) {
        const struct object *pod = object_now(slot);
        if (!pod || !pod->deleting || pod->end.stops_ms > sim.now.ms)
            continue;
        store_delete(pod);
        if (pod->job.gang)
            replace(pod);
    }
}
