#include "policy/rules.h"

#include <stdio.h>

#include "base/log.h"
#include "cluster/capacity.h"
#include "cluster/claims.h"
#include "cluster/classes.h"
#include "model/key.h"
#include "policy/private.h"
#include "policy/views.h"
#include "queue/queue.h"

/* By the clock, and not in CPU time, since every review waits for a trial. */
enum { TRIAL_US = 500 * 1000 };

/* `text` is NULL for no error. False when out of memory. */
static bool set_error(struct policies *policies, struct tenant *tenant, char **error, const char *text) {
    policies->errors += text != NULL;
    if (str_eq(*error, text))
        return true;
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return false;
    if (text)
        log_warn("the policy fails for a tenant", "tenant", tenant->name, "error", text);
    free(*error);
    *error = copy;
    tenant_note_fault(tenant);
    cluster_revise(policies->cluster);
    TREE_EACH_DOWN (at, &tenant->branch) {
        tenant_mark_status(policies->cluster, tenant_of(at));
        claims_wake(policies->cluster, tenant_of(at));
    }
    return true;
}

static bool ask_parent(struct policy *policy, const struct tenant *tenant, char *name, struct error *err) {
    struct arena arena = {0};
    struct value view = view_tenant(tenant, VIEW_ALONE, &arena);
    bool ok = arena.failed ? error_no_memory(err) : policy_parent(policy, &view, name, err);
    arena_free(&arena);
    return ok;
}

static void move(struct policies *policies, struct tenant *tenant, struct tenant *parent) {
    struct tenant *old = tenant_of(tenant->branch.parent);
    if (old == parent)
        return;
    tenant_set_parent(policies->cluster, tenant, parent);
    if (old && (!tenant_exists(old) || gaps_depends_on_children(policies, old)))
        tenant_mark(policies->cluster, old, DUE_PARENT);
}

/* A parent that does not exist limits nothing, but is asked for its own: a gap must not lift the limits above it. */
static bool has_lineage(const struct tenant *tenant) {
    return tenant_exists(tenant) || (tenant->branch.children && tenant->remoteness < TREE_MAX_DEPTH);
}

/* Moving a tenant costs the size of its subtree, so a tree is built from the top. Once only, or a cycle would not end.
 */
static bool give_way(struct policies *policies, struct tenant *tenant, struct tenant *parent) {
    tenant->gave_way = !tenant->gave_way && parent && parent->due == DUE_PARENT && !parent->gave_way;
    if (tenant->gave_way)
        tenant_put_first(policies->cluster, parent);
    return tenant->gave_way;
}

/* One whose parent is still due will do the same for those below it. */
static struct branch *next_to_mark(struct tenant *root, struct branch *at) {
    return (tenant_of(at)->due == DUE_PARENT && tenant_of(at) != root ? tree_next_past : tree_next_down)(&root->branch,
                                                                                                         at);
}

static unsigned choose_parent(const struct policies *policies, const struct tenant *tenant,
                              char name[SUBDOMAIN_MAX + 1]) {
    const char *fallback = policies->settings->default_parent;
    unsigned made_of = gaps_choose_parent(policies, tenant, name);
    if (!*name && fallback && tenant->namespace && !str_eq(tenant->name, fallback))
        snprintf(name, SUBDOMAIN_MAX + 1, "%s", fallback);
    return made_of;
}

/* A review must know these of other tenants too, or it could take what is theirs. */
static bool bears_on_others(const struct policies *policies, const struct tenant *tenant) {
    return policies->gives_guarantees || tenant->guaranteed.count || tenant->branch.preemptible ||
           (tenant->budget && (tenant->budget->spec.guaranteed.count || tenant->budget->spec.preemptible));
}

