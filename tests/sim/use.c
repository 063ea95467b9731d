/* The naive count: from the model's objects, all over again each time. */
#include <inttypes.h>
#include <stdio.h>

#include "cluster/vmis.h"
#include "tests/sim/sim.h"

static const enum kind charged_kinds[] = {KIND_POD, KIND_RESOURCE_CLAIM, KIND_CLAIM, KIND_DEVICE};

struct view view_now(void) {
    struct view view = {.unix_ms = sim.now.unix_ms};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        view.at[kind] = sim.revision;
    return view;
}

struct view view_of(const struct process *process) {
    struct view view = {.unix_ms = sim.now.unix_ms};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct watch *watch = replica_watch(process->replica, kind);
        view.at[kind] = watch ? (int64_t)watch_position(watch) : 0;
    }
    return view;
}

static const struct object *of_team(const struct view *view, enum kind kind, enum team team) {
    const struct slot *slot = sim.slots[kind];
    while (slot && slot->team != team)
        slot = slot->next;
    return object_at(slot, view->at[kind]);
}

const struct object *budget_in(const struct view *view, enum team team) {
    return of_team(view, KIND_BUDGET, team);
}

int limit_in(const struct view *view, enum team team, enum key key) {
    const struct object *budget = budget_in(view, team);
    return !budget ? NO_LIMIT : view->user ? budget->personal_limits[key] : budget->limits[key];
}

enum team parent_in(const struct view *view, enum team team) {
    const struct object *object = of_team(view, team >= VISION ? KIND_NAMESPACE : KIND_BUDGET, team);
    return object ? object->parent : team == LAB && view->lab_stays ? ORG : NOBODY;
}

static bool counts_in(const struct view *view, int user) {
    return !view->user || user == view->user;
}

int price_in(const struct view *view, struct price price, enum key key) {
    if (key != KEY_SUM)
        return price.of[key];
    const struct object *h100 = object_at(sim.slots[KIND_CLASS], view->at[KIND_CLASS]);
    return price.of[KEY_H100] * (h100 ? h100->units : 0) + price.of[KEY_L4];
}

bool is_running(const struct object *pod) {
    return pod && !pod->gated && !pod->job.gated && !pod->finished;
}

int units_of(const struct object *object) {
    bool free = !is_running(object) || (object->made.marked && !object->made.reserved_for) ||
                (object->slot && kind_is_claim(object->slot->kind) && !object->charged);
    return free ? 0 : object->units;
}

bool is_paid_for(const struct object *claim, const struct recorded *record) {
    if (!record->claims || !claim->made.marked)
        return false;
    char text[16];
    snprintf(text, sizeof text, "u%d", claim->uid);
    snprintf(text, sizeof text, "%012" PRIx64, uid_hash(text) >> 16);
    return str_eq(record->claims, text);
}

/* A claim that waited is free while its pod pays for it. In truth no other pod can use it, so it is free after that
 * too. */
static int units_beside_pod(const struct view *view, const struct object *object, struct promise *const *holds,
                            size_t count, bool truly) {
    if (!object || !object->made.marked)
        return units_of(object);
    const struct object *pod = object_at(object->made.pod, view->at[KIND_POD]);
    bool free = is_running(pod) && is_paid_for(object, &pod->job.record);
    for (size_t i = 0; i < count; i++)
        free |= is_paid_for(object, &holds[i]->record);
    return free || (truly && (!is_running(pod) || pod->uid != object->made.owner)) ? 0 : units_of(object);
}

static bool has_claim_of(const struct view *view, int vmi) {
    for (const struct slot *slot = sim.slots[KIND_CLAIM]; slot; slot = slot->next) {
        const struct object *claim = object_at(slot, view->at[KIND_CLAIM]);
        if (claim && claim->vmi == vmi)
            return true;
    }
    return false;
}

/* A replica believes a launcher's owner while the VMI lists it, for its first minute, or while it outlives the VMI on
 * that one's claims. `pod` is NULL for one that is only held. */
static bool is_vouched_for(const struct view *view, enum team team, const struct object *pod, int owner) {
    const struct object *vmi = of_team(view, KIND_VMI, team);
    bool current = vmi && vmi->uid == owner;
    if (!pod || view->unix_ms < pod->created_ms + sim.settings.list_grace_ms)
        if (current || !vmi)
            return true;
    if (!pod)
        return false;
    return current ? vmi->vm.listed[0] == pod->uid || vmi->vm.listed[1] == pod->uid
                   : pod->node && has_claim_of(view, owner);
}

struct vm_charge {
    int vmi, claims, launcher;
    enum team team;
};

