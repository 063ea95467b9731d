#include "engine/guests.h"

#include "base/text.h"
#include "engine/claims.h"
#include "engine/hosts.h"
#include "engine/rules.h"
#include "engine/volumes.h"
#include "model/key.h"

struct guest *guests_find(const struct tenant *tenant, const char *name) {
    struct guest *guest = NULL;
    if (tenant && name)
        HASH_FIND_STR(tenant->guests, name, guest);
    return guest;
}

static void look_at(struct engine *engine, struct guest *guest, int64_t unix_ms) {
    if (!guest->look_at_ms)
        DL_APPEND(engine->guests_timed, guest);
    guest->look_at_ms = guest->look_at_ms ? min64(guest->look_at_ms, unix_ms) : unix_ms;
    engine->next_guest_ms = min64(engine->next_guest_ms, unix_ms);
}

static struct guest *get_guest(struct engine *engine, struct tenant *tenant, const char *name) {
    struct guest *guest = guests_find(tenant, name);
    if (guest || !tenant)
        return guest;
    size_t length = strlen(name);
    guest = calloc(1, sizeof *guest + length + 1);
    if (!guest)
        return NULL;
    memcpy(guest->name, name, length + 1);
    guest->tenant = tenant;
    guest->task = (struct task){.guest = guest, .rank = {.namespace = tenant->name, .name = guest->name}};
    HASH_ADD(hh, tenant->guests, name, length, guest);
    if (!HASH_ADDED(guest)) {
        free(guest);
        return NULL;
    }
    look_at(engine, guest, engine->now.unix_ms);
    return guest;
}

static void free_guest(struct guest *guest) {
    arena_free(guest->vmi ? &guest->vmi->arena : &(struct arena){0});
    arena_free(guest->vm ? &guest->vm->arena : &(struct arena){0});
    arena_free(&guest->rejected_arena);
    tally_free(&guest->shared);
    volumes_free(guest->volumes);
    volumes_free(guest->next_volumes);
    free(guest->release_failure.cause);
    free(guest);
}

static void set_permitted(struct engine *engine, struct permitted *permitted) {
    arena_free(engine->permitted ? &engine->permitted->arena : &(struct arena){0});
    engine->permitted = permitted;
    engine->objects[KIND_KUBEVIRT] = permitted != NULL;
}

void guests_free(struct engine *engine) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        HASH_FREE_ALL(tenant->guests, free_guest);
    set_permitted(engine, NULL);
}

uint64_t incarnation_of(const char *vmi_uid) {
    return text_digest(vmi_uid, strlen(vmi_uid)) | 1;
}

const struct vmi *guest_live_vmi(const struct guest *guest) {
    return guest && guest->vmi && !guest->vmi->final ? guest->vmi : NULL;
}

static uint64_t incarnation_of_claim(const struct guest *guest, const struct attachment *attached) {
    if (attached->uid)
        return incarnation_of(attached->uid);
    return !attached->since_ms && guest->vmi ? incarnation_of(guest->vmi->uid) : 0;
}

static bool has_claim_of(const struct guest *guest, const char *vmi_uid) {
    for (const struct account *account = guest->accounts; account; account = account->guest_next)
        if (claim_of(account) && str_eq(claim_of(account)->claim.status.attached.uid, vmi_uid))
            return true;
    return false;
}

/* The pod check never sees the pods of a class outside resourcePrefixes, so it has nothing to vouch for. */
static bool has_unguarded_claim(const struct engine *engine, const struct guest *guest) {
    for (const struct account *account = guest->accounts; account; account = account->guest_next) {
        const struct class *class =
            claim_of(account) ? classes_find(engine->tariff.classes, claim_of(account)->claim.class) : NULL;
        if (class && class->resource && !resource_is_guarded(class->resource, engine->settings->resource_prefixes))
            return true;
    }
    return false;
}

/* KubeVirt lists any pod that has the VMI as its controller, so the listing alone proves nothing. But the pod check
 * lets only KubeVirt write that reference on a pod with GPUs, which makes the reference good until the listing comes.
 */