static bool work_on_parent(struct policies *policies, struct tenant *tenant) {
    struct cluster *cluster = policies->cluster;
    char name[SUBDOMAIN_MAX + 1] = "";
    struct error err;
    bool answered = !has_lineage(tenant) || ask_parent(policies->policy, tenant, name, &err);
    if (!answered && error_is_shortage(&err))
        return false;
    /* Its running pods must still count somewhere, or its siblings could take their share of the parent twice. */
    if (!answered && !ask_parent(policies->shipped, tenant, name, NULL))
        *name = '\0';
    unsigned made_of = choose_parent(policies, tenant, name);
    struct tenant *parent = *name ? tenants_get(cluster, name) : NULL;
    if (give_way(policies, tenant, tenant_exists(parent) ? parent : NULL))
        return true;
    bool failed = !answered && tenant_exists(tenant);
    if ((*name && !parent) || !set_error(policies, tenant, &tenant->parent_error, failed ? err.text : NULL))
        return false;
    if (parent && !tenant_exists(parent) && !parent->branch.children) {
        parent->remoteness = tenant_exists(tenant) ? 1 : tenant->remoteness + 1;
        tenant_mark(cluster, parent, DUE_PARENT);
    }
    if (parent && !parent->branch.children && gaps_depends_on_children(policies, parent))
        tenant_mark(cluster, parent, DUE_PARENT);
    move(policies, tenant, parent);
    gaps_note(policies, tenant, made_of);
    tenant_set_due(cluster, tenant, DUE_NOTHING);
    cluster_revise(cluster);
    if (!tenant_exists(tenant) && !tenant->accounts && !tenant->vmi_groups && !tenant->meter &&
        !tenant->placed_changed && !tenant->branch.children) {
        tenants_delete(cluster, tenant);
        return true;
    }
    for (struct branch *at = &tenant->branch; at; at = next_to_mark(tenant, at)) { /* `limits` may read any ancestor. */
        tenant_mark(cluster, tenant_of(at), DUE_LIMITS);
        if (tenant_of(at)->due == DUE_LIMITS && bears_on_others(policies, tenant_of(at))) {
            tenant_put_first(cluster, tenant_of(at));
            tenant_of(at)->urgent = true;
        }
        claims_wake(cluster, tenant_of(at));
        tenant_mark_status(cluster, tenant_of(at));
    }
    return true;
}

static bool ask_limits(const struct policies *policies, struct policy *policy, const struct tenant *tenant,
                       enum view_parents parents, struct arena *out, struct allowance *allowance, struct error *err) {
    struct arena arena = {0};
    struct value view = view_tenant_with_hours(policies, tenant, parents, &arena), time = view_time(policies, &arena);
    bool ok = arena.failed ? error_no_memory(err) : policy_limits(policy, &view, &time, out, allowance, err);
    arena_free(&arena);
    return ok;
}

static struct bound *make_bounds(struct policies *policies, struct limits limits, struct arena *arena) {
    struct bound *bounds = ARENA_NEW(arena, struct bound, limits.count);
    for (size_t i = 0; bounds && i < limits.count; i++) {
        struct key key;
        if (!key_parse(limits.items[i].key, &key, NULL))
            return NULL;
        /* A class that comes later brings its own recount. */
        bounds[i] =
            (struct bound){limits.items[i].key, cluster_add_counter(policies->cluster, key.name, key.type != KEY_CLASS),
                           .milli = limits.items[i].milli};
        if (bounds[i].counter == NO_COUNTER)
            return NULL;
    }
    return bounds;
}

static struct bound *make_spend_bounds(struct policies *policies, struct limits limits, struct arena *arena) {
    struct bound *bounds = make_bounds(policies, limits, arena);
    uint32_t total = counters_find(&policies->pricing->counters, KEY_TOTAL_NAME);
    for (size_t i = 0; bounds && i < limits.count; i++)
        bounds[i].counter = MONEY_COUNTER | (bounds[i].counter == total ? 0 : bounds[i].counter);
    return bounds;
}