struct count {
    struct price own[TEAMS];
    int pods[TEAMS][KEYS], lent[TEAMS][KEYS]; /* The second without what fills a gang's room. */
    struct vm_charge vms[256];
    size_t vm_count;
};

/* A VM costs the largest of its claims together and of its launchers, of which the model makes at most two. */
static void add(struct count *count, const struct slot *slot, int units, int vmi) {
    if (!vmi || !units) {
        count->own[slot->team].of[slot->kind == KIND_RESOURCE_CLAIM ? KEY_L4 : KEY_H100] += units;
        return;
    }
    struct vm_charge *vm = count->vms;
    while (vm < count->vms + count->vm_count && vm->vmi != vmi)
        vm++;
    if (vm == count->vms + count->vm_count)
        count->vms[count->vm_count++] = (struct vm_charge){.vmi = vmi, .team = slot->team};
    if (slot->kind == KIND_POD)
        vm->launcher = (int)max64(vm->launcher, units);
    else
        vm->claims += units;
}

static void raise_to(const struct view *view, int units[KEYS], struct price price) {
    for (enum key key = 0; key < KEYS; key++)
        units[key] = (int)max64(units[key], price_in(view, price, key));
}

/* A pod that is no launcher, with the claim that it pays for and its part in a gang. Only releases of its newest
 * version can still be written. A create of its name may be for a pod that is no member. */
static void add_pod(const struct view *view, struct count *count, struct use *use, const struct slot *slot,
                    struct promise *const *holds, size_t hold_count) {
    const struct object *pod = object_at(slot, view->at[KIND_POD]);
    const struct recorded *record = is_running(pod) ? &pod->job.record : &(struct recorded){0};
    int units[KEYS] = {0}, firm[KEYS] = {0}, uid = pod ? pod->uid : 0;
    int64_t base = 0;
    bool fills = true, any_firm = is_running(pod) && !is_preemptible_in(view, slot->team, pod->preemptible);
    if (pod && counts_in(view, pod->user))
        raise_to(view, units, (struct price){{units_of(pod), record->claim_units}});
    if (any_firm)
        memcpy(firm, units, sizeof firm);
    for (struct promise *const *hold = holds; hold != holds + hold_count; hold++) {
        if ((*hold)->slot != slot)
            continue;
        struct price price = {{(*hold)->units, (*hold)->record.claim_units}};
        bool is_firm = !is_preemptible_in(view, slot->team, (*hold)->preemptible);
        any_firm |= is_firm;
        if (counts_in(view, (*hold)->user))
            raise_to(view, units, price);
        if (counts_in(view, (*hold)->user) && is_firm)
            raise_to(view, firm, price);
        if ((*hold)->releases && (*hold)->base > base) {
            record = &(*hold)->record;
            base = (*hold)->base;
            uid = (*hold)->uid;
            fills = !is_running(pod) || pod->user == (*hold)->user;
        }
    }
    for (struct promise *const *hold = holds; hold != holds + hold_count; hold++)
        fills &= (*hold)->slot != slot || (*hold)->releases || ((*hold)->base && (*hold)->uid == uid);
    struct gang_use *gang =
        record->gang && counts_in(view, record->gang) ? &use->gangs[slot->team][record->gang] : NULL;
    for (enum key key = 0; key < KEYS; key++) {
        count->pods[slot->team][key] += units[key];
        count->lent[slot->team][key] += gang && fills ? 0 : units[key] - firm[key];
    }
    if (!gang)
        return;
    gang->started = true;
    gang->firm |= any_firm;
    raise_to(view, gang->room, record->room);
    for (struct promise *const *hold = holds; hold != holds + hold_count; hold++)
        if ((*hold)->slot == slot && (*hold)->base == base)
            raise_to(view, gang->room, (*hold)->record.room);
    for (enum key key = 0; fills && key < KEYS; key++)
        gang->members[key] += units[key];
}

/* For each key, a gang costs the larger of its room and its members. */
int unfilled_room(const struct use *use, enum team team, enum key key) {
    int units = 0;
    for (const struct gang_use *gang = use->gangs[team]; gang <= use->gangs[team] + GANGS; gang++)
        units += (int)max64(0, gang->room[key] - gang->members[key]);
    return units;
}

/* A gang is firm as a whole if any member is. */
static int lent_to_gangs(const struct use *use, enum team team, enum key key) {
    int units = 0;
    for (const struct gang_use *gang = use->gangs[team]; gang <= use->gangs[team] + GANGS; gang++)
        units += gang->firm ? 0 : (int)max64(gang->room[key], gang->members[key]);
    return units;
}

