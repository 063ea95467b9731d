/* The reviews of a GPUBudget, a GPUClass and the policy's ConfigMap. */
#include "admission/budget_effects.h"
#include "admission/price_changes.h"
#include "admission/private.h"
#include "cluster/capacity.h"
#include "codec/class.h"
#include "explain/findings.h"
#include "policy/policies.h"
#include "policy/rules.h"

struct warner {
    struct finder finder;
    struct verdict *verdict;
};

static void warn(struct finder *finder, const struct finding *finding) {
    verdict_object(CONTAINER_OF(finder, struct warner, finder)->verdict, ENFORCE_WARN, finding_name(finding->reason),
                   finding->text);
}

static const char *parent_in_spec(const struct admission *admission, const char *name) {
    const struct tenant *tenant = tenants_find(admission->cluster, name);
    return tenant && tenant->budget ? tenant->budget->spec.parent : NULL;
}

static bool check_cycle(const struct admission *admission, const char *name, const char *parent, struct buf *text) {
    buf_printf(text, "spec.parent would make a cycle: %s", name);
    for (int depth = 0; parent && depth < TREE_MAX_DEPTH; depth++, parent = parent_in_spec(admission, parent)) {
        buf_printf(text, " -> %s", parent);
        if (str_eq(parent, name))
            return false;
    }
    return true;
}

/* A tenant that goes no deeper passes, so that a tree which is too deep already can be mended. */
static bool fits_in_depth(const struct admission *admission, const char *name, const char *parent) {
    struct tenant *tenant = tenants_find(admission->cluster, name),
                  *above = parent ? tenants_find(admission->cluster, parent) : NULL;
    size_t depth = (above ? above->branch.depth : 1) + 1, below = 0;
    if (!parent || (tenant && depth <= tenant->branch.depth))
        return true;
    if (tenant)
        TREE_EACH_DOWN (at, &tenant->branch)
            if (at->depth > tenant->branch.depth + below)
                below = at->depth - tenant->branch.depth;
    return depth + below <= TREE_MAX_DEPTH;
}

/* Where only one of its times has an offset, it takes the time zone to tell. NULL if all are in order. */
static const char *reversed_grant(const struct admission *admission, struct grants grants, struct arena *arena) {
    const char *zone = admission->settings->time_zone;
    for (size_t i = 0; i < grants.count; i++)
        if (grant_time_in(zone, grants.items[i].until) <= grant_time_in(zone, grants.items[i].from))
            return arena_printf(arena, "spec.grants[%zu].until: want a time after from", i);
    return NULL;
}

bool review_budget(struct admission *admission, struct review *review) {
    struct verdict *verdict = &review->verdict;
    struct budget budget;
    struct buf cycle = {0};
    const char *flaw;
    if (!budget_decode(review->object, &verdict->arena, &budget)) {
        review_busy(admission, review, "out of memory");
    } else if ((flaw = budget.flaw ? budget.flaw : reversed_grant(admission, budget.grants, &verdict->arena))) {
        verdict_deny(verdict, OUTCOME_REFUSED, finding_name(FINDING_MALFORMED), flaw);
    } else if (!check_cycle(admission, review->name, budget.parent, &cycle)) {
        verdict_deny(verdict, OUTCOME_REFUSED, finding_name(FINDING_CYCLE), buf_text(&cycle));
    } else if (!fits_in_depth(admission, review->name, budget.parent)) {
        verdict_deny(verdict, OUTCOME_REFUSED, finding_name(FINDING_MALFORMED),
                     "spec.parent would make the tenant tree more than 64 levels deep");
    } else {
        struct warner warner = {{warn, .suggestions = 1}, verdict};
        capacity_resolve(admission->cluster, &budget);
        budget_effects_warn(admission, review, &budget, &warner.finder);
        struct finding about = {.name = review->name};
        findings_of_parent(admission->explainer, budget.parent, &about, &warner.finder);
        findings_of_limits(admission->explainer, budget.limits, &budget.hours, &budget.per_user, &about,
                           &warner.finder);
        findings_of_spend(admission->explainer, budget.spend.limits, &about, &warner.finder);
        findings_of_keys(admission->explainer, budget.guaranteed, true, &about, &warner.finder);
    }
    buf_free(&cycle);
    return false;
}

/* Resolves conflicts among copies of the classes as they would be, and warns of each that would be new. */
static void warn_of_conflicts(struct admission *admission, struct class *changed, struct warner *warner) {
    struct arena *arena = &warner->verdict->arena;
    struct classes present = admission->pricing->classes,
                   next = {ARENA_NEW(arena, struct class *, present.count + 1), 0};
    struct class *copies = ARENA_NEW(arena, struct class, present.count);
    if (arena->failed)
        return;
    changed->created_ms = NEVER;
    next.items[next.count++] = changed;
    for (size_t i = 0; i < present.count; i++) {
        copies[i] = *present.items[i];
        if (str_eq(copies[i].name, changed->name))
            changed->created_ms = copies[i].created_ms;
        else
            next.items[next.count++] = &copies[i];
    }
    classes_resolve(next);
    findings_of_class(admission->explainer, changed, &(struct finding){0}, &warner->finder);
    for (size_t i = 0; i < present.count; i++)
        if (copies[i].conflict == changed && !present.items[i]->conflict)
            findings_of_class(admission->explainer, &copies[i], &(struct finding){0}, &warner->finder);
}

bool review_class(struct admission *admission, struct review *review) {
    struct warner warner = {{warn, .suggestions = 1}, &review->verdict};
    struct class class;
    const char *flaw = NULL;
    if (!class_decode(review->object, &review->verdict.arena, &class, &flaw))
        return false;
    flaw = str_or(flaw, class.prices.flaw);
    if (flaw)
        verdict_deny(&review->verdict, OUTCOME_REFUSED, finding_name(FINDING_MALFORMED), flaw);
    else if (price_changes_check(admission, review, &class))
        warn_of_conflicts(admission, &class, &warner);
    return false;
}

static bool same_files(const struct review *review, struct labels files, struct arena *arena) {
    struct labels old;
    return review->old_object && policies_read_files(review->old_object, arena, &old, NULL) && labels_equal(old, files);
}

bool review_policy(struct admission *admission, struct review *review) {
    struct verdict *verdict = &review->verdict;
    if (!str_eq(review->namespace, admission->settings->namespace) ||
        !str_eq(review->name, admission->settings->policy_configmap))
        return false;
    struct labels files;
    struct error err;
    bool read = policies_read_files(review->object, &verdict->arena, &files, &err), complete = false;
    if (read && same_files(review, files, &verdict->arena))
        return false;
    struct policy *policy = read ? policies_load(admission->policies, files, &err) : NULL;
    if (!policy || !rules_try(admission->policies, policy, &complete, &err)) {
        error_wrap(&err, policy ? "the policy would fail" : "the policy does not load");
        verdict_deny(verdict, OUTCOME_REFUSED, finding_name(FINDING_POLICY_ERROR), err.text);
    } else if (!complete) {
        verdict_inform(verdict, "budgets.lua is too slow to be tried on every tenant here");
    }
    policy_free(policy);
    return false;
}