static bool is_in_force(const struct tenant *tenant, const struct allowance *allowance) {
    const struct per_user *old = &tenant->branch.per_user, *new = &allowance->per_user;
    return limits_equal(allowance->limits, tenant->limits) && allowance->enforcement == tenant->branch.enforcement &&
           allowance->when_full == tenant->branch.when_full && allowance->preemptible == tenant->branch.preemptible &&
           limits_equal(allowance->guaranteed, tenant->guaranteed) &&
           hours_equal(&allowance->hours, &tenant->branch.hours) &&
           allowance->max_runtime_s == tenant->branch.max_runtime_s &&
           hours_equal(&allowance->spend, &tenant->branch.spend) &&
           old->given == new->given &&limits_equal(old->limits, new->limits) && hours_equal(&old->hours, &new->hours);
}

static void note_new_dates(struct policies *policies, const struct tenant *tenant, struct periods before) {
    struct periods after = branch_periods(&tenant->branch);
    for (size_t i = 0; i < after.count; i++)
        if (period_has_dates(after.items[i]) && (i >= before.count || before.items[i] != after.items[i]))
            tenants_note_new_dates(policies->cluster);
}

/* Takes the arena if the limits are new. */
static bool set_limits(struct policies *policies, struct tenant *tenant, const struct allowance *allowance,
                       struct arena *arena) {
    struct limits limits = allowance->limits, hours = allowance->hours.limits;
    if (is_in_force(tenant, allowance))
        return true;
    struct bound *bounds = limits.count ? make_bounds(policies, limits, arena) : NULL;
    struct bound *hours_bounds = hours.count ? make_bounds(policies, hours, arena) : NULL;
    int64_t *hours_used = hours.count ? ARENA_NEW(arena, int64_t, hours.count) : NULL;
    struct bound *guarantees = allowance->guaranteed.count ? make_bounds(policies, allowance->guaranteed, arena) : NULL;
    if ((allowance->guaranteed.count && !guarantees) || (limits.count && !bounds) ||
        (hours.count && !(hours_bounds && hours_used)))
        return false;
    struct limits each = allowance->per_user.limits, each_hours = allowance->per_user.hours.limits;
    struct bound *user_bounds = each.count ? make_bounds(policies, each, arena) : NULL;
    struct bound *user_hours_bounds = each_hours.count ? make_bounds(policies, each_hours, arena) : NULL;
    if ((each.count && !user_bounds) || (each_hours.count && !user_hours_bounds))
        return false;
    struct limits spend = allowance->spend.limits;
    struct bound *spend_bounds = spend.count ? make_spend_bounds(policies, spend, arena) : NULL;
    int64_t *spend_used = spend.count ? ARENA_NEW(arena, int64_t, spend.count) : NULL;
    if (spend.count && !(spend_bounds && spend_used))
        return false;
    if ((tenant->branch.enforcement == ENFORCE_UNSET && tenant->branch.depth <= TREE_MAX_DEPTH) ||
        tenant->branch.per_user.given != allowance->per_user.given)
        tenant_mark_people(policies->cluster, tenant);
    struct periods periods = branch_periods(&tenant->branch);
    struct arena old = tenant->limits_arena;
    tenant->limits_arena = *arena;
    *arena = old;
    tenant->limits = limits;
    tenant->branch.bounds = bounds;
    tenant->branch.bound_count = limits.count;
    tenant->branch.enforcement = allowance->enforcement;
    tenant->guaranteed = allowance->guaranteed;
    tenant->branch.guarantees = guarantees;
    tenant->branch.guarantee_count = allowance->guaranteed.count;
    tenant_set_lending(policies->cluster, tenant, allowance->when_full, allowance->preemptible);
    tenant->branch.hours = allowance->hours;
    tenant->branch.hours_bounds = hours_bounds;
    tenant->hours_used = hours_used;
    tenant->branch.spend = allowance->spend;
    tenant->branch.spend_bounds = spend_bounds;
    tenant->spend_used = spend_used;
    tenant->branch.per_user = allowance->per_user;
    tenant->branch.user_bounds = user_bounds;
    tenant->branch.user_hours_bounds = user_hours_bounds;
    note_new_dates(policies, tenant, periods);
    tenant_set_listed(policies->cluster, tenant, WITH_HOURS_THAT_EVICT,
                      allowance->hours.evicts && allowance->hours.enforcement == ENFORCE_DENY);
    tenant->branch.max_runtime_s = allowance->max_runtime_s;
    tenant_pass_on_max_runtime(policies->cluster, tenant);
    classes_aim_limits(policies->cluster, tenant);
    waiters_dismiss(cluster_tasks(policies->cluster), &tenant->on_budget);
    tenant_mark_status(policies->cluster, tenant);
    cluster_revise(policies->cluster);
    return true;
}

