#include "explain/explain.h"

#include "budget/room.h"
#include "cluster/nodes.h"
#include "cluster/waiting.h"
#include "codec/pod.h"
#include "explain/figures.h"
#include "explain/private.h"
#include "metering/metering.h"
#include "policy/policies.h"
#include "policy/views.h"

struct explainer *explainer_new(struct cluster *cluster, struct policies *policies, struct meters *meters,
                                struct pools *pools) {
    struct explainer *explainer = calloc(1, sizeof *explainer);
    if (explainer)
        *explainer =
            (struct explainer){cluster_settings(cluster), cluster_pricing(cluster), cluster, policies, meters, pools};
    return explainer;
}

struct asked asked_about(const struct explainer *explainer, enum kind kind, const char *namespace, const char *name,
                         const cJSON *object, const struct facts *facts) {
    return (struct asked){kind, namespace, name, tenants_find(explainer->cluster, namespace), facts, .object = object};
}

bool asked_is_preemptible(const struct explainer *explainer, const struct asked *asked, bool waits_with_pod) {
    if (asked->kind == KIND_POD)
        return asked->tenant && asked->facts && pod_is_preemptible(explainer->cluster, asked->tenant, asked->facts);
    return asked->kind == KIND_RESOURCE_CLAIM && waits_with_pod && tenant_waits(explainer->cluster, asked->tenant) &&
           pod_is_preemptible(explainer->cluster, asked->tenant,
                              &(struct facts){.preemptible = decode_preemptible(asked->object)});
}

bool explain_knows_use(struct explainer *explainer, struct tenant *tenant) {
    return tenant && tenant->namespace && cluster_all_live(explainer->cluster) &&
           !tenants_due(explainer->cluster, DUE_PARENT) && meters_are_sighted(explainer->meters) &&
           rules_prepare(explainer->policies, tenant);
}

const char *explain_renews(const struct explainer *explainer, enum period period, struct day_text *room) {
    struct span_of_days span = cluster_period(explainer->cluster, period);
    bool is_to_come = cluster_period(explainer->cluster, PERIOD_DAY).first < span.first;
    *room = day_format(is_to_come ? span.first : span.next);
    return is_to_come || !period_has_dates(period) ? room->text : NULL;
}

void explain(struct explainer *explainer, const struct asked *asked, const char *reason, struct value details,
             struct buf *text) {
    struct value items[32] = {
        VALUE_TEXT("kind", kind_info[asked->kind].name),
        VALUE_TEXT("namespace", asked->namespace),
        VALUE_TEXT("name", asked->name),
    };
    size_t count = 3;
    for (size_t i = 0; i < details.table.count && count < ARRAY_LEN(items); i++)
        if (details.table.items[i].key)
            items[count++] = details.table.items[i];
    policies_message(explainer->policies, reason, VALUE_ITEMS(NULL, items, count), text);
}

/* Of the scope's limits, or of its hours or money. */
static void tell_left(struct explainer *explainer, const struct asked *asked, struct tenant *tenant, const char *user,
                      struct scope scope, bool of_hours, struct verdict *verdict) {
    const struct bound *bounds = of_hours ? scope.hours_bounds : scope.bounds;
    size_t count = of_hours ? scope.hours->limits.count : scope.bound_count;
    if (!count)
        return;
    enum period period = scope.hours->period;
    struct arena arena = {0};
    struct value budgets = VALUE_ITEMS("budgets", NULL, 0);
    for (const struct bound *bound = bounds; bound != bounds + count; bound++) {
        int64_t used = of_hours ? person_hours(explainer->cluster, tenant, user, period, bound->counter)
                                : tally_get(scope.used, bound->counter, SHARE_ALL);
        const char *reason;
        int64_t unused = max64(0, bound->milli - used);
        int64_t left = of_hours || user
                           ? unused
                           : room_left(cluster_budgets(explainer->cluster), &asked->tenant->branch, &tenant->branch,
                                       bound, asked_is_preemptible(explainer, asked, false), &reason);
        view_append(&budgets,
                    view_keep(VALUE_TABLE(NULL, VALUE_TEXT("key", bound->key), VALUE_AMOUNT("limit", bound->milli),
                                          VALUE_AMOUNT("used", used), VALUE_AMOUNT("left", left),
                                          VALUE_AMOUNT("for_others", unused - left)),
                              &arena),
                    &arena);
    }
    struct buf text = {0};
    if (of_hours)
        EXPLAIN(explainer, asked, bound_is_money(bounds) ? "money_left" : "hours_left", &text,
                VALUE_CURRENCY(explainer, bounds), VALUE_TEXT("tenant", tenant->name), VALUE_TEXT("user", user),
                budgets, VALUE_TEXT("period", period_name(period)), VALUE_RENEWS(explainer, period));
    else
        EXPLAIN(explainer, asked, "budget_left", &text, VALUE_TEXT("tenant", tenant->name), VALUE_TEXT("user", user),
                budgets);
    verdict_inform(verdict, buf_text(&text));
    buf_free(&text);
    arena_free(&arena);
}

void explain_dry_run(struct explainer *explainer, const struct asked *asked, const struct tally *price,
                     struct verdict *verdict) {
    if (!asked->dry_run || !asked->tenant || figures_tell(explainer, asked, price, verdict))
        return;
    TREE_EACH_UP (at, &asked->tenant->branch) {
        tell_left(explainer, asked, tenant_of(at), NULL, scope_of(at, NULL), false, verdict);
        tell_left(explainer, asked, tenant_of(at), NULL, scope_of(at, NULL), true, verdict);
        tell_left(explainer, asked, tenant_of(at), NULL, spend_scope(at), true, verdict);
        for (int of_hours = 0; asked->facts && asked->facts->user && of_hours < 2; of_hours++)
            tell_left(explainer, asked, tenant_of(at), asked->facts->user, scope_of(at, asked->facts->user), of_hours,
                      verdict);
    }
}

void explain_units(struct explainer *explainer, const struct asked *asked, const char *reason,
                   const struct class *class, int64_t count, int64_t most, struct buf *text) {
    EXPLAIN(explainer, asked, reason, text, VALUE_TEXT("class", class->name), VALUE_TEXT("resource", class->resource),
            VALUE_INTEGER("count", count), VALUE_INTEGER("most", most));
}