static uint64_t incarnation_of_pod(struct engine *engine, struct guest *guest, const struct stored *pod) {
    const struct launcher *launcher = pod->launcher;
    const struct vmi *vmi = guest->vmi;
    if (launcher->finished || (!launcher->guarded && launcher->gate < 0 && !has_unguarded_claim(engine, guest)))
        return 0;
    if (vmi && strings_have(vmi->active_pods, pod->uid))
        return incarnation_of(vmi->uid);
    bool current = vmi && str_eq(vmi->uid, launcher->vmi_uid);
    int64_t vouched_until_ms = launcher->created_ms + engine->settings->list_grace_ms;
    if (launcher->controlled && (current || !vmi) && engine->now.unix_ms < vouched_until_ms) {
        look_at(engine, guest, vouched_until_ms);
        return incarnation_of(launcher->vmi_uid);
    }
    bool outlives_vmi = launcher->node && (!current || vmi->final) && has_claim_of(guest, launcher->vmi_uid);
    return outlives_vmi ? incarnation_of(launcher->vmi_uid) : 0;
}

/* A pod shares a charge only if its stored object and all its holds are launchers of one VMI. */
static uint64_t incarnation_of_account(struct engine *engine, struct guest *guest, const struct account *account,
                                       struct arena *arena) {
    if (account_kind(account) != KIND_POD)
        return claim_of(account) ? incarnation_of_claim(guest, &claim_of(account)->claim.status.attached) : 0;
    const struct stored *pod = account->object;
    uint64_t found = pod && pod->launcher ? incarnation_of_pod(engine, guest, pod) : 0;
    bool decided = pod != NULL;
    for (const struct hold *hold = account->holds; hold; hold = hold->sibling, decided = true) {
        struct facts facts;
        if (!facts_parse(hold->facts, arena, &facts, NULL) || !facts.vmi ||
            (decided && found != incarnation_of(facts.vmi)) ||
            (!decided && guest->vmi && !str_eq(guest->vmi->uid, facts.vmi)))
            return 0;
        found = incarnation_of(facts.vmi);
    }
    return found;
}

static bool is_older(const struct account *a, const struct account *b) {
    int64_t a_ms = a->object ? a->object->launcher->created_ms : NEVER;
    int64_t b_ms = !b ? NEVER : b->object ? b->object->launcher->created_ms : NEVER;
    return !b || (a_ms != b_ms ? a_ms < b_ms : strcmp(account_name(a), account_name(b)) < 0);
}

/* Adds to `shared` what one incarnation's accounts are charged beyond the largest of them. */
static bool add_shared(const struct account *first, struct tally *shared) {
    const struct account *oldest[2] = {NULL, NULL};
    struct tally sum = {0}, largest = {0};
    bool ok = true;
    for (const struct account *account = first; account; account = account->guest_next) {
        if (account->incarnation != first->incarnation || account->charge.count == 0)
            continue;
        if (account_kind(account) != KIND_POD) {
            ok &= tally_merge(&sum, &account->charge, 1);
        } else if (is_older(account, oldest[0])) {
            oldest[1] = oldest[0];
            oldest[0] = account;
        } else if (is_older(account, oldest[1])) {
            oldest[1] = account;
        }
    }
    ok &= tally_raise(&largest, &sum);
    for (size_t i = 0; i < ARRAY_LEN(oldest) && oldest[i]; i++)
        ok &= tally_raise(&largest, &oldest[i]->charge) && tally_merge(&sum, &oldest[i]->charge, 1);
    ok &= tally_merge(shared, &sum, 1) && tally_merge(shared, &largest, -1);
    tally_free(&sum);
    tally_free(&largest);
    return ok;
}

static bool is_first_of_incarnation(const struct guest *guest, const struct account *account) {
    const struct account *first = guest->accounts;
    while (first->incarnation != account->incarnation)
        first = first->guest_next;
    return first == account;
}

void guest_recharge(struct engine *engine, struct guest *guest) {
    struct arena arena = {0};
    for (struct account *account = guest->accounts; account; account = account->guest_next) {
        uint64_t incarnation = incarnation_of_account(engine, guest, account, &arena);
        if (incarnation != account->incarnation)
            hosts_touch(engine, account->host);
        account->incarnation = incarnation;
        if (!engine->trial)
            tasks_mark(&engine->tasks, account->task);
    }
    if (!engine->trial)
        tasks_mark(&engine->tasks, &guest->task);
    if (!guest->vmi && !guest->vm && !guest->accounts)
        look_at(engine, guest, engine->now.unix_ms);
    struct tally shared = {0}, change = {0};
    bool ok = !arena.failed && !engine->recount;
    for (const struct account *account = guest->accounts; ok && account; account = account->guest_next)
        if (account->incarnation && is_first_of_incarnation(guest, account))
            ok = add_shared(account, &shared);
    if (ok && tally_merge(&change, &guest->shared, 1) && tally_merge(&change, &shared, -1))
        tenant_charge(engine, guest->tenant, &change);
    else
        engine->recount = true;
    tally_free(&guest->shared);
    tally_free(&change);
    arena_free(&arena);
    guest->shared = shared;
}