static enum enforcement capped(const struct policies *policies, enum enforcement wanted, enum enforcement fallback) {
    return (enum enforcement)min64(wanted != ENFORCE_UNSET ? wanted : fallback, policies->settings->enforcement);
}

/* Hours between two dates are for those days alone. */
static void close_outside_dates(const struct policies *policies, struct hours *hours) {
    if (!period_has_dates(hours->period) ||
        period_has_day(hours->period,
                       day_at(policies->settings->time_zone, cluster_now(policies->cluster).unix_ms / SECOND_MS)))
        return;
    hours->evicts = false;
    for (size_t i = 0; i < hours->limits.count; i++)
        hours->limits.items[i].milli = 0;
}

struct branch *rules_nearest_managed(struct branch *from) {
    TREE_EACH_UP (at, from) {
        const struct budget_record *budget = tenant_of(at)->budget;
        if (budget && (budget->spec.manager_users.count || budget->spec.manager_groups.count))
            return at;
    }
    return NULL;
}

bool rules_bound_grants(struct tenant *tenant) {
    return tenant->budget && tenant->budget->spec.grants.count && rules_nearest_managed(tenant->branch.parent);
}

static void add_grants(const struct policies *policies, const struct budget *budget, struct limits *limits,
                       struct limits *hours) {
    grants_raise(budget->grants, policies->settings->time_zone, cluster_now(policies->cluster).unix_ms / SECOND_MS,
                 limits, hours);
}

/* What the policy leaves open is as the GPUBudget has it. False when out of memory. */
static bool complete(const struct policies *policies, struct tenant *tenant, struct allowance *allowance,
                     struct arena *arena) {
    const struct budget *budget =
        tenant->budget ? &tenant->budget->spec : &(struct budget){.enforcement = ENFORCE_DENY};
    bool inherits = !allowance->hours.given;
    if (inherits)
        allowance->hours = budget->hours;
    allowance->when_full = allowance->when_full ? allowance->when_full : budget->when_full;
    allowance->preemptible = allowance->preemptible ? allowance->preemptible : budget->preemptible;
    allowance->max_runtime_s = allowance->max_runtime_s ? allowance->max_runtime_s : budget->max_runtime_s;
    allowance->enforcement = capped(policies, allowance->enforcement, budget->enforcement);
    allowance->hours.enforcement = capped(policies, allowance->hours.enforcement, allowance->enforcement);
    if (!allowance->spend.given) {
        allowance->spend = budget->spend;
        if (!limits_copy(budget->spend.limits, arena, &allowance->spend.limits))
            return false;
    }
    allowance->spend.enforcement = capped(policies, allowance->spend.enforcement, allowance->enforcement);
    close_outside_dates(policies, &allowance->spend);
    struct per_user *per_user = &allowance->per_user;
    if (!per_user->given) {
        *per_user = budget->per_user;
        if (!per_user_copy(per_user, arena))
            return false;
    }
    per_user->hours.enforcement = capped(policies, per_user->hours.enforcement, allowance->enforcement);
    if (inherits && !limits_copy(budget->hours.limits, arena, &allowance->hours.limits))
        return false;
    if (!rules_bound_grants(tenant))
        add_grants(policies, budget, &allowance->limits, &allowance->hours.limits);
    close_outside_dates(policies, &allowance->hours);
    close_outside_dates(policies, &per_user->hours);
    return allowance->has_guaranteed || limits_copy(budget->guaranteed, arena, &allowance->guaranteed);
}

