/* Everyone but the replicas. Names are few and limits low, so that requests meet each other. */
#include <inttypes.h>

#include "tests/sim/sim.h"

/* More revisions than a schedule makes. A restore that overtakes the old ones goes unnoticed, as the docs say. */
enum { MANY_REVISIONS = 1000000 };

static enum team draw_namespace(void) {
    return one_in(2) ? VISION : (enum team)draw(VISION, ROBOTS);
}

static struct slot *draw_slot(enum kind kind, enum team team) {
    char name[] = {kind == KIND_DEVICE ? 'd' : *resource_of(kind), (char)draw('0', kind == KIND_POD ? '3' : '1'), '\0'};
    return slot_get(kind, team, name);
}

struct object *draw_object(enum kind kind) {
    struct object *chosen = NULL;
    int seen = 0;
    for (const struct slot *slot = sim.slots[kind]; slot; slot = slot->next)
        if (object_now(slot) && one_in(++seen))
            chosen = slot->latest;
    return chosen;
}

static struct object current_or_new(enum kind kind, enum team team, const char *name) {
    struct slot *slot = slot_get(kind, team, name);
    return object_now(slot) ? *slot->latest : object_new(slot);
}

static void set_budget(enum team team) {
    struct object budget = current_or_new(KIND_BUDGET, team, team_names[team]);
    budget.parent = team == LAB ? ORG : NOBODY;
    for (enum key key = 0; key < KEYS; key++)
        budget.limits[key] = team == SPARE ? (key == KEY_SUM ? 3 : 1) * sim.process_count
                             : one_in(3)   ? NO_LIMIT
                                           : draw(2, 5) + (key == KEY_SUM) + 2 * (team < VISION);
    for (enum key key = 0; sim.has_people && key < KEYS; key++)
        budget.personal_limits[key] = team != SPARE && one_in(3) ? draw(2, 4) + (key == KEY_SUM) : NO_LIMIT;
    if (sim.has_queue && !budget.rv && team != SPARE)
        budget.when_full = one_in(6) ? WHEN_FULL_REFUSE : one_in(4) ? WHEN_FULL_UNSET : WHEN_FULL_WAIT;
    if (sim.lends && team != SPARE)
        borrowers_draw_budget(&budget);
    store_change(budget);
}

static void set_namespace(enum team team) {
    struct object namespace = current_or_new(KIND_NAMESPACE, team, team_names[team]);
    enum team old = namespace.parent;
    namespace.parent = team == SPARE ? NOBODY : (enum team)draw(NOBODY, LAB);
    if (sim.lends && team != SPARE)
    namespace.parent = (enum team)draw(ORG, one_in(2) ? LAB : (int)team - 1);
    if (!namespace.rv || namespace.parent != old)
        store_change(namespace);
}

static void set_class(enum key key, int weight) {
    struct object class = current_or_new(KIND_CLASS, NOBODY, key_names[key]);
    class.finalizer = true;
    if (class.units == weight)
        return;
    class.units = weight;
    store_change(class);
}

static void toggle_node(int number) {
    struct slot *slot = slot_get(KIND_NODE, NOBODY, (char[]){'n', (char)('0' + number), '\0'});
    if (object_now(slot))
        store_delete(slot->latest);
    else
        store_put(object_new(slot));
}

static void put_ledger(struct object ledger, const char *data) {
    ledger.data = data;
    ledger.page = page_read(data, NULL);
    store_change(ledger);
}

