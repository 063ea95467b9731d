#include "engine/reports/report.h"

#include "engine/cache/classes.h"
#include "engine/cache/tenants.h"
#include "engine/policy/policies.h"
#include "model/key.h"

void engine_each_limit(struct engine *engine, void (*each)(void *context, const struct limit_use *use), void *context) {
    for (const struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        for (size_t i = 0; i < tenant->branch.bound_count; i++) {
            const struct bound *bound = &tenant->branch.bounds[i];
            each(context, &(struct limit_use){tenant->name, bound->key, bound->milli,
                                              tally_get(&tenant->branch.used, bound->counter, SHARE_ALL)});
        }
    }
}

void engine_each_namespace_use(struct engine *engine, void (*each)(void *context, const struct namespace_use *use),
                               void *context) {
    struct classes classes = engine->tariff.classes;
    for (const struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        for (size_t i = 0; (tenant->namespace || tenant->budget) && i <= classes.count; i++) {
            const char *key = i < classes.count ? classes.items[i]->name : KEY_TOTAL_NAME;
            int64_t milli = tally_get(&tenant->branch.used, counters_find(&engine->tariff.counters, key), SHARE_ALL);
            each(context,
                 &(struct namespace_use){tenant->name, key, milli, tenant->budget || tenant->branch.bound_count});
        }
    }
}

void engine_each_capacity(struct engine *engine, void (*each)(void *context, const struct capacity *capacity),
                          void *context) {
    for (size_t i = 0; i < engine->tariff.classes.count; i++) {
        struct capacity capacity = class_capacity(class_record_of(engine->tariff.classes.items[i]));
        if (engine->tariff.classes.items[i]->resource)
            each(context, &capacity);
    }
}

struct engine_stats engine_stats(const struct engine *engine) {
    struct engine_stats stats = {
        .policy_hash = policies_hash(engine),
        .policy_error = policies_error(engine),
        .policy_load_failures = engine->policy_load_failures,
        .policy_errors = engine->policy_errors,
        .binder_tasks = engine->binder_tasks,
        .revision = engine->revision,
        .settled = engine_settled(engine),
    };
    memcpy(stats.objects, engine->objects, sizeof stats.objects);
    return stats;
}
