#include "admission/delegation.h"

#include "admission/budget_effects.h"
#include "admission/private.h"
#include "base/quantity.h"
#include "budget/guarantees.h"
#include "cluster/capacity.h"
#include "explain/findings.h"

struct change {
    struct admission *admission;
    const struct review *review;
    struct tenant *top, *tenant; /* The second is in no tree if the budget is for a new group. */
    struct branch after;
    struct arena arena;
};

static bool is_manager(const struct review *review, const struct tenant *tenant) {
    if (!tenant->budget)
        return false;
    const cJSON *group;
    cJSON_ArrayForEach (group, json_list(review->user_info, "groups"))
        if (strings_have(tenant->budget->spec.manager_groups, cJSON_GetStringValue(group)))
            return true;
    return strings_have(tenant->budget->spec.manager_users, json_text(review->user_info, "username"));
}

/* In a cycle a tenant is above itself. */
static struct tenant *highest_managed(const struct review *review, struct branch *from) {
    struct tenant *top = NULL;
    TREE_EACH_UP (at, from) {
        if (at->in_cycle || at->depth > TREE_MAX_DEPTH)
            return NULL;
        if (is_manager(review, tenant_of(at)))
            top = tenant_of(at);
    }
    return top;
}

/* A name that nothing has, and that no other tenant has as its parent. */
static bool is_unused(const struct tenant *tenant) {
    return !tenant || (!tenant_exists(tenant) && !tenant->branch.children);
}

/* A namespace's name has no dot, so no namespace that is made later can fall under such a budget. */
static bool is_named_after(const char *name, const struct tenant *top) {
    return str_starts(name, top->name) && name[strlen(top->name)] == '.';
}

struct tenant *delegation_top(const struct admission *admission, const struct review *review) {
    struct tenant *tenant = tenants_find(admission->cluster, review->name);
    if (!is_unused(tenant))
        return tenant_exists(tenant) ? highest_managed(review, tenant->branch.parent) : NULL;
    struct tenant *parent = tenants_find(admission->cluster, str_or(json_text(review->object, "spec.parent"), ""));
    struct tenant *top = parent ? highest_managed(review, &parent->branch) : NULL;
    return top && is_named_after(review->name, top) ? top : NULL;
}

static bool keeps_map(struct change *change, const char *path) {
    return labels_equal(decode_labels(json_map(change->review->object, path), &change->arena),
                        decode_labels(json_map(change->review->old_object, path), &change->arena));
}

static bool keeps_list(const struct review *review, const char *path) {
    const cJSON *old = json_list(review->old_object, path), *new = json_list(review->object, path);
    return (!json_count(old) && !json_count(new)) || cJSON_Compare(old, new, true);
}

/* A policy may read any label or annotation. An owner that is gone has the budget deleted, and a finalizer has it
 * deleted later or never, all without a review. */
static bool check_metadata(struct change *change, struct error *err) {
    const struct review *review = change->review;
    if (!keeps_map(change, "metadata.labels") || !keeps_map(change, "metadata.annotations"))
        return error_set(err, review->object ? "a manager cannot set or change the labels or annotations of a GPUBudget"
                                             : "a manager cannot delete a GPUBudget that has labels or annotations");
    if (!keeps_list(review, "metadata.finalizers") ||
        (review->object && !keeps_list(review, "metadata.ownerReferences")))
        return error_set(err, review->object ? "a manager cannot set or change the finalizers or owners of a GPUBudget"
                                             : "a manager cannot delete a GPUBudget that has finalizers");
    return true;
}

static bool check_place(const struct change *change, struct error *err) {
    struct branch *parent = change->after.parent;
    if (parent && tree_is_within(parent, &change->tenant->branch))
        return error_set(err, "tenant %s would be below itself", change->tenant->name);
    if (parent && tenant_exists(tenant_of(parent)) && tree_is_within(parent, &change->top->branch) &&
        parent->depth < TREE_MAX_DEPTH)
        return true;
    return error_set(err, "tenant %s would no longer be below %s: %s", change->tenant->name, change->top->name,
                     change->review->object ? "set spec.parent to that tenant, or to one below it"
                                            : "only its GPUBudget puts it there, so empty that instead of deleting it");
}

/* The nearest budget decides these two, so one below could undo what was decided for all. */
static bool check_inherited(struct change *change, struct error *err) {
    struct branch *top = &change->top->branch, *before = change->tenant->branch.parent ? &change->tenant->branch : top;
    enum when_full when_full = when_full_of(&change->after);
    if (when_full_of(top) && when_full != when_full_of(top) && when_full != when_full_of(before))
        return error_set(err, "whenFull is %s for all of tenant %s, and a manager cannot change that",
                         when_full_name(when_full_of(top)), top->name);
    enum choice preemptible = preemptible_of(&change->after);
    if (preemptible_of(top) && preemptible != preemptible_of(top) && preemptible != preemptible_of(before))
        return error_set(err, "preemptible is %s for all of tenant %s, and a manager cannot change that",
                         preemptible_of(top) == CHOICE_YES ? "true" : "false", top->name);
    return true;
}

