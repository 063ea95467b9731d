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
    portions_free(&tenant->placed_people);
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

bool tenant_counts_users(struct tenant *tenant) {
    return tenant && people_counted_by(&tenant->branch);
}

void tenant_mark_status(struct cluster *cluster, struct tenant *tenant) {
    cluster->status_updates.marks++;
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

void tenant_charge_user(struct cluster *cluster, struct tenant *tenant, const char *user, const struct tally *change) {
    cluster->recount |= !people_charge(&tenant->branch, user, change);
    bool fell = false, placed = false;
    for (uint32_t i = 0; i < change->count; i++) {
        fell |= change->items[i].share == SHARE_ALL && change->items[i].milli < 0;
        placed |= change->items[i].share == SHARE_PLACED || change->items[i].share == SHARE_PLACED_PREEMPTIBLE;
    }
    if (placed) {
        tenant->people_changed = tenant->people_changed || !portions_add(&tenant->placed_people, user);
        tenant_mark_placed(cluster, tenant);
    }
    cluster->changes += fell;
    if (fell)
        mark_lineage(cluster, tenant, true);
}

static void charge_difference(struct cluster *cluster, struct tenant *tenant, const char *user, const struct tally *old,
                              const struct tally *new, int sign) {
    struct tally change = {0};
    if (!cluster->recount && (!new || tally_merge(&change, new, sign)) && (!old || tally_merge(&change, old, -sign)))
        tenant_charge_user(cluster, tenant, user, &change);
    else
        cluster->recount = true;
    tally_free(&change);
}

void tenant_replace_portions(struct cluster *cluster, struct tenant *tenant, struct portion **old, struct portion *new,
                             int sign) {
    for (const struct portion *each = new; each; each = each->next)
        charge_difference(cluster, tenant, each->user, portions_find(*old, each->user), &each->charge, sign);
    for (const struct portion *each = *old; each; each = each->next)
        if (!portions_find(new, each->user))
            charge_difference(cluster, tenant, each->user, &each->charge, NULL, sign);
    portions_free(old);
    *old = new;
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

int64_t person_hours(const struct cluster *cluster, const struct tenant *tenant, const char *user, enum period period,
                     uint32_t counter) {
    return budgets_spent(cluster->budgets, spender_name(tenant->name, user).text, period, counter,
                         cluster->now.unix_ms / SECOND_MS) /
           HOUR_S;
}

int64_t tenant_hours(const struct cluster *cluster, const struct tenant *tenant, enum period period, uint32_t counter) {
    return person_hours(cluster, tenant, NULL, period, counter);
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
    bool in_use = tenant->branch.used.count || tenant->person_meters || tenant->branch.children;
    bool counted = in_use && tenant_counts_users(tenant);
    cluster->recount |= !tree_set_parent(&tenant->branch, parent ? &parent->branch : NULL) ||
                        (tenant->branch.used.count && preemptible != tenant_is_preemptible(&tenant->branch));
    if (in_use && counted != tenant_counts_users(tenant))
        tenant_mark_people(cluster, tenant);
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

void tenant_mark_people(struct cluster *cluster, struct tenant *tenant) {
    TREE_EACH_DOWN (at, &tenant->branch) {
        if (!tenant_of(at)->person_meters && !(at->people && at->own.count))
            continue;
        tenant_of(at)->people_changed = true;
        tenant_mark_placed(cluster, tenant_of(at));
    }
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

void tenants_note_new_dates(struct cluster *cluster) {
    cluster->new_dates = true;
}

bool tenants_take_new_dates(struct cluster *cluster) {
    bool new_dates = cluster->new_dates;
    cluster->new_dates = false;
    return new_dates;
}
