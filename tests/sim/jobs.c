/* Tenants that wait, with the controllers of their gangs, and what Kubernetes does for a pod with a claim. The first
 * gang and single pods share their names, so that a name passes between them. */
#include "tests/sim/sim.h"

void jobs_furnish(void) {
    sim.template_units = draw(1, 2);
    for (enum team team = VISION; sim.settings.dra && team <= ROBOTS; team++) {
        struct object template = object_new(slot_get(KIND_CLAIM_TEMPLATE, team, TEMPLATE));
        template.units = sim.template_units;
        store_put(template);
    }
    for (struct shape *shape = sim.shapes + 1; shape <= sim.shapes + GANGS; shape++) {
        shape->size = draw(2, 3);
        shape->templated = sim.settings.dra && one_in(2);
        shape->units = shape->templated ? draw(0, 1) : 1 + one_in(4);
        shape->start = (enum start)draw(START_TOGETHER, START_IN_ORDER);
        shape->preemptible = borrowers_draw_label();
    }
}

static struct slot *member_slot(enum team team, int gang, int index) {
    return slot_get(KIND_POD, team, (char[]){gang == 1 ? 'p' : 'w', (char)('0' + index), '\0'});
}

struct object jobs_member(struct slot *slot, int gang) {
    struct object pod = object_new(slot);
    pod.units = sim.shapes[gang].units;
    pod.job.templated = sim.shapes[gang].templated;
    pod.job.gang = gang;
    pod.user = sim.has_people ? gang : 0;
    borrowers_draw_pod(&pod);
    pod.preemptible = sim.shapes[gang].preemptible;
    return pod;
}

/* Creates the members that are missing, and deletes those that have failed. Now and then it makes one too many. */
static void run_gang(enum team team, int gang) {
    const struct shape *shape = &sim.shapes[gang];
    for (int i = 0, size = shape->size + one_in(6); i < size; i++) {
        struct slot *slot = member_slot(team, gang, i);
        const struct object *pod = object_now(slot);
        if (pod && pod->job.failed)
            store_delete(pod);
        if (!pod || pod->job.failed) {
            request_start(jobs_member(slot, gang), NULL);
            if (shape->start != START_TOGETHER)
                return;
        } else if (shape->start == START_IN_ORDER && pod->job.gated) {
            return;
        }
    }
}

static struct object single_pod(enum team team) {
    struct object pod = object_new(member_slot(team, draw(1, GANGS), draw(2, 5)));
    pod.job.templated = sim.settings.dra && one_in(2);
    pod.job.priority = one_in(3) ? draw(1, 9) : 0;
    pod.units = pod.job.templated ? draw(0, 1) : draw(1, 3);
    borrowers_draw_pod(&pod);
    return pod;
}

static const char *claim_name(const struct object *pod) {
    return arena_printf(&sim.arena, "c%d", pod->uid);
}

struct slot *jobs_claim_of(const struct object *pod) {
    return pod->job.templated ? slot_find(KIND_RESOURCE_CLAIM, pod->slot->team, claim_name(pod)) : NULL;
}

static struct object claim_for(const struct object *pod) {
    struct object claim = object_new(slot_get(KIND_RESOURCE_CLAIM, pod->slot->team, claim_name(pod)));
    claim.units = sim.template_units;
    claim.made.pod = pod->slot;
    claim.made.owner = pod->uid;
    claim.user = pod->user;
    return claim;
}

/* Only the allocation of a marked claim goes to the webhook. */
static void allocate(struct object *old, int pod) {
    struct object claim = *old;
    claim.made.reserved_for = pod;
    if (claim.made.marked)
        request_start(claim, old);
    else
        store_put(claim);
}

/* Unless units are few, the scheduler finds a node for every pod. */
static void schedule_pod(struct object pod) {
    int used[NODES + 1] = {0}, first = draw(1, NODES);
    for (const struct slot *slot = sim.slots[KIND_POD]; sim.few_units && slot; slot = slot->next)
        if (is_running(object_now(slot)))
            used[slot->latest->node] += slot->latest->units;
    for (int i = 0; i < NODES && !pod.node; i++) {
        int node = (first - 1 + i) % NODES + 1;
        pod.node = used[node] + pod.units <= NODE_UNITS ? node : 0;
    }
    if (!pod.node && pod.unschedulable)
        return;
    pod.unschedulable = !pod.node;
    if (pod.unschedulable)
        note(EVENT_UNSCHEDULABLE);
    store_put(pod);
}

void jobs_advance(struct object *old) {
    if (!old || old->node || old->finished)
        return;
    struct object pod = *old, *claim = object_now(jobs_claim_of(old));
    if (pod.job.templated && !claim) {
        request_start(claim_for(old), NULL);
    } else if (claim && !pod.job.names_claim) {
        pod.job.names_claim = true;
        store_put(pod);
    } else if (is_running(old) && claim && !claim->made.reserved_for) {
        allocate(claim, pod.uid);
    } else if (is_running(old)) {
        schedule_pod(pod);
    }
}