/* A sum that is too large already may stay or fall. */
static bool check_sum(const struct change *change, uint32_t counter, struct error *err) {
    const struct branch *top = &change->top->branch;
    int64_t sum =
        findings_guaranteed_after(change->admission->explainer, &change->tenant->branch, &change->after, top, counter);
    if (sum <= tally_get(&top->below, counter, SHARE_ALL))
        return true;
    const char *key = counters_name(&change->admission->pricing->counters, counter);
    if (change->top->budget && limits_have_key(change->top->budget->spec.of_guaranteed.percent, key))
        return error_set(err,
                         "the guarantee of %s of tenant %s is a percentage, which shrinks with the nodes, so a manager "
                         "cannot promise any of it",
                         key, top->name);
    return sum <= own_guarantee(top, counter) ||
           error_set(err, "the guarantees of %s under tenant %s would add up to %s, but it is guaranteed %s", key,
                     top->name, quantity_format(sum).text, quantity_format(own_guarantee(top, counter)).text);
}

static bool check_guarantees(const struct change *change, struct error *err) {
    const cJSON *item;
    cJSON_ArrayForEach (item, json_map(change->review->object, "spec.guaranteed"))
        if (cJSON_IsString(item) && str_ends(item->valuestring, "%") &&
            !cJSON_Compare(
                item,
                cJSON_GetObjectItemCaseSensitive(json_map(change->review->old_object, "spec.guaranteed"), item->string),
                true))
            return error_set(err,
                             "spec.guaranteed: a manager must give a number, since a percentage grows with the nodes");
    bool ok = true;
    for (size_t i = 0; ok && i < change->after.guarantee_count; i++)
        ok = check_sum(change, change->after.guarantees[i].counter, err);
    for (uint32_t i = 0; ok && i < change->after.below.count; i++)
        ok = check_sum(change, change->after.below.items[i].counter, err);
    return ok;
}

/* The policy is asked as if the tenant had no children, for which bursar would remember its parent only for a time. */
static bool ask_policy(struct change *change, struct budget_record *budget, struct preview *preview,
                       struct error *err) {
    struct tenant *alone = budget_effects_new_tenant(change->tenant->name, &change->arena);
    if (!alone)
        return error_no_memory(err);
    alone->namespace = change->tenant->namespace;
    alone->releases = change->tenant->releases;
    return rules_preview(change->admission->policies, alone, budget, &change->arena, preview) ||
           error_set(err, "the policy would fail for tenant %s", alone->name);
}

static bool foresee(struct change *change, struct budget_record *budget, struct error *err) {
    struct preview preview = {0};
    if (!ask_policy(change, budget, &preview, err))
        return false;
    change->after = budget_effects_branch(change->tenant, &preview);
    change->after.enforcement = preview.allowance.enforcement;
    return !preview.parent || rules_prepare(change->admission->policies, preview.parent) || error_no_memory(err);
}

/* What a tenant would have with an empty budget is the platform team's, but takes its enforcement from the budget. */
static bool check_enforcement(struct change *change, struct budget_record budget, struct error *err) {
    enum enforcement before = change->tenant->branch.enforcement, after = change->after.enforcement;
    if (after >= (before ? before : ENFORCE_DENY))
        return true;
    struct preview empty = {0};
    budget.spec = (struct budget){.parent = budget.spec.parent, .enforcement = ENFORCE_DENY};
    if (!ask_policy(change, &budget, &empty, err))
        return false;
    const struct allowance *caps = &empty.allowance;
    return after >= caps->enforcement ||
           !(caps->limits.count || caps->hours.limits.count || caps->spend.limits.count || caps->max_runtime_s ||
             caps->per_user.limits.count || caps->per_user.hours.limits.count) ||
           error_set(err, "the policy or a HelmRelease limits tenant %s, so a manager cannot lower its enforcement",
                     change->tenant->name);
}

static bool check(struct change *change, struct error *err) {
    const cJSON *object = change->review->object;
    struct tenant *tenant = change->tenant;
    struct budget_record budget = {
        .record = {.labels = decode_labels(json_map(object, "metadata.labels"), &change->arena),
                   .annotations = decode_labels(json_map(object, "metadata.annotations"), &change->arena)}};
    if (!tenant || !budget_decode(object, &change->arena, &budget.spec) ||
        !rules_prepare(change->admission->policies, tenant))
        return error_no_memory(err);
    if (budget.spec.flaw)
        return error_set(err, "%s", budget.spec.flaw);
    if (!check_metadata(change, err))
        return false;
    capacity_resolve(change->admission->cluster, &budget.spec);
    if (!object && !tenant->namespace && !tenant->releases)
        return !tenant->branch.children ||
               error_set(err, "tenant %s still has tenants below it: give them another parent first", tenant->name);
    return foresee(change, object ? &budget : NULL, err) && check_place(change, err) && check_inherited(change, err) &&
           check_enforcement(change, budget, err) && check_guarantees(change, err);
}

bool delegation_allows(struct admission *admission, const struct review *review, struct tenant *top,
                       struct error *err) {
    if (!top)
        return error_set(err, "tenant %s is not below a GPUBudget that has you in spec.managers%s", review->name,
                         review->old_object
                             ? ""
                             : ". A new budget must be for a namespace that is below yours already, or for a "
                               "group with a spec.parent and a name of the form YOURS.NAME");
    struct change change = {admission, review, top, .tenant = tenants_find(admission->cluster, review->name)};
    if (is_unused(change.tenant))
        change.tenant = budget_effects_new_tenant(review->name, &change.arena);
    bool allowed = check(&change, err);
    if (change.arena.failed)
        allowed = error_no_memory(err);
    arena_free(&change.arena);
    return allowed;
}