static const char *guest_name(const struct account *account, struct arena *arena) {
    const struct stored *object = account->object;
    if (object)
        return object->claim      ? object->claim->claim.status.attached.vmi
               : object->launcher ? object->launcher->vmi
                                  : NULL;
    struct facts facts = {0};
    if (account->holds && strstr(account->holds->facts, "@vmi"))
        facts_parse(account->holds->facts, arena, &facts, NULL);
    return facts.vmi_name;
}

void guests_update(struct engine *engine, struct account *account) {
    struct arena arena = {0};
    const char *name = guest_name(account, &arena);
    struct guest *old = account->guest, *guest = name ? get_guest(engine, account->tenant, name) : NULL;
    engine->recount |= arena.failed || (name && !guest);
    arena_free(&arena);
    if (old != guest) {
        if (old)
            DL_DELETE2(old->accounts, account, guest_prev, guest_next);
        if (guest)
            DL_APPEND2(guest->accounts, account, guest_prev, guest_next);
        account->guest = guest;
        account->incarnation = 0;
        hosts_touch(engine, account->host);
    }
    if (old && old != guest)
        guest_recharge(engine, old);
    if (guest)
        guest_recharge(engine, guest);
}

static void look(struct engine *engine, struct guest *guest) {
    int64_t rejected_until_ms = 0;
    for (size_t i = 0; i < guest->rejected.count; i++)
        rejected_until_ms = max64(rejected_until_ms, guest->rejected.items[i].until_ms);
    if (guest->vmi || guest->vm || guest->accounts) {
        guest_recharge(engine, guest);
    } else if (rejected_until_ms > engine->now.unix_ms) {
        look_at(engine, guest, rejected_until_ms);
    } else {
        struct tenant *tenant = guest->tenant;
        tasks_forget(&engine->tasks, &guest->task);
        HASH_DEL(tenant->guests, guest);
        free_guest(guest);
        if (!tenant_exists(tenant))
            rules_mark_tenant(engine, tenant);
    }
}

int64_t guests_step(struct engine *engine, struct instant now) {
    if (now.unix_ms >= engine->next_guest_ms) {
        struct guest *timed = engine->guests_timed, *guest, *next;
        engine->guests_timed = NULL;
        engine->next_guest_ms = NEVER;
        DL_FOREACH_SAFE (timed, guest, next) {
            int64_t at_ms = guest->look_at_ms;
            guest->look_at_ms = 0;
            if (at_ms <= now.unix_ms)
                look(engine, guest);
            else
                look_at(engine, guest, at_ms);
        }
    }
    return engine->next_guest_ms == NEVER ? NEVER : now.ms + max64(1, engine->next_guest_ms - now.unix_ms);
}

static void wake_named(struct engine *engine, const struct tenant *tenant, struct references references) {
    for (size_t i = 0; i < references.count; i++) {
        const struct account *account = claims_find(tenant, references.items[i].claim);
        tasks_mark(&engine->tasks, account ? account->task : NULL);
    }
}

void guests_wake_siblings(struct engine *engine, const struct account *claim) {
    for (const struct guest *guest = claim->tenant->guests; guest; guest = guest->hh.next) {
        struct references references = guest->vm ? guest->vm->references : (struct references){0};
        if (references.count > 1 && references_find(references, account_name(claim)) < references.count)
            wake_named(engine, claim->tenant, references);
    }
}

enum stage guest_stage(const struct guest *guest, uint64_t incarnation) {
    enum stage stage = incarnation ? STAGE_GATED : STAGE_IDLE;
    for (const struct account *account = incarnation ? guest->accounts : NULL; account; account = account->guest_next) {
        const struct launcher *launcher = account->object ? account->object->launcher : NULL;
        if (account->incarnation != incarnation || !launcher || (launcher->gate >= 0 && !launcher->releasing))
            continue;
        if (launcher->node)
            return STAGE_RUNNING;
        stage = STAGE_PINNED;
    }
    return stage;
}

static struct guest *guest_of(struct engine *engine, const struct arrival *arrival, bool make) {
    if (make)
        return get_guest(engine, tenants_get(engine, arrival->meta.namespace), arrival->meta.name);
    return guests_find(tenants_find(engine, arrival->meta.namespace), arrival->meta.name);
}

