#include "admission/budget_effects.h"

#include "admission/preemptible_effects.h"
#include "admission/private.h"
#include "base/quantity.h"
#include "explain/findings.h"
#include "metering/metering.h"
#include "policy/rules.h"

static const char *consequence(enum enforcement enforcement, bool waits) {
    static const char *const texts[] = {
        [ENFORCE_AUDIT] = "requests for more will be admitted and logged",
        [ENFORCE_WARN] = "requests for more will be admitted with a warning",
        [ENFORCE_DENY] = "nothing is evicted, but requests for more will be refused",
    };
    return waits && enforcement == ENFORCE_DENY ? "nothing is evicted, but new pods will wait" : texts[enforcement];
}

/* Outside its dates, every limit is 0. */
static bool is_closed(const struct admission *admission, const struct hours *hours) {
    return hours->limits.count && !period_has_day(hours->period, cluster_period(admission->cluster, PERIOD_DAY).first);
}

static void warn_of_dates(const struct admission *admission, const struct tenant *tenant,
                          const struct allowance *allowance, bool waits, struct verdict *verdict) {
    const struct {
        const char *field;
        const struct hours *hours;
    } budgets[] = {{"the budget of hours", &allowance->hours},
                   {"spend", &allowance->spend},
                   {"perUser.hours", &allowance->per_user.hours}};
    for (size_t i = 0; i < ARRAY_LEN(budgets); i++) {
        const struct hours *hours = budgets[i].hours;
        if (!is_closed(admission, hours))
            continue;
        struct error text;
        error_set(&text, "%s of tenant %s runs from %s to %s, so today it allows none: %s", budgets[i].field,
                  tenant->name, day_format(period_first_day(hours->period, 0)).text,
                  day_format(period_next(hours->period, 0) - 1).text, consequence(hours->enforcement, waits));
        verdict_inform(verdict, text.text);
    }
}

static void warn_of_own(const struct admission *admission, const struct tenant *tenant, const struct preview *preview,
                        bool waits, struct verdict *verdict) {
    const struct hours *hours = &preview->allowance.hours;
    struct error text;
    for (size_t i = 0; i < preview->allowance.limits.count; i++) {
        const struct bound *bound = &preview->bounds[i];
        int64_t used = bound_use(&tenant->branch, bound);
        if (used <= bound->milli)
            continue;
        error_set(&text, "budget %s of tenant %s will be %s, and %s is in use: %s", bound->key, tenant->name,
                  quantity_format(bound->milli).text, quantity_format(used).text,
                  consequence(preview->allowance.enforcement, waits));
        verdict_inform(verdict, text.text);
    }
    for (size_t i = 0; !is_closed(admission, hours) && i < hours->limits.count; i++) {
        const struct bound *bound = &preview->hours_bounds[i];
        int64_t used = tenant_hours(admission->cluster, tenant, hours->period, bound->counter);
        if (!hours_are_spent(used, bound->milli))
            continue;
        error_set(&text, "budget %s of tenant %s will be %s hours %s %s, and %s are spent: %s", bound->key,
                  tenant->name, quantity_format(bound->milli).text, period_has_dates(hours->period) ? "for its" : "per",
                  period_has_dates(hours->period) ? "dates" : period_name(hours->period), quantity_format(used).text,
                  hours->evicts && hours->enforcement == ENFORCE_DENY
                      ? "its pods that use them will be evicted within ten minutes"
                      : consequence(hours->enforcement, waits));
        verdict_inform(verdict, text.text);
    }
    const struct hours *spend = &preview->allowance.spend;
    for (size_t i = 0; !is_closed(admission, spend) && i < spend->limits.count; i++) {
        const struct bound *bound = &preview->spend_bounds[i];
        int64_t used = tenant_hours(admission->cluster, tenant, spend->period, bound->counter);
        if (!hours_are_spent(used, bound->milli))
            continue;
        error_set(&text, "spend %s of tenant %s will be %s, and %s is spent: %s", bound->key, tenant->name,
                  quantity_format(bound->milli).text, money_format_cents(used / 10).text,
                  consequence(spend->enforcement, waits));
        verdict_inform(verdict, text.text);
    }
}

/* `field` is "limits" or "hours". */
static void warn_of_idle_keys(size_t index, const char *field, struct limits extra, struct limits without,
                              struct limits with, struct verdict *verdict) {
    for (size_t i = 0; i < extra.count; i++) {
        const char *key = extra.items[i].key;
        int64_t added = grant_amount(with, key) - grant_amount(without, key);
        struct error text;
        if (!limits_have_key(with, key))
            error_set(&text,
                      "spec.grants[%zu].%s adds nothing to %s: this tenant has no such limit of its own to raise",
                      index, field, key);
        else if (added < extra.items[i].milli)
            error_set(&text,
                      "spec.grants[%zu].%s adds only %s to %s: the policy or a HelmRelease holds that at %s, and below "
                      "a manager no grant passes them",
                      index, field, quantity_format(max64(0, added)).text, key,
                      quantity_format(grant_amount(with, key)).text);
        else
            continue;
        verdict_inform(verdict, text.text);
        return;
    }
}

