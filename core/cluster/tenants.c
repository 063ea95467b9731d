#include "cluster/tenants.h"

#include "budget/guarantees.h"
#include "cluster/private.h"

struct tenant *tenants_find(const struct cluster *cluster, const char *name) {
    struct tenant *tenant = NULL;
    HASH_FIND_STR(cluster->tenants, name, tenant);
    return tenant;
}

struct tenant *tenants_get(struct cluster *cluster, const char *name) {
    struct tenant *tenant = tenants_find(cluster, name);
    if (tenant)
        return tenant;
    HASH_ADD_NEW(cluster->tenants, name, name, tenant);
    if (!tenant)
        return NULL;
    tree_init(&tenant->branch, tenant->name);
    tenant->status_update.kind = KIND_BUDGET;
    tenant->on_budget.tenant = tenant;
    return tenant;
}

void record_free(struct record *record) {
    if (record)
        arena_free(&record->arena);
}

static void free_tenant(struct tenant *tenant) {
    record_free(tenant->namespace);
    record_free((struct record *)tenant->budget);
    tree_clear_sums(&tenant->branch);
    arena_free(&tenant->limits_arena);
    free(tenant->unsettled);
    free(tenant->spending);
    free(tenant->parent_error);
    free(tenant->limits_error);
    free(tenant);
}

void tenants_delete(struct cluster *cluster, struct tenant *tenant) {
    waiters_dismiss(&cluster->tasks, &tenant->on_budget);
    for (enum tenant_list list = 0; list < TENANT_LISTS; list++)
        tenant_set_listed(cluster, tenant, list, false);
    HASH_DEL(cluster->tenants, tenant);
    free_tenant(tenant);
}

void tenants_free(struct cluster *cluster) {
    releases_free(cluster);
    HASH_FREE_ALL(cluster->tenants, free_tenant);
}

bool tenant_exists(const struct tenant *tenant) {
    return tenant && (tenant->namespace || tenant->budget || tenant->releases);
}

void tenant_mark_status(struct cluster *cluster, struct tenant *tenant) {
    if (tenant->budget)
        status_updates_mark(&cluster->status_updates, &tenant->status_update);
}

static void mark_lineage(struct cluster *cluster, struct tenant *tenant, bool freed) {
    TREE_EACH_UP (at, &tenant->branch) {
        tenant_mark_status(cluster, tenant_of(at));
        if (freed)
            waiters_retry(&cluster->tasks, &tenant_of(at)->on_budget);
    }
}

void tenant_charge(struct cluster *cluster, struct tenant *tenant, const struct tally *change) {
    cluster->recount |= !tree_charge(&tenant->branch, change);
    bool fell = false;
    for (uint32_t i = 0; i < change->count; i++) {
        fell |= change->items[i].share == SHARE_ALL && change->items[i].milli < 0;
        if (change->items[i].share == SHARE_PREEMPTIBLE) {
            cluster->preemptible += change->items[i].milli;
            fell |= change->items[i].milli > tally_exact(change, change->items[i].counter, SHARE_ALL);
        }
        if (change->items[i].share == SHARE_PLACED || change->items[i].share == SHARE_PLACED_PREEMPTIBLE)
            tenant_mark_placed(cluster, tenant);
    }
    cluster->changes += fell;
    if (change->count)
        mark_lineage(cluster, tenant, fell);
}

void tenant_note_fault(struct tenant *tenant) {
    const char *fault = tenant->budget ? tenant->budget->spec.flaw : NULL;
    for (const struct release_record *release = tenant->releases; release; release = release->sibling)
        fault = str_or(fault, release->quotas.flaw);
    tenant->branch.fault = str_or(fault, str_or(tenant->parent_error, tenant->limits_error));
}

bool tenant_fault_is_policys(const struct tenant *tenant) {
    return tenant->branch.fault && tenant->branch.fault == str_or(tenant->parent_error, tenant->limits_error);
}

int64_t tenant_hours(const struct cluster *cluster, const struct tenant *tenant, enum period period, uint32_t counter) {
    return budgets_spent(cluster->budgets, tenant->name, period, counter, cluster->now.unix_ms / SECOND_MS) / HOUR_S;
}

struct decision tenant_decide(const struct cluster *cluster, struct branch *tenant, struct charges charges) {
    return budget_decide(cluster->budgets, tenant, charges, cluster->now.unix_ms / SECOND_MS);
}

struct tenant *tenants_due(const struct cluster *cluster, enum due due) {
    return cluster->tenants_due[due];
}

void tenant_set_due(struct cluster *cluster, struct tenant *tenant, enum due due) {
    if (tenant->due != DUE_NOTHING)
        DL_DELETE(cluster->tenants_due[tenant->due], tenant);
    tenant->due = due;
    tenant->urgent = false;
    if (due != DUE_NOTHING)
        DL_APPEND(cluster->tenants_due[due], tenant);
}