/* If the policy fails, `err` says why, and the allowance is made without it. False when out of memory. */
static bool allow(const struct policies *policies, struct tenant *tenant, struct arena *arena,
                  struct allowance *allowance, bool *answered, struct error *err) {
    struct budget_record *written = tenant->budget, raised;
    if (rules_bound_grants(tenant)) {
        raised = *written;
        if (!limits_copy(written->spec.limits, arena, &raised.spec.limits) ||
            !limits_copy(written->spec.hours.limits, arena, &raised.spec.hours.limits))
            return false;
        add_grants(policies, &written->spec, &raised.spec.limits, &raised.spec.hours.limits);
        tenant->budget = &raised;
    }
    *answered = !tenant_exists(tenant) || tenant->branch.depth > TREE_MAX_DEPTH ||
                ask_limits(policies, policies->policy, tenant, VIEW_LINEAGE, arena, allowance, err);
    bool ok = (*answered || !error_is_shortage(err)) && complete(policies, tenant, allowance, arena);
    tenant->budget = written;
    return ok;
}

bool rules_without_grants(const struct policies *policies, struct tenant *tenant, struct arena *arena,
                          struct allowance *allowance) {
    struct budget_record *written = tenant->budget, plain = *written;
    plain.spec.grants = (struct grants){0};
    tenant->budget = &plain;
    *allowance = (struct allowance){0};
    bool answered, ok = allow(policies, tenant, arena, allowance, &answered, &(struct error){""});
    tenant->budget = written;
    return ok && answered;
}

/* Hours grow by the second, and a status that followed them would be written without end. */
static void note_use(struct policies *policies, struct tenant *tenant, struct scope scope, int64_t *noted) {
    for (size_t i = 0; i < scope.hours->limits.count; i++) {
        int64_t used = tenant_hours(policies->cluster, tenant, scope.hours->period, scope.hours_bounds[i].counter);
        if (used < noted[i])
            waiters_dismiss(cluster_tasks(policies->cluster), &tenant->on_budget);
        noted[i] = used;
        tenant_mark_status(policies->cluster, tenant);
    }
}

static void note_hours(struct policies *policies, struct tenant *tenant) {
    /* Anyone's hours may have been renewed, and a class may have become free. */
    if (tenant->branch.per_user.hours.limits.count || tenant->branch.spend.limits.count)
        waiters_dismiss(cluster_tasks(policies->cluster), &tenant->on_budget);
    note_use(policies, tenant, scope_of(&tenant->branch, NULL), tenant->hours_used);
    note_use(policies, tenant, spend_scope(&tenant->branch), tenant->spend_used);
}

/* Nothing is refused or held up for an error in queue.lua: the shipped rule stands in. */
static void note_queue_error(struct policies *policies, const struct tenant *tenant, const struct error *err) {
    policies->errors++;
    log_warn("queue.lua failed, so the shipped rule is used", "tenant", tenant->name, "error", err->text);
}

static bool ask_share(const struct policies *policies, struct policy *policy, const struct tenant *tenant,
                      enum view_parents parents, double *share, struct error *err) {
    if (!policy_has_queue(policy) || !tenant_exists(tenant) || tenant->branch.depth > TREE_MAX_DEPTH)
        return true;
    struct arena arena = {0};
    struct value view = view_tenant_with_hours(policies, tenant, parents, &arena), time = view_time(policies, &arena);
    bool ok = arena.failed ? error_no_memory(err) : policy_share(policy, &view, &time, share, err);
    arena_free(&arena);
    return ok;
}