void actions_furnish(void) {
    set_class(KEY_H100, draw(1, 2));
    set_class(KEY_L4, 1);
    store_put(object_new(slot_get(KIND_DEVICE_CLASS, NOBODY, DEVICE_CLASS)));
    store_put(object_new(slot_get(KIND_CONFIGMAP, NOBODY, POLICY_CONFIGMAP)));
    store_put(object_new(slot_get(KIND_CONFIGMAP, NOBODY, POLICY_LAST_GOOD_CONFIGMAP)));
    for (int node = 1; node <= NODES; node++)
        toggle_node(node);
    for (enum team team = ORG; team < TEAMS; team++) {
        if (team >= VISION && !(team == ROBOTS && sim.enabled[EVENT_CONFIG_CHANGE]))
            set_namespace(team);
        if (team == SPARE || sim.lends || !one_in(3))
            set_budget(team);
    }
    if (sim.has_queue)
        jobs_furnish();
    sim.ledger = slot_get(KIND_LEDGER, NOBODY, "cluster");
    if (one_in(8))
        return;
    struct object ledger = object_new(sim.ledger);
    struct object origin = object_new(slot_get(KIND_CONFIGMAP, NOBODY, "bursar-ledger-origin"));
    origin.data = arena_printf(&sim.arena, "{'uid':'u%d'}", ledger.uid);
    store_put(origin);
    ledger.generation = 1;
    put_ledger(ledger, arena_printf(&sim.arena, "v1 u%d 2\nF\n", ledger.uid));
}

static bool exists(enum team team) {
    return object_now(slot_find(KIND_NAMESPACE, team, team_names[team])) != NULL;
}

static void create(enum kind kind, enum team team) {
    struct object object = object_new(draw_slot(kind, team));
    object.units = draw(1, 3);
    object.gated = kind == KIND_POD && one_in(4);
    borrowers_draw_pod(&object);
    request_start(object, NULL)->dry_run = one_in(15);
}

static void work_on_pod(void) {
    struct object *old = draw_object(KIND_POD);
    if (!old || old->vmi)
        return;
    struct object pod = *old;
    if (pod.gated && !one_in(4)) {
        pod.gated = false;
        request_start(pod, old);
    } else if (one_in(2)) {
        store_delete(old);
    } else { /* It is scheduled, or it ends, or only its labels change. */
        pod.finished |= pod.node && one_in(2);
        pod.node = pod.node || !is_running(old) || pod.job.templated ? pod.node : draw(1, NODES);
        sim.gangs[pod.slot->team][pod.job.record.gang].succeeded |= pod.finished;
        store_put(pod);
    }
}

/* A Pending claim costs nothing, so its review is no part of the protocol. */
static void work_on_claim(enum team team) {
    struct slot *slot = draw_slot(one_in(5) ? KIND_DEVICE : KIND_CLAIM, team);
    struct object claim = object_now(slot) ? *slot->latest : object_new(slot);
    if (!claim.rv) {
        claim.units = draw(1, 3);
    } else if (one_in(2)) {
        claim.deleting = true;
        claim.deleted = !claim.finalizer;
    }
    store_put(claim);
}

void actions_stop_vm(enum team team) {
    const struct object *vmi = object_now(slot_find(KIND_VMI, team, "vm"));
    for (int i = 0; vmi && i < VM_LAUNCHERS; i++)
        store_delete(object_now(vmi->vm.launchers[i]));
    store_delete(vmi);
}

static void launch(struct object vmi, int index) {
    const char *name = arena_printf(&sim.arena, "launcher-%d-%d", vmi.uid, index);
    struct object pod = object_new(slot_get(KIND_POD, vmi.slot->team, name));
    pod.units = vmi.units;
    pod.vmi = vmi.uid;
    pod.referring = vmi.referring;
    pod.migrating = index > 0;
    pod.gated = vmi.referring && !pod.migrating;
    vmi.vm.launchers[index] = pod.slot;
    store_put(vmi);
    request_start(pod, NULL);
}

static void start_vm(struct slot *slot) {
    struct object vmi = object_new(slot);
    for (int i = 0, count = 0; i < VM_CLAIMS; i++) {
        struct slot *of_claim = slot_get(KIND_CLAIM, slot->team, i ? "g1" : "g0");
        if (one_in(i ? 2 : 5))
            continue;
        struct object claim = object_new(of_claim);
        claim.units = draw(1, 2);
        vmi.vm.claims[count] = object_now(of_claim) ? of_claim->latest : store_put(claim);
        vmi.units += vmi.vm.claims[count++]->units;
    }
    vmi.referring = vmi.units > 0;
    vmi.units = vmi.referring ? vmi.units : draw(1, 3);
    launch(vmi, 0);
}