static struct use count_use(const struct view *view, struct promise *const *holds, size_t hold_count, bool truly) {
    struct use use = {0};
    struct count count;
    memset(count.own, 0, sizeof count.own);
    memset(count.pods, 0, sizeof count.pods);
    memset(count.lent, 0, sizeof count.lent);
    count.vm_count = 0;
    for (const enum kind *kind = charged_kinds; kind < charged_kinds + ARRAY_LEN(charged_kinds); kind++) {
        for (const struct slot *slot = sim.slots[*kind]; slot; slot = slot->next) {
            const struct object *object = object_at(slot, view->at[*kind]);
            object = object && counts_in(view, object->user) ? object : NULL;
            int units = units_beside_pod(view, object, holds, hold_count, truly), vmi = object ? object->vmi : 0,
                claimed[NODES + 1] = {0};
            if (object && object->placed)
                claimed[object->node] = object->units;
            for (size_t i = 0; i < hold_count; i++) {
                if (holds[i]->slot != slot || !counts_in(view, holds[i]->user))
                    continue;
                units = (int)max64(units, holds[i]->units);
                vmi = holds[i]->vmi ? holds[i]->vmi : vmi;
                claimed[holds[i]->node] = (int)max64(claimed[holds[i]->node], holds[i]->units);
            }
            for (int node = 1; node <= NODES; node++)
                use.claimed[node] += claimed[node];
            if (*kind == KIND_POD && vmi && truly) { /* Without its VMI a launcher never runs. */
                const struct object *owner = of_team(view, KIND_VMI, slot->team);
                units = owner && owner->uid == vmi ? units : 0;
            } else if (*kind == KIND_POD && vmi && !is_vouched_for(view, slot->team, object, vmi)) {
                vmi = 0;
            }
            if (*kind == KIND_POD && sim.has_queue)
                add_pod(view, &count, &use, slot, holds, hold_count);
            else
                add(&count, slot, units, vmi);
        }
    }
    for (const struct vm_charge *vm = count.vms; vm < count.vms + count.vm_count; vm++) {
        count.own[vm->team].of[KEY_H100] += (int)max64(vm->claims, vm->launcher);
        sim.counts[EVENT_SHARED] += vm->claims && vm->launcher && !truly;
    }
    for (enum team team = VISION; team < TEAMS; team++) {
        int own[KEYS];
        for (enum key key = 0; key < KEYS; key++)
            own[key] = price_in(view, count.own[team], key) + count.pods[team][key] + unfilled_room(&use, team, key);
        for (enum team at = team; at != NOBODY && own[KEY_SUM]; at = parent_in(view, at))
            for (enum key key = 0; key < KEYS; key++) {
                use.of[at][key] += own[key];
                use.lent[at][key] += count.lent[team][key] + lent_to_gangs(&use, team, key);
            }
    }
    return use;
}

struct use use_seen(const struct view *view, struct promise *const *holds, size_t count) {
    return count_use(view, holds, count, false);
}

static bool can_bind(const struct promise *bind) {
    return bind && !bind->request && object_now(bind->slot) && bind->slot->latest->rv == bind->base;
}

/* A yes is counted from its request, so that one without a hold counts too. */
struct use use_promised(const struct view *config, struct promise *const *binds, size_t count) {
    static struct promise of_requests[ROOM_FOR_HOLDS], *all[3 * ROOM_FOR_HOLDS];
    struct view view = view_now();
    view.user = config->user;
    size_t total = 0;
    for (const struct request *request = sim.requests; request; request = request->next) {
        const struct object *object = &request->object;
        int units = request_can_commit(request) ? units_beside_pod(&view, object, NULL, 0, true) : 0;
        if (!units || !counts_in(config, object->user))
            continue;
        of_requests[total] = (struct promise){.slot = object->slot,
                                              .uid = object->uid,
                                              .user = object->user,
                                              .units = units,
                                              .vmi = object->vmi,
                                              .preemptible = object->preemptible,
                                              .base = request->base ? request->base->rv : 0};
        all[total] = &of_requests[total];
        total++;
    }
    for (const struct call *call = sim.calls; call; call = call->next)
        if (call->stage == CALL_SENT && can_bind(call->bind))
            all[total++] = call->bind;
    for (size_t i = 0; i < count; i++)
        if (can_bind(binds[i]))
            all[total++] = binds[i];
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (kind_info[kind].role == ROLE_CONFIG)
            view.at[kind] = config->at[kind];
    return count_use(&view, all, total, true);
}
