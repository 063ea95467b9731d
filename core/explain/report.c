#include "explain/report.h"

#include "cluster/classes.h"
#include "cluster/tenants.h"
#include "explain/private.h"
#include "model/key.h"

void explain_each_limit(struct explainer *explainer, void (*each)(void *context, const struct limit_use *use),
                        void *context) {
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next) {
        for (size_t i = 0; i < tenant->branch.bound_count; i++) {
            const struct bound *bound = &tenant->branch.bounds[i];
            each(context, &(struct limit_use){tenant->name, bound->key, bound->milli, bound_use(&tenant->branch, bound),
                                              tally_get(&tenant->branch.used, bound->counter, SHARE_WAITING)});
        }
    }
}

void explain_each_namespace_use(struct explainer *explainer,
                                void (*each)(void *context, const struct namespace_use *use), void *context) {
    struct classes classes = explainer->pricing->classes;
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next) {
        for (size_t i = 0; (tenant->namespace || tenant->budget) && i <= classes.count; i++) {
            const char *key = i < classes.count ? classes.items[i]->name : KEY_TOTAL_NAME;
            int64_t milli =
                tally_get(&tenant->branch.used, counters_find(&explainer->pricing->counters, key), SHARE_ALL);
            each(context,
                 &(struct namespace_use){tenant->name, key, milli, tenant->budget || tenant->branch.bound_count});
        }
    }
}

void explain_each_capacity(struct explainer *explainer, void (*each)(void *context, const struct capacity *capacity),
                           void *context) {
    for (size_t i = 0; i < explainer->pricing->classes.count; i++) {
        struct capacity capacity = class_capacity(class_record_of(explainer->pricing->classes.items[i]));
        if (explainer->pricing->classes.items[i]->resource)
            each(context, &capacity);
    }
}

static void each_over_period(struct explainer *explainer, bool money,
                             void (*each)(void *context, const struct hours_use *use), void *context) {
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next) {
        struct scope scope = money ? spend_scope(&tenant->branch) : scope_of(&tenant->branch, NULL);
        const struct hours *hours = scope.hours;
        struct span_of_days span = cluster_period(explainer->cluster, hours->period);
        for (size_t i = 0; i < hours->limits.count; i++) {
            const struct bound *bound = &scope.hours_bounds[i];
            each(context, &(struct hours_use){tenant->name, bound->key, hours->period, span.from * SECOND_MS,
                                              span.until * SECOND_MS, bound->milli,
                                              tenant_hours(explainer->cluster, tenant, hours->period, bound->counter),
                                              hours->enforcement});
        }
    }
}

void explain_each_hours(struct explainer *explainer, void (*each)(void *context, const struct hours_use *use),
                        void *context) {
    each_over_period(explainer, false, each, context);
}

void explain_each_spend(struct explainer *explainer, void (*each)(void *context, const struct hours_use *use),
                        void *context) {
    each_over_period(explainer, true, each, context);
}