/* As KubeVirt and the scheduler would, a step at a time. A migration begins, and never ends. */
static void work_on_vm(enum team team) {
    struct slot *slot = slot_get(KIND_VMI, team, "vm");
    if (!object_now(slot)) {
        start_vm(slot);
        return;
    }
    struct object vmi = *slot->latest;
    const struct object *source = object_now(vmi.vm.launchers[0]), *target = object_now(vmi.vm.launchers[1]);
    if (one_in(6)) {
        actions_stop_vm(team);
    } else if ((source && !vmi.vm.listed[0]) || (target && !vmi.vm.listed[1])) {
        vmi.vm.listed[0] = source ? source->uid : 0;
        vmi.vm.listed[1] = target ? target->uid : 0;
        store_put(vmi);
    } else if (source && !source->node) {
        struct object pod = *source;
        pod.node = pod.gated ? 0 : pod.pin ? pod.pin : draw(1, NODES);
        store_put(pod);
    } else if (source && !vmi.vm.launchers[1]) {
        launch(vmi, 1);
    }
}

/* A finalizer keeps one that a pod has. */
static void delete_claim(const struct object *claim) {
    if (claim && !claim->made.reserved_for)
        store_delete(claim);
}

static void work(void) {
    enum team team = draw_namespace();
    int choice = draw(0, 9);
    if (!exists(team))
        return;
    if (sim.has_queue && !one_in(3))
        jobs_act(team);
    else if (choice < 2 && sim.has_claims)
        work_on_claim(team);
    else if (choice < 4 && sim.has_vms)
        work_on_vm(team);
    else if (choice == 4 && sim.settings.dra)
        create(KIND_RESOURCE_CLAIM, team);
    else if (choice == 5 && sim.settings.dra && one_in(2))
        delete_claim(draw_object(KIND_RESOURCE_CLAIM));
    else if (one_in(2))
        create(KIND_POD, team);
    else
        work_on_pod();
}

static void change_config(void) {
    const struct object *ledger = object_now(sim.ledger);
    enum team team = (enum team)draw(ORG, ROBOTS);
    if (is_sealed(ledger) && ledger->page->count)
        note(EVENT_CONFIG_IN_FLIGHT);
    sim.config_changes++;
    if (one_in(4))
        set_namespace(draw_namespace());
    else if (one_in(8))
        set_class(KEY_H100, draw(1, 3));
    else if (one_in(4))
        store_delete(object_now(slot_find(KIND_BUDGET, team, team_names[team])));
    else
        set_budget(team);
}

static void flood(void) {
    enum { LONG_HOLD = 12, PAST_A_NAMESPACES_BYTES = 36 };
    enum team last = one_in(4) ? ROBOTS : VISION;
    for (enum team team = VISION; team <= last; team++)
        for (int i = 0; i < PAST_A_NAMESPACES_BYTES && exists(team); i++)
            request_filler(team, LONG_HOLD);
    sim.enabled[EVENT_FLOOD] = false;
}

static void cut_watches(void) {
    for (struct call *call = sim.calls; call; call = call->next)
        if (call->stage == CALL_STREAMING && one_in(3))
            network_cut(call);
}

static bool has_late_release(void) {
    for (const struct call *call = sim.calls; call; call = call->next)
        if (call->bind && call->bind->releases && call->stage == CALL_SENT &&
            call->due_ms > sim.now.ms + 40 * SECOND_MS)
            return true;
    return false;
}

static void harm_ledger(void) {
    const struct object *ledger = object_now(sim.ledger);
    if (!ledger)
        return;
    if (strikes(EVENT_LEDGER_DELETED, has_late_release() ? 1 : 25)) {
        store_delete(ledger);
    } else if (is_sealed(ledger) && strikes(EVENT_LEDGER_EDITED, 25)) { /* Someone takes its holds out. */
        put_ledger(*ledger, arena_printf(&sim.arena, "%.*sF\n", (int)strcspn(ledger->data, "F"), ledger->data));
    } else if (strikes(EVENT_LEDGER_COPIED, 25)) {
        store_delete(ledger);
        put_ledger(object_new(sim.ledger), ledger->data);
    } else if (is_sealed(ledger) && strikes(EVENT_LEDGER_FOREIGN, 25)) {
        put_ledger(*ledger, arena_printf(&sim.arena, "v1 u%d %" PRId64 "\nF pods=%d\n", ledger->uid,
                                         ledger->generation + 1, 100 * MANY_REVISIONS));
    }
    if (ledger == sim.ledger->latest)
        return;
    sim.climax_ms = sim.now.ms + 42 * SECOND_MS;
    if (strikes(EVENT_WATCH_DELAYED, 1)) { /* One replica sleeps through the opening, and so lists nothing afresh. */
        int64_t *until_ms = sim.processes[draw(0, sim.process_count - 1)].stalled_until_ms;
        until_ms[KIND_LEDGER] = fault_ends_in(draw(5 * SECOND_MS, 30 * SECOND_MS));
        until_ms[KIND_POD] = sim.now.ms + MINUTE_MS;
        sim.calm_at_ms = max64(sim.calm_at_ms, until_ms[KIND_POD]);
    }
}

