#include "cluster/vmis.h"

#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/private.h"
#include "cluster/volumes.h"

struct vmi_group *vmi_groups_find(const struct tenant *tenant, const char *name) {
    struct vmi_group *group = NULL;
    if (tenant && name)
        HASH_FIND_STR(tenant->vmi_groups, name, group);
    return group;
}

void vmi_group_look_at(struct cluster *cluster, struct vmi_group *group, int64_t unix_ms) {
    if (!group->look_at_ms)
        DL_APPEND(cluster->vmi_groups_timed, group);
    group->look_at_ms = group->look_at_ms ? min64(group->look_at_ms, unix_ms) : unix_ms;
    cluster->next_group_ms = min64(cluster->next_group_ms, unix_ms);
}

static struct vmi_group *get_group(struct cluster *cluster, struct tenant *tenant, const char *name) {
    struct vmi_group *group = vmi_groups_find(tenant, name);
    if (group || !tenant)
        return group;
    HASH_ADD_NEW(tenant->vmi_groups, name, name, group);
    if (!group)
        return NULL;
    group->tenant = tenant;
    group->task = (struct task){.group = group, .rank = {.namespace = tenant->name, .name = group->name}};
    vmi_group_look_at(cluster, group, cluster->now.unix_ms);
    return group;
}

static void free_group(struct vmi_group *group) {
    vmi_free(group->vmi);
    vm_free(group->vm);
    arena_free(&group->rejected_arena);
    tally_free(&group->shared);
    portions_free(&group->shared_portions);
    volumes_free(group->volumes);
    volumes_free(group->next_volumes);
    free(group->release_failure.cause);
    free(group);
}

void vmi_groups_free(struct cluster *cluster) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        HASH_FREE_ALL(tenant->vmi_groups, free_group);
}

const struct vmi *vmi_group_live_vmi(const struct vmi_group *group) {
    return group && group->vmi && !group->vmi->final ? group->vmi : NULL;
}

