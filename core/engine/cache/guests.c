#include "engine/cache/guests.h"

#include "engine/binder/volumes.h"
#include "engine/cache/claims.h"
#include "engine/cache/hosts.h"
#include "engine/policy/rules.h"

struct guest *guests_find(const struct tenant *tenant, const char *name) {
    struct guest *guest = NULL;
    if (tenant && name)
        HASH_FIND_STR(tenant->guests, name, guest);
    return guest;
}

void guest_look_at(struct engine *engine, struct guest *guest, int64_t unix_ms) {
    if (!guest->look_at_ms)
        DL_APPEND(engine->guests_timed, guest);
    guest->look_at_ms = guest->look_at_ms ? min64(guest->look_at_ms, unix_ms) : unix_ms;
    engine->next_guest_ms = min64(engine->next_guest_ms, unix_ms);
}

static struct guest *get_guest(struct engine *engine, struct tenant *tenant, const char *name) {
    struct guest *guest = guests_find(tenant, name);
    if (guest || !tenant)
        return guest;
    HASH_ADD_NEW(tenant->guests, name, name, guest);
    if (!guest)
        return NULL;
    guest->tenant = tenant;
    guest->task = (struct task){.guest = guest, .rank = {.namespace = tenant->name, .name = guest->name}};
    guest_look_at(engine, guest, engine->now.unix_ms);
    return guest;
}

static void free_guest(struct guest *guest) {
    vmi_free(guest->vmi);
    vm_free(guest->vm);
    arena_free(&guest->rejected_arena);
    tally_free(&guest->shared);
    volumes_free(guest->volumes);
    volumes_free(guest->next_volumes);
    free(guest->release_failure.cause);
    free(guest);
}

void guests_free(struct engine *engine) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        HASH_FREE_ALL(tenant->guests, free_guest);
}

const struct vmi *guest_live_vmi(const struct guest *guest) {
    return guest && guest->vmi && !guest->vmi->final ? guest->vmi : NULL;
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
        guest_look_at(engine, guest, rejected_until_ms);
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
                guest_look_at(engine, guest, at_ms);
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
    vmi_free(old);
    guest_recharge(engine, guest);
}

static void set_vm(struct engine *engine, struct guest *guest, struct vm *vm) {
    struct vm *old = guest->vm;
    engine->objects[KIND_VM] += (size_t)((vm != NULL) - (old != NULL));
    guest->vm = vm;
    wake_named(engine, guest->tenant, old ? old->references : (struct references){0});
    wake_named(engine, guest->tenant, vm ? vm->references : (struct references){0});
    vm_free(old);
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
