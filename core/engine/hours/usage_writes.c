/* The leader's writes of GPUUsages: it adds what was metered, and deletes those past their retention. */
#include "base/log.h"
#include "engine/calls.h"
#include "engine/hours/meters.h"

enum { MAX_STORES = 2, CALLS_BESIDE_A_DELETE = 4, METERS_PER_TURN = 1024, PAUSE_AFTER_FAILURE_MS = 10 * SECOND_MS };
#define MOST_STORED INT64_C(1000000000000000000)

/* Adds what the timeline has of one day to what is stored of it. */
static bool add_day(const struct engine *engine, const struct meter *meter, const struct usage_record *record,
                    int32_t day, struct usage *usage, struct arena *arena) {
    const char *zone = engine->settings->time_zone;
    struct tally sum = {0};
    bool ok = timeline_sum(&meter->line, day_start(zone, day), min64(usage->until, day_start(zone, day + 1)), SHARE_ALL,
                           &sum);
    for (size_t i = 0; ok && record && i < record->count; i++)
        if (record->days[i].day == day)
            ok = tally_add(&sum, record->days[i].counter, SHARE_ALL, record->days[i].milli);
    for (uint32_t i = 0; ok && i < sum.count; i++) {
        uint32_t counter = sum.items[i].counter;
        usage->entries = ARENA_GROW(arena, usage->entries, usage->count);
        ok = usage->entries != NULL;
        if (ok)
            usage->entries[usage->count++] =
                (struct usage_entry){day, counters_name(&engine->tariff.counters, counter),
                                     max64(0, min64(tally_get(&sum, counter, SHARE_ALL), MOST_STORED))};
    }
    tally_free(&sum);
    return ok;
}

/* A conflict means that the cache lags, and the watch will bring what was stored. */
static void on_stored(struct engine *engine, const struct call_request *request, const struct call_result *result) {
    engine->meters.stores--;
    if (result->object || result->status == 409 || !engine->io.api)
        return;
    log_warn("usage could not be stored", "name", request->name, "error", result->error);
    engine->meters.pause_until_ms = engine->now.ms + PAUSE_AFTER_FAILURE_MS;
}

/* One month at a time, the earliest first, so that the latest `meteredUntil` has nothing missing before it. */
static void store(struct engine *engine, struct meter *meter) {
    const char *zone = engine->settings->time_zone;
    int32_t first = day_at(zone, meter->first_use), month = period_first_day(PERIOD_MONTH, first);
    const struct usage_record *record = meter->records;
    while (record && record->month != month)
        record = record->next;
    int64_t now_s = engine->now.unix_ms / SECOND_MS, month_ends = day_start(zone, period_next(PERIOD_MONTH, first));
    if (record && record->flaw) { /* It may be mended until its month is over, and then must not hold up the next. */
        timeline_forget(&meter->line, now_s >= month_ends ? month_ends : 0);
        meters_mark(engine, meter->tenant);
        return;
    }
    struct arena arena = {0};
    struct usage usage = {meter->tenant->name, month, zone, meter_lineage(meter, &arena),
                          .until = min64(now_s, month_ends)};
    bool ok = !arena.failed;
    for (int32_t day = first, last = day_at(zone, usage.until - 1); ok && day <= last; day++)
        ok = add_day(engine, meter, record, day, &usage, &arena);
    struct buf body = {0};
    if (ok) {
        usage_put(&body, &usage, record ? record->rv : 0);
        engine->meters.stores +=
            calls_send(engine, &(struct call_request){record ? "PATCH" : "POST", KIND_USAGE,
                                                      .name = usage_name(month, usage.namespace).text,
                                                      .content_type = record ? MERGE_PATCH : NULL, .body = &body,
                                                      .done = on_stored});
    }
    arena_free(&arena);
}

/* Returns when (instant.ms) it next needs a look. */
static int64_t tend(struct engine *engine, struct meter *meter) {
    struct instant now = engine->now;
    const struct usage_record *oldest = meter->records;
    while (oldest && oldest->next)
        oldest = oldest->next;
    bool expired = oldest && oldest->month < engine->meters.first_month_kept;
    int64_t store_ms = meter->store_at == NEVER ? NEVER : now.ms + meter->store_at * SECOND_MS - now.unix_ms;
    int64_t due_ms = max64(meter->busy_until_ms, expired ? now.ms : store_ms);
    if (due_ms > now.ms || meter->due)
        return due_ms;
    meter->busy_until_ms = now.ms + RETRY_WRITE_MS;
    if (store_ms <= now.ms)
        store(engine, meter);
    else if (oldest && engine->call_count < CALLS_BESIDE_A_DELETE)
        calls_delete(engine, KIND_USAGE, NULL, usage_name(oldest->month, meter->tenant->name).text, oldest->record.uid,
                     oldest->rv);
    return meter->busy_until_ms;
}

/* A round looks at every meter once, over as many turns as it takes, and rounds are at least a second apart. */
int64_t engine_store_usage(struct engine *engine, struct instant now) {
    struct meters *meters = &engine->meters;
    engine->now = now;
    if (!engine_may_write(engine))
        return NEVER;
    int64_t start_ms =
        max64(meters->pause_until_ms, meters->left_in_round ? 0 : max64(meters->round_at_ms, meters->rest_until_ms));
    if (now.ms < start_ms)
        return start_ms;
    if (!meters->left_in_round) {
        meters->left_in_round = meters->count;
        meters->round_at_ms = NEVER;
        meters->rest_until_ms = now.ms + SECOND_MS;
    }
    for (int looked = 0; meters->left_in_round && meters->all; meters->left_in_round--) {
        if (meters->stores >= MAX_STORES || looked++ == METERS_PER_TURN)
            return meters->stores >= MAX_STORES ? NEVER : now.ms;
        struct meter *meter = meters->all;
        DL_DELETE(meters->all, meter);
        DL_APPEND(meters->all, meter);
        meters->round_at_ms = min64(meters->round_at_ms, tend(engine, meter));
    }
    meters->left_in_round = 0;
    return max64(meters->round_at_ms, meters->rest_until_ms);
}