/* Each is tried alone, as if it had started. */
static void warn_of_grants(struct admission *admission, const struct tenant *tenant, struct budget_record record,
                           struct arena *arena, struct verdict *verdict) {
    struct grants grants = record.spec.grants;
    struct preview without, with;
    record.spec.grants = (struct grants){0};
    record.spec.hours.period = PERIOD_MONTH; /* Outside its dates a limit is 0, with or without a grant. */
    if (!grants.count || !rules_preview(admission->policies, tenant, &record, arena, &without))
        return;
    for (size_t i = 0; i < grants.count; i++) {
        struct grant grant = grants.items[i];
        grant.from = (struct grant_time){0};
        record.spec.grants = (struct grants){&grant, 1};
        if (grant_phase(&grant, admission->settings->time_zone, cluster_now(admission->cluster).unix_ms / SECOND_MS) ==
            GRANT_LAPSED) {
            struct error text;
            error_set(&text, "spec.grants[%zu] has lapsed, and can be removed: it ran until %s", i, grant.until.text);
            verdict_inform(verdict, text.text);
        } else if (rules_preview(admission->policies, tenant, &record, arena, &with)) {
            warn_of_idle_keys(i, "limits", grant.limits, without.allowance.limits, with.allowance.limits, verdict);
            warn_of_idle_keys(i, "hours", grant.hours, without.allowance.hours.limits, with.allowance.hours.limits,
                              verdict);
        }
    }
}

static void warn_of_ancestors(struct tenant *tenant, struct tenant *parent, bool waits, struct verdict *verdict) {
    TREE_EACH_UP (at, &parent->branch) {
        if (tree_is_within(&tenant->branch, at))
            return;
        for (const struct bound *bound = at->bounds; bound != at->bounds + at->bound_count; bound++) {
            int64_t brought = bound_use(&tenant->branch, bound), used = quantity_add(bound_use(at, bound), brought);
            if (!brought || used <= bound->milli)
                continue;
            struct error text;
            error_set(&text, "budget %s of tenant %s is %s, and %s will be in use with the %s of tenant %s: %s",
                      bound->key, at->name, quantity_format(bound->milli).text, quantity_format(used).text,
                      quantity_format(brought).text, tenant->name, consequence(at->enforcement, waits));
            verdict_inform(verdict, text.text);
        }
    }
}

/* `kubectl apply` of several budgets sends the next one before the engine's step has placed the last. */
static bool knows_use(struct admission *admission) {
    enum { MOST_PLACED = 8 };
    if (!cluster_all_live(admission->cluster) || !meters_are_sighted(admission->meters))
        return false;
    for (int placed = 0; tenants_due(admission->cluster, DUE_PARENT) && placed < MOST_PLACED; placed++)
        rules_work(admission->policies);
    return !tenants_due(admission->cluster, DUE_PARENT);
}

struct tenant *budget_effects_new_tenant(const char *name, struct arena *arena) {
    struct tenant *tenant = arena_array(arena, 1, sizeof *tenant + strlen(name) + 1);
    if (tenant)
        tree_init(&tenant->branch, memcpy(tenant->name, name, strlen(name) + 1));
    return tenant;
}

struct branch budget_effects_branch(const struct tenant *tenant, const struct preview *preview) {
    struct branch after = tenant->branch;
    after.parent = preview->parent ? &preview->parent->branch : NULL;
    after.in_cycle = false;
    after.bounds = preview->bounds;
    after.bound_count = preview->allowance.limits.count;
    after.guarantees = preview->guarantees;
    after.guarantee_count = preview->allowance.guaranteed.count;
    after.preemptible = preview->allowance.preemptible;
    after.when_full = preview->allowance.when_full;
    return after;
}

static void warn_of_lending(struct admission *admission, struct tenant *tenant, struct branch *after,
                            struct verdict *verdict, struct finder *finder) {
    findings_of_new_guarantees(admission->explainer, &tenant->branch, after, &(struct finding){.name = tenant->name},
                               finder);
    preemptible_effects_warn(admission->cluster, &tenant->branch, after, verdict);
}

void budget_effects_warn(struct admission *admission, struct review *review, const struct budget *budget,
                         struct finder *finder) {
    if (!knows_use(admission))
        return;
    struct arena arena = {0};
    struct tenant *known = tenants_find(admission->cluster, review->name);
    struct tenant *tenant = known ? known : budget_effects_new_tenant(review->name, &arena);
    struct budget_record record = {
        .record = {.labels = decode_labels(json_map(review->object, "metadata.labels"), &arena),
                   .annotations = decode_labels(json_map(review->object, "metadata.annotations"), &arena)},
        .spec = *budget};
    struct preview preview;
    if (tenant && !arena.failed && (!known || rules_prepare(admission->policies, known)) &&
        rules_preview(admission->policies, tenant, &record, &arena, &preview) &&
        (!preview.parent || rules_prepare(admission->policies, preview.parent))) {
        struct branch after = budget_effects_branch(tenant, &preview);
        bool waits = when_full_of(&after) == WHEN_FULL_WAIT;
        warn_of_dates(admission, tenant, &preview.allowance, waits, &review->verdict);
        if (tenant->accounts || tenant->meter || tenant->branch.children)
            warn_of_own(admission, tenant, &preview, waits, &review->verdict);
        if (preview.parent)
            warn_of_ancestors(tenant, preview.parent, waits, &review->verdict);
        warn_of_lending(admission, tenant, &after, &review->verdict, finder);
        warn_of_grants(admission, tenant, record, &arena, &review->verdict);
    }
    arena_free(&arena);
}