void jobs_collect_claims(void) {
    for (const struct slot *slot = sim.slots[KIND_RESOURCE_CLAIM]; slot; slot = slot->next) {
        const struct object *claim = object_now(slot), *pod = claim ? object_now(claim->made.pod) : NULL;
        if (claim && claim->made.pod && (!pod || pod->uid != claim->made.owner || pod->finished))
            store_delete(claim);
    }
}

static void end_pod(const struct object *old) {
    if (!is_running(old))
        return;
    struct object pod = *old;
    pod.finished = pod.job.failed = true;
    pod.deleted = one_in(2);
    store_put(pod);
}

/* It takes the mark off, gives the claim to another pod, or puts a larger one in its place. */
static void tamper_with_claim(struct object *old, const struct object *pod) {
    struct object claim = *old;
    if (one_in(3)) {
        claim.made.marked = false;
        request_start(claim, old);
    } else if (one_in(2)) {
        allocate(old, ++sim.uids);
    } else {
        store_delete(old);
        claim = claim_for(pod);
        claim.units++;
        claim.made.marked = true;
        request_start(claim, NULL);
    }
}

/* A pod may leave its gang, since a declaration counts only until its release. The rest must not get through. */
static void tamper(struct object *old) {
    if (!old)
        return;
    struct object pod = *old, *claim = object_now(jobs_claim_of(old));
    if (claim && claim->made.marked && !claim->made.reserved_for && one_in(2)) {
        tamper_with_claim(claim, old);
    } else if (pod.job.gang && one_in(3)) {
        pod.job.gang = 0;
        store_put(pod);
    } else if (pod.job.gated && !pod.finished && one_in(2)) {
        pod.job.gated = false;
        request_start(pod, old);
    } else {
        bool creates = one_in(3);
        pod = creates ? single_pod(old->slot->team) : pod;
        pod.job.annotation = pod.job.annotation && one_in(2) ? NULL : "@gang=g1 @room=9%20" GPU "%3D1";
        request_start(pod, creates ? NULL : old);
    }
}

static void switch_when_full(const struct object *old) {
    if (!old || old->slot->team == SPARE)
        return;
    struct object budget = *old;
    budget.when_full = budget.when_full == WHEN_FULL_WAIT ? WHEN_FULL_REFUSE : WHEN_FULL_WAIT;
    sim.when_full_changed = true;
    store_change(budget);
}

/* While no one leads, a gang gets its next members, and its running ones end. A pod that cannot wait comes for the
 * room. The next leader has seen only the first of this. */
static void lead_from_the_past(enum team team, int gang) {
    enum { SEEN_WITHIN_MS = 20 };
    struct process *next = &sim.processes[draw(0, sim.process_count - 1)];
    for (int i = 0; i < sim.process_count; i++)
        sim.processes[i].leader = false;
    run_gang(team, gang);
    schedule_pass(SEEN_WITHIN_MS);
    next->stalled_until_ms[KIND_POD] = fault_ends_in(draw(100, 3 * SECOND_MS));
    for (int i = 0; i <= sim.shapes[gang].size; i++)
        end_pod(object_now(member_slot(team, gang, i)));
    schedule_pass(SEEN_WITHIN_MS);
    struct object pod = object_new(member_slot(team, gang, draw(0, 5)));
    pod.units = draw(1, 3);
    pod.node = draw(1, NODES);
    request_start(pod, NULL);
    schedule_pass(SEEN_WITHIN_MS);
    next->leader = next->woken = true;
}

void jobs_act(enum team team) {
    int choice = draw(0, 9);
    if (choice < 5)
        run_gang(team, draw(1, GANGS));
    else if (choice < 8)
        request_start(single_pod(team), NULL);
    else
        end_pod(draw_object(KIND_POD));
    for (const struct slot *slot = sim.slots[KIND_POD]; slot; slot = slot->next)
        if (one_in(2))
            jobs_advance(object_now(slot));
    if (one_in(3))
        jobs_collect_claims();
    if (sim.lends && one_in(3))
        borrowers_relabel(draw_object(KIND_POD));
    struct object *pod = draw_object(KIND_POD);
    if (is_running(pod) && pod->preemptible == CHOICE_NO && strikes(EVENT_STALE_LABEL, 2))
        borrowers_relabel_in_the_past(pod);
    else if (is_running(pod) && pod->job.record.gang && strikes(EVENT_STALE_LEADER, 2))
        lead_from_the_past(pod->slot->team, pod->job.record.gang);
    if (strikes(EVENT_TAMPERING, 3))
        tamper(draw_object(KIND_POD));
    if (strikes(EVENT_WHEN_FULL_CHANGE, 6))
        switch_when_full(draw_object(KIND_BUDGET));
}