void tenant_put_first(struct cluster *cluster, struct tenant *tenant) {
    DL_DELETE(cluster->tenants_due[tenant->due], tenant);
    DL_PREPEND(cluster->tenants_due[tenant->due], tenant);
}

void tenant_mark(struct cluster *cluster, struct tenant *tenant, enum due due) {
    if (due == DUE_PARENT || tenant->due == DUE_NOTHING)
        tenant_set_due(cluster, tenant, due);
}

void tenants_mark_all(struct cluster *cluster, enum due due) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        tenant_mark(cluster, tenant, due);
}

void tenant_set_listed(struct cluster *cluster, struct tenant *tenant, enum tenant_list list, bool listed) {
    if (listed && !tenant->lists[list].prev) {
        DL_APPEND2(cluster->listed[list], tenant, lists[list].prev, lists[list].next);
    } else if (!listed && tenant->lists[list].prev) {
        DL_DELETE2(cluster->listed[list], tenant, lists[list].prev, lists[list].next);
        tenant->lists[list].prev = NULL;
    }
}

struct tenant *tenants_listed(const struct cluster *cluster, enum tenant_list list) {
    return cluster->listed[list];
}

/* Returns whether it has changed. */
static bool note_max_runtime(struct cluster *cluster, struct tenant *tenant) {
    const struct branch *from = budget_max_runtime(&tenant->branch);
    int64_t seconds = from && from->enforcement == ENFORCE_DENY ? from->max_runtime_s : 0;
    if (seconds == tenant->max_runtime.seconds)
        return false;
    tenant->max_runtime.seconds = seconds;
    tenant->max_runtime.since_s = cluster->now.unix_ms / SECOND_MS;
    tenant_set_listed(cluster, tenant, WITH_MAX_RUNTIME, seconds != 0);
    tenant_mark_status(cluster, tenant);
    for (struct account *account = tenant->accounts; account; account = account->hh.next)
        waiting_mark(cluster, account);
    return true;
}

void tenant_pass_on_max_runtime(struct cluster *cluster, struct tenant *root) {
    for (struct branch *at = &root->branch; at;)
        at = (note_max_runtime(cluster, tenant_of(at)) ? tree_next_down : tree_next_past)(&root->branch, at);
}

void tenant_set_parent(struct cluster *cluster, struct tenant *tenant, struct tenant *parent) {
    struct tenant *old = tenant_of(tenant->branch.parent);
    cluster->revision += old != parent;
    bool preemptible = tenant->branch.used.count && tenant_is_preemptible(&tenant->branch);
    cluster->recount |= !tree_set_parent(&tenant->branch, parent ? &parent->branch : NULL) ||
                        (tenant->branch.used.count && preemptible != tenant_is_preemptible(&tenant->branch));
    if (old)
        tenant_mark_status(cluster, old);
    if (parent)
        tenant_mark_status(cluster, parent);
    tenant_pass_on_max_runtime(cluster, tenant);
    cluster->moved |= tenant->meter || tenant->branch.children;
    if (tenant->branch.used.count) { /* Its use goes with it. */
        mark_lineage(cluster, old ? old : tenant, true);
        mark_lineage(cluster, tenant, true);
    }
}

void tenant_set_lending(struct cluster *cluster, struct tenant *tenant, enum when_full when_full,
                        enum choice preemptible) {
    struct branch *branch = &tenant->branch;
    bool was_preemptible = branch->used.count && tenant_is_preemptible(branch),
         inherited = branch->when_full != when_full && branch->below.count;
    bool had_guarantee = branch->above.count;
    branch->when_full = when_full;
    branch->preemptible = preemptible;
    cluster->recount |= !(inherited ? guarantees_refresh_below : guarantees_refresh)(branch) ||
                        (branch->used.count && was_preemptible != tenant_is_preemptible(branch));
    if (had_guarantee || branch->above.count)
        mark_lineage(cluster, tenant, true);
}

void tenant_mark_placed(struct cluster *cluster, struct tenant *tenant) {
    if (!tenant->placed_changed)
        LL_PREPEND2(cluster->placed, tenant, next_placed);
    tenant->placed_changed = true;
}

struct tenant *tenants_take_placed(struct cluster *cluster) {
    struct tenant *tenant = cluster->placed;
    if (tenant) {
        cluster->placed = tenant->next_placed;
        tenant->placed_changed = false;
    }
    return tenant;
}

bool tenants_take_moved(struct cluster *cluster) {
    bool moved = cluster->moved;
    cluster->moved = false;
    return moved;
}