/* The API server restarts with etcd, so nothing that was under way goes on. */
static void restore(bool bumped) {
    store_restore(sim.backup);
    sim.revision = bumped ? sim.revision + MANY_REVISIONS : sim.backup;
    sim.compacted = bumped ? sim.revision : min64(sim.compacted, sim.backup);
    sim.restored = sim.unnoticed = true;
    sim.enabled[EVENT_RESTORE] = sim.enabled[EVENT_RESTORE_BUMPED] = false;
    memset(sim.in_force, 0, sizeof sim.in_force);
    for (struct call *call = sim.calls; call; call = call->next)
        if (call->stage != CALL_OVER)
            network_cut(call);
    for (struct request *request = sim.requests; request; request = request->next)
        if (request->stage == REQUEST_IN_REVIEW)
            request->asked_ms = -WEBHOOK_TIMEOUT_MS;
        else
            request->stage = REQUEST_OVER;
}

/* What one pause held back is stored before the next begins: that is the protocol's timing assumption. */
static void harm_etcd(void) {
    bool rested = !sim.etcd_paused_until_ms || sim.now.ms > sim.etcd_paused_until_ms + 5 * SECOND_MS,
         committing = false;
    for (const struct request *request = sim.requests; request; request = request->next)
        committing |= request->stage == REQUEST_ADMITTED;
    if (strikes(EVENT_COMPACTION, 12)) {
        sim.compacted = sim.revision;
        cut_watches();
    } else if (rested && strikes(EVENT_ETCD_PAUSE, committing ? 2 : 25)) {
        sim.etcd_paused_until_ms = fault_ends_in(one_in(2) ? draw(40 * SECOND_MS, 50 * SECOND_MS) : draw_delay());
    } else if (!sim.backup && (sim.enabled[EVENT_RESTORE] || sim.enabled[EVENT_RESTORE_BUMPED]) && one_in(8)) {
        TRACE("etcd is backed up at %" PRId64, sim.revision);
        sim.backup = sim.revision;
        sim.revision += MANY_REVISIONS;
    } else if (sim.backup && strikes(EVENT_RESTORE, 15)) {
        restore(false);
    } else if (sim.backup && strikes(EVENT_RESTORE_BUMPED, 15)) {
        restore(true);
    }
}

static void move_lease(void) {
    int holder = draw(0, sim.process_count - 1);
    bool twice = !sim.processes[holder].leader && strikes(EVENT_TWO_BINDERS, 1);
    for (int i = 0; i < sim.process_count; i++) {
        sim.processes[i].leader = i == holder || (twice && sim.processes[i].leader);
        sim.processes[i].woken = true;
    }
}

void actions_act(void) {
    if (one_in(sim.enabled[EVENT_TWO_BINDERS] ? 4 : 20))
        move_lease();
    if (sim.now.ms < sim.etcd_paused_until_ms) { /* Reviews still come, but nothing is stored. */
        create(KIND_POD, VISION);
        return;
    }
    work();
    if (strikes(EVENT_CONFIG_CHANGE, 5))
        change_config();
    if (sim.has_claims && strikes(EVENT_NODE_LOST, 10))
        toggle_node(draw(1, NODES));
    if (strikes(EVENT_FLOOD, 100))
        flood();
    harm_ledger();
    harm_etcd();
}