static void note_share(struct policies *policies, struct tenant *tenant) {
    struct error err;
    tenant->branch.share = -1;
    if (!ask_share(policies, policies->policy, tenant, VIEW_LINEAGE, &tenant->branch.share, &err))
        note_queue_error(policies, tenant, &err);
    if (tenant->branch.parent)
        tenant->branch.parent->has_shares |= tenant->branch.share >= 0;
}

double rules_priority(struct policies *policies, const struct tenant *tenant, const char *name, int64_t of_pod,
                      const struct job *job, const struct tally *price) {
    double priority = (double)of_pod;
    if (!policy_has_queue(policies->policy))
        return priority;
    struct arena arena = {0};
    struct error err;
    struct value view = VALUE_TABLE(NULL, VALUE_TEXT("namespace", tenant->name), VALUE_TEXT("name", name),
                                    VALUE_INTEGER("priority", of_pod), VALUE_INTEGER("pods", job->pods),
                                    VALUE_INTEGER("since", job->since_ms / SECOND_MS),
                                    view_named("charge", view_tally(policies, price, (struct amounts){0}, &arena)));
    if (!arena.failed && !policy_priority(policies->policy, &view, &priority, &err))
        note_queue_error(policies, tenant, &err);
    arena_free(&arena);
    return priority;
}

static void note_grants(struct policies *policies, struct tenant *tenant) {
    if (!tenant->budget || !tenant->budget->spec.grants.count)
        return;
    int64_t next_s = grants_next_change(tenant->budget->spec.grants, policies->settings->time_zone,
                                        cluster_now(policies->cluster).unix_ms / SECOND_MS);
    policies->grants_change_ms = min64(policies->grants_change_ms, next_s == NEVER ? NEVER : next_s * SECOND_MS);
    tenant_mark_status(policies->cluster, tenant);
}

int64_t rules_follow_grants(struct policies *policies) {
    if (cluster_now(policies->cluster).unix_ms < policies->grants_change_ms)
        return policies->grants_change_ms;
    for (struct tenant *tenant = cluster_tenants(policies->cluster); tenant; tenant = tenant->hh.next)
        if (tenant->budget && tenant->budget->spec.grants.count)
            tenant_mark(policies->cluster, tenant, DUE_LIMITS);
    policies->grants_change_ms = NEVER;
    return NEVER;
}

static bool work_on_limits(struct policies *policies, struct tenant *tenant) {
    struct arena arena = {0};
    struct allowance allowance = {0};
    struct error err;
    bool answered, ok = allow(policies, tenant, &arena, &allowance, &answered, &err);
    policies->gives_guarantees |= allowance.has_guaranteed || allowance.preemptible;
    ok = ok && set_error(policies, tenant, &tenant->limits_error, answered ? NULL : err.text) &&
         set_limits(policies, tenant, &allowance, &arena);
    if (ok) {
        note_hours(policies, tenant);
        note_grants(policies, tenant);
        note_share(policies, tenant);
    }
    if (ok && tenant->due == DUE_LIMITS)
        tenant_set_due(policies->cluster, tenant, DUE_NOTHING);
    arena_free(&arena);
    return ok;
}

bool rules_work(struct policies *policies) {
    if (tenants_due(policies->cluster, DUE_PARENT))
        return work_on_parent(policies, tenants_due(policies->cluster, DUE_PARENT));
    return capacity_follow(policies->cluster) && tenants_due(policies->cluster, DUE_LIMITS) &&
           work_on_limits(policies, tenants_due(policies->cluster, DUE_LIMITS));
}