const char *vmi_group_name(const struct account *account, struct arena *arena) {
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

void vmi_groups_update(struct cluster *cluster, struct account *account) {
    struct arena arena = {0};
    const char *name = vmi_group_name(account, &arena);
    struct vmi_group *old = account->group, *group = name ? get_group(cluster, account->tenant, name) : NULL;
    cluster->recount |= arena.failed || (name && !group);
    arena_free(&arena);
    if (old != group) {
        gangs_leave(cluster, account);
        if (old)
            DL_DELETE2(old->accounts, account, group_prev, group_next);
        if (group)
            DL_APPEND2(group->accounts, account, group_prev, group_next);
        account->group = group;
        account->vmi_hash = 0;
        nodes_touch(cluster, account->node);
    }
    if (old && old != group)
        vmi_group_recharge(cluster, old);
    if (group)
        vmi_group_recharge(cluster, group);
}

static void look(struct cluster *cluster, struct vmi_group *group) {
    int64_t rejected_until_ms = 0;
    for (size_t i = 0; i < group->rejected.count; i++)
        rejected_until_ms = max64(rejected_until_ms, group->rejected.items[i].until_ms);
    if (group->vmi || group->vm || group->accounts) {
        vmi_group_recharge(cluster, group);
    } else if (rejected_until_ms > cluster->now.unix_ms) {
        vmi_group_look_at(cluster, group, rejected_until_ms);
    } else {
        struct tenant *tenant = group->tenant;
        tasks_forget(&cluster->tasks, &group->task);
        HASH_DEL(tenant->vmi_groups, group);
        free_group(group);
        if (!tenant_exists(tenant))
            tenant_mark(cluster, tenant, DUE_PARENT);
    }
}

int64_t vmi_groups_step(struct cluster *cluster) {
    struct instant now = cluster->now;
    if (now.unix_ms >= cluster->next_group_ms) {
        struct vmi_group *timed = cluster->vmi_groups_timed, *group, *next;
        cluster->vmi_groups_timed = NULL;
        cluster->next_group_ms = NEVER;
        DL_FOREACH_SAFE (timed, group, next) {
            int64_t at_ms = group->look_at_ms;
            group->look_at_ms = 0;
            if (at_ms <= now.unix_ms)
                look(cluster, group);
            else
                vmi_group_look_at(cluster, group, at_ms);
        }
    }
    return cluster->next_group_ms == NEVER ? NEVER : now.ms + max64(1, cluster->next_group_ms - now.unix_ms);
}

static void wake_named(struct cluster *cluster, const struct tenant *tenant, struct references references) {
    for (size_t i = 0; i < references.count; i++) {
        const struct account *account = claims_find(tenant, references.items[i].claim);
        tasks_mark(&cluster->tasks, account ? account->task : NULL);
    }
}

void vmi_groups_wake_siblings(struct cluster *cluster, const struct account *claim) {
    for (const struct vmi_group *group = claim->tenant->vmi_groups; group; group = group->hh.next) {
        struct references references = group->vm ? group->vm->references : (struct references){0};
        if (references.count > 1 && references_find(references, account_name(claim)) < references.count)
            wake_named(cluster, claim->tenant, references);
    }
}

static struct vmi_group *vmi_group_of(struct cluster *cluster, const struct arrival *arrival, bool make) {
    if (make)
        return get_group(cluster, tenants_get(cluster, arrival->meta.namespace), arrival->meta.name);
    return vmi_groups_find(tenants_find(cluster, arrival->meta.namespace), arrival->meta.name);
}

/* Template claims that the VMI owns but never attached are with no group, and must be told too. */
static void set_vmi(struct cluster *cluster, struct vmi_group *group, struct vmi *vmi) {
    struct vmi *old = group->vmi;
    cluster->objects[KIND_VMI] += (size_t)((vmi != NULL) - (old != NULL));
    group->vmi = vmi;
    group->busy_until_ms = 0;
    if (old && (!vmi || !str_eq(old->uid, vmi->uid)))
        group->announced = WAITING_NOT;
    for (size_t i = 0; old && i < old->references.count; i++) {
        const struct account *account = claims_find(group->tenant, template_claim_name(group->name, i).text);
        tasks_mark(&cluster->tasks, account ? account->task : NULL);
    }
    vmi_free(old);
    vmi_group_recharge(cluster, group);
}

static void set_vm(struct cluster *cluster, struct vmi_group *group, struct vm *vm) {
    struct vm *old = group->vm;
    cluster->objects[KIND_VM] += (size_t)((vm != NULL) - (old != NULL));
    group->vm = vm;
    wake_named(cluster, group->tenant, old ? old->references : (struct references){0});
    wake_named(cluster, group->tenant, vm ? vm->references : (struct references){0});
    vm_free(old);
    vmi_group_recharge(cluster, group);
}

static enum intake put_vmi(struct cluster *cluster, const struct arrival *arrival) {
    struct vmi_group *group = vmi_group_of(cluster, arrival, true);
    struct vmi *vmi = group ? vmi_decode(arrival->object) : NULL;
    if (!vmi)
        return INTAKE_NO_MEMORY;
    vmi->listing = arrival->listing;
    set_vmi(cluster, group, vmi);
    return INTAKE_SAME;
}

static enum intake put_vm(struct cluster *cluster, const struct arrival *arrival) {
    struct vmi_group *group = vmi_group_of(cluster, arrival, true);
    struct vm *vm = group ? vm_decode(arrival->object) : NULL;
    if (!vm)
        return INTAKE_NO_MEMORY;
    vm->listing = arrival->listing;
    set_vm(cluster, group, vm);
    return INTAKE_SAME;
}

static void clear(struct cluster *cluster, struct vmi_group *group, enum kind kind) {
    if (kind == KIND_VMI)
        set_vmi(cluster, group, NULL);
    else
        set_vm(cluster, group, NULL);
}

static enum intake remove_group(struct cluster *cluster, const struct arrival *arrival) {
    struct vmi_group *group = vmi_group_of(cluster, arrival, false);
    if (group)
        clear(cluster, group, arrival->kind);
    return INTAKE_SAME;
}

static void sweep_groups(struct cluster *cluster, const struct arrival *end) {
    for (const struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        for (struct vmi_group *group = tenant->vmi_groups; group; group = group->hh.next)
            if (end->kind == KIND_VMI ? group->vmi && group->vmi->listing != end->listing
                                      : group->vm && group->vm->listing != end->listing)
                clear(cluster, group, end->kind);
}

const struct intake_ops vmi_intake = {put_vmi, remove_group, sweep_groups};
const struct intake_ops vm_intake = {put_vm, remove_group, sweep_groups};
