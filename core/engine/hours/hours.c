#include "engine/hours/hours.h"

#include "engine/hours/meters.h"

static bool each_running(struct engine *engine, const struct meter *meter, struct usage_row *row,
                         void (*each)(void *context, const struct usage_row *row), void *context) {
    const char *zone = engine->settings->time_zone;
    int64_t now_s = engine->now.unix_ms / SECOND_MS;
    struct tally sum = {0};
    bool ok = true;
    row->day = day_at(zone, meter->first_use);
    for (int64_t from = meter->first_use, until; ok && from < now_s; from = until, row->day++) {
        until = min64(now_s, day_start(zone, row->day + 1));
        sum.count = 0;
        ok = timeline_sum(&meter->line, from, until, SHARE_ALL, &sum);
        for (uint32_t i = 0; ok && i < sum.count; i++) {
            row->key = counters_name(&engine->tariff.counters, sum.items[i].counter);
            row->milli_seconds = tally_get(&sum, sum.items[i].counter, SHARE_ALL);
            each(context, row);
        }
    }
    tally_free(&sum);
    return ok;
}

bool engine_each_usage(struct engine *engine, void (*each)(void *context, const struct usage_row *row), void *context) {
    bool ok = true;
    for (const struct meter *meter = engine->meters.all; ok && meter; meter = meter->next) {
        struct arena arena = {0};
        struct usage_row row = {meter->tenant->name, .parents = meter_lineage(meter, &arena)};
        ok = !arena.failed;
        for (const struct usage_record *record = meter->records; ok && record; record = record->next) {
            for (const struct day_use *use = record->days; use && use != record->days + record->count; use++) {
                row.day = use->day;
                row.key = counters_name(&engine->tariff.counters, use->counter);
                row.milli_seconds = use->milli;
                each(context, &row);
            }
        }
        ok = ok && (meter->first_use == NEVER || each_running(engine, meter, &row, each, context));
        arena_free(&arena);
    }
    return ok;
}

void engine_each_hours(struct engine *engine, void (*each)(void *context, const struct hours_use *use), void *context) {
    for (const struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        const struct hours *hours = &tenant->hours;
        struct span_of_days span = engine->meters.periods[hours->period];
        for (size_t i = 0; i < hours->limits.count; i++) {
            const struct bound *bound = &tenant->hours_bounds[i];
            each(context, &(struct hours_use){tenant->name, bound->key, hours->period, span.from * SECOND_MS,
                                              span.until * SECOND_MS, bound->milli,
                                              meters_used(engine, tenant, hours->period, bound->counter) / HOUR_S,
                                              hours->enforcement});
        }
    }
}

int64_t engine_usage_lag_s(const struct engine *engine) {
    int64_t first = NEVER;
    for (const struct meter *meter = engine->meters.all; meter; meter = meter->next)
        first = min64(first, meter->first_use);
    return first == NEVER ? 0 : max64(0, engine->now.unix_ms / SECOND_MS - first);
}