/* Template claims that the VMI owns but never attached are with no guest, and must be told too. */
static void set_vmi(struct engine *engine, struct guest *guest, struct vmi *vmi) {
    struct vmi *old = guest->vmi;
    engine->objects[KIND_VMI] += (size_t)((vmi != NULL) - (old != NULL));
    guest->vmi = vmi;
    guest->busy_until_ms = 0;
    if (old && (!vmi || !str_eq(old->uid, vmi->uid)))
        guest->announced = WAITING_NOT;
    for (size_t i = 0; old && i < old->references.count; i++) {
        const struct account *account = claims_find(guest->tenant, template_claim_name(guest->name, i).text);
        tasks_mark(&engine->tasks, account ? account->task : NULL);
    }
    arena_free(old ? &old->arena : &(struct arena){0});
    guest_recharge(engine, guest);
}

static void set_vm(struct engine *engine, struct guest *guest, struct vm *vm) {
    struct vm *old = guest->vm;
    engine->objects[KIND_VM] += (size_t)((vm != NULL) - (old != NULL));
    guest->vm = vm;
    wake_named(engine, guest->tenant, old ? old->references : (struct references){0});
    wake_named(engine, guest->tenant, vm ? vm->references : (struct references){0});
    arena_free(old ? &old->arena : &(struct arena){0});
    guest_recharge(engine, guest);
}

static enum intake put_vmi(struct engine *engine, const struct arrival *arrival) {
    struct guest *guest = guest_of(engine, arrival, true);
    struct vmi *vmi = guest ? vmi_decode(arrival->object) : NULL;
    if (!vmi)
        return INTAKE_NO_MEMORY;
    vmi->listing = arrival->listing;
    set_vmi(engine, guest, vmi);
    return INTAKE_SAME;
}

static enum intake put_vm(struct engine *engine, const struct arrival *arrival) {
    struct guest *guest = guest_of(engine, arrival, true);
    struct vm *vm = guest ? vm_decode(arrival->object) : NULL;
    if (!vm)
        return INTAKE_NO_MEMORY;
    vm->listing = arrival->listing;
    set_vm(engine, guest, vm);
    return INTAKE_SAME;
}

static void clear(struct engine *engine, struct guest *guest, enum kind kind) {
    if (kind == KIND_VMI)
        set_vmi(engine, guest, NULL);
    else
        set_vm(engine, guest, NULL);
}

static enum intake remove_guest(struct engine *engine, const struct arrival *arrival) {
    struct guest *guest = guest_of(engine, arrival, false);
    if (guest)
        clear(engine, guest, arrival->kind);
    return INTAKE_SAME;
}

static void sweep_guests(struct engine *engine, const struct arrival *end) {
    for (const struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        for (struct guest *guest = tenant->guests; guest; guest = guest->hh.next)
            if (end->kind == KIND_VMI ? guest->vmi && guest->vmi->listing != end->listing
                                      : guest->vm && guest->vm->listing != end->listing)
                clear(engine, guest, end->kind);
}

const struct intake_ops vmi_intake = {put_vmi, remove_guest, sweep_guests};
const struct intake_ops vm_intake = {put_vm, remove_guest, sweep_guests};

bool guests_permit(const struct engine *engine, const char *resource) {
    const struct permitted *permitted = engine->permitted;
    return !resource || !permitted || !permitted->restricted || strings_have(permitted->resources, resource);
}

static uint64_t permission_digest(const struct engine *engine) {
    uint64_t digest = 0;
    for (size_t i = 0; i < engine->tariff.classes.count; i++)
        digest = digest * 31 + guests_permit(engine, engine->tariff.classes.items[i]->resource);
    return digest;
}

static enum intake permit(struct engine *engine, struct permitted *permitted) {
    uint64_t before = permission_digest(engine);
    set_permitted(engine, permitted);
    if (before != permission_digest(engine)) {
        classes_mark_all(engine);
        claims_wake(engine, NULL);
    }
    return INTAKE_SAME;
}

/* KubeVirt allows one such object in a cluster. */
static enum intake put_kubevirt(struct engine *engine, const struct arrival *arrival) {
    struct permitted *permitted = permitted_decode(arrival->object);
    if (!permitted)
        return INTAKE_NO_MEMORY;
    permitted->listing = arrival->listing;
    return permit(engine, permitted);
}

static enum intake remove_kubevirt(struct engine *engine, const struct arrival *arrival) {
    (void)arrival;
    return permit(engine, NULL);
}

static void sweep_kubevirts(struct engine *engine, const struct arrival *end) {
    if (engine->permitted && engine->permitted->listing != end->listing)
        permit(engine, NULL);
}

const struct intake_ops kubevirt_intake = {put_kubevirt, remove_kubevirt, sweep_kubevirts};