/* DUE_PARENT includes the limits. Releasing a hold can set it after the ledger has found the engine ready. */
bool rules_prepare(struct policies *policies, struct tenant *tenant) {
    if (!capacity_follow(policies->cluster))
        return false;
    for (struct tenant *first; (first = tenants_due(policies->cluster, DUE_LIMITS)) && first->urgent;)
        if (!work_on_limits(policies, first))
            return false;
    TREE_EACH_UP (at, &tenant->branch) {
        if (tenant_of(at)->due != DUE_NOTHING && !work_on_limits(policies, tenant_of(at)))
            return false;
        if (at->depth > TREE_MAX_DEPTH) /* Its requests are refused whatever is above it. */
            break;
    }
    return accounts_recount(policies->cluster);
}

bool rules_preview(struct policies *policies, const struct tenant *present, struct budget_record *budget,
                   struct arena *arena, struct preview *preview) {
    *preview = (struct preview){0};
    size_t size = sizeof *present + strlen(present->name) + 1;
    struct tenant *tenant = arena_alloc(arena, size);
    if (!tenant)
        return false;
    memcpy(tenant, present, size);
    tenant->budget = budget;
    struct allowance *allowance = &preview->allowance;
    char name[SUBDOMAIN_MAX + 1] = "";
    bool ok = ask_parent(policies->policy, tenant, name, NULL);
    choose_parent(policies, tenant, name);
    preview->parent = tenants_find(policies->cluster, name);
    tenant->branch.parent = preview->parent ? &preview->parent->branch : NULL;
    bool answered;
    ok = ok && allow(policies, tenant, arena, allowance, &answered, &(struct error){""}) && answered;
    preview->bounds = ok ? make_bounds(policies, allowance->limits, arena) : NULL;
    preview->hours_bounds = ok ? make_bounds(policies, allowance->hours.limits, arena) : NULL;
    preview->spend_bounds = ok ? make_spend_bounds(policies, allowance->spend.limits, arena) : NULL;
    preview->guarantees = ok ? make_bounds(policies, allowance->guaranteed, arena) : NULL;
    return ok && (preview->guarantees || !allowance->guaranteed.count) &&
           (preview->bounds || !allowance->limits.count) && (preview->hours_bounds || !allowance->hours.limits.count) &&
           (preview->spend_bounds || !allowance->spend.limits.count) && accounts_recount(policies->cluster);
}

static bool try_parent(struct policies *policies, struct policy *policy, struct tenant *tenant, struct error *err) {
    char name[SUBDOMAIN_MAX + 1] = "";
    if (tenant->parent_error || !tenant_exists(tenant))
        return true;
    bool ok = ask_parent(policy, tenant, name, err);
    tenant->trial_parent = ok ? tenants_find(policies->cluster, name) : NULL;
    return ok;
}

static bool try_limits(struct policies *policies, struct policy *policy, struct tenant *tenant, struct error *err) {
    struct arena arena = {0};
    struct allowance allowance;
    bool ok = tenant->limits_error || !tenant_exists(tenant) || tenant->branch.depth > TREE_MAX_DEPTH ||
              (ask_limits(policies, policy, tenant, VIEW_TRIAL_LINEAGE, &arena, &allowance, err) &&
               ask_share(policies, policy, tenant, VIEW_TRIAL_LINEAGE, &(double){0}, err));
    arena_free(&arena);
    return ok;
}

bool rules_try(struct policies *policies, struct policy *policy, bool *complete, struct error *err) {
    int64_t until_us = policy_spent_us(policy) + TRIAL_US;
    for (struct tenant *tenant = cluster_tenants(policies->cluster); tenant; tenant = tenant->hh.next)
        tenant->trial_parent = tenant_of(tenant->branch.parent);
    *complete = false;
    for (int pass = 0; pass < 2; pass++) {
        for (struct tenant *tenant = cluster_tenants(policies->cluster); tenant; tenant = tenant->hh.next) {
            if (policy_spent_us(policy) > until_us)
                return true;
            if (!(pass == 0 ? try_parent(policies, policy, tenant, err) : try_limits(policies, policy, tenant, err)))
                return error_wrap(err, "for tenant %s", tenant->name);
        }
    }
    *complete = true;
    return true;
}
