/* The writes of GPUUsages: adding what was metered, writing again what was deleted, and deleting what has expired. */
#include "base/log.h"
#include "cluster/client.h"
#include "metering/metering.h"
#include "metering/private.h"

enum { MAX_STORES = 2, MAX_STORES_AT_SHUTDOWN = 16, CALLS_BESIDE_A_DELETE = 4, METERS_PER_TURN = 1024 };
enum { PAUSE_AFTER_FAILURE_MS = 10 * SECOND_MS };
#define MOST_STORED INT64_C(1000000000000000000)

/* Adds what is stored of one day to `sum`, and that to the entries. A patch leaves other spellings where they are. */
static bool add_day(const struct meters *meters, const struct usage_record *record, int32_t day, struct tally *sum,
                    struct usage_entries *entries, struct arena *arena) {
    bool ok = true;
    for (size_t i = 0; ok && record && i < record->count; i++)
        if (record->days[i].day == day && !(record->days[i].respelled && record->rv))
            ok = tally_add(sum, record->days[i].counter, SHARE_ALL, record->days[i].milli);
    for (uint32_t i = 0; ok && i < sum->count; i++) {
        uint32_t counter = sum->items[i].counter;
        ok = usage_entries_add(
            entries,
            (struct usage_entry){day, .key = counters_name(&meters->pricing->counters, counter & ~PREEMPTIBLE_PART),
                                 .milli = max64(0, min64(tally_get(sum, counter, SHARE_ALL), MOST_STORED)),
                                 .preemptible = counter & PREEMPTIBLE_PART},
            arena);
    }
    tally_free(sum);
    return ok;
}

/* If what is added from `day` on has other ancestors than what is stored, the record must say where they change. */
static bool add_move(const struct meters *meters, const struct usage_record *record, int32_t day, struct usage *usage,
                     struct arena *arena) {
    const struct usage *stored = record ? &record->usage : &(struct usage){0};
    if (!stored->parents.items || parents_equal(stored->parents, usage->parents) ||
        stored->move_count == USAGE_MAX_MOVES)
        return true;
    usage->moves = ARENA_NEW(arena, struct usage_move, stored->move_count + 1);
    if (!usage->moves)
        return false;
    for (; usage->move_count < stored->move_count; usage->move_count++)
        usage->moves[usage->move_count] = stored->moves[usage->move_count];
    struct usage_move *move = &usage->moves[usage->move_count++];
    *move = (struct usage_move){day, .former_parents = stored->parents};
    return add_day(meters, record, day, &(struct tally){0}, &move->before, arena);
}

/* A conflict means that the cache lags, and the watch will bring what was stored. A record that is refused as invalid
 * must not hold up the others. */
static void on_stored(void *caller, const struct call_request *request, const struct call_result *result) {
    struct meters *meters = caller;
    meters->stores--;
    bool lags = result->status == 409 || (result->status == 404 && str_eq(request->method, "PATCH"));
    if (result->object || lags || !client_is_connected(meters->cluster))
        return;
    log_warn("usage could not be stored", "name", request->name, "error", result->error);
    struct spender_name whose = spender_name(request->about, NULL);
    char *user = whose.text, *namespace = strsep(&user, "/");
    struct meter *alone = result->status == 422 ? meters_find(tenants_find(meters->cluster, namespace), user) : NULL;
    *(alone ? &alone->busy_until_ms : &meters->pause_until_ms) =
        cluster_now(meters->cluster).ms + PAUSE_AFTER_FAILURE_MS;
}

static void send_usage(struct meters *meters, const struct usage *usage, rv_t rv) {
    struct buf body = {0};
    usage_put(&body, usage, rv);
    meters->stores += client_send(
        meters->cluster,
        &(struct call_request){rv ? "PATCH" : "POST", KIND_USAGE,
                               .name = usage_name(usage->month, usage->namespace, usage->user).text,
                               .content_type = rv ? MERGE_PATCH : NULL, .body = &body, .done = on_stored,
                               .caller = meters, .about = spender_name(usage->namespace, usage->user).text});
}

/* The timeline of blind meters is yet to be filled in. */
static int64_t known_until(const struct meters *meters) {
    return meters->sighted ? cluster_now(meters->cluster).unix_ms / SECOND_MS : meters->blind_since;
}

/* Blind meters are not refreshed when a record comes. */
static int64_t unstored_from(const struct meter *meter) {
    return max64(meter->first_use, meter->line.from);
}

/* One month and lineage at a time, the earliest first, so that the latest `meteredUntil` has nothing missing before it.
 */
static void store(struct meters *meters, struct meter *meter) {
    const char *zone = meters->settings->time_zone;
    int32_t first = day_at(zone, unstored_from(meter)), month = period_first_day(PERIOD_MONTH, first);
    const struct usage_record *record = usages_find(meter, month);
    int64_t ends = min64(day_start(zone, period_next(PERIOD_MONTH, first)), lineage_until(meter->lineages));
    struct arena arena = {0};
    struct usage usage = {
        meter->tenant->name,      month, zone, meter->lineages->parents, .until = min64(known_until(meters), ends),
        .user = meter_user(meter)};
    bool ok = usage.until > unstored_from(meter) && add_move(meters, record, first, &usage, &arena);
    for (int32_t day = first, last = day_at(zone, usage.until - 1); ok && day <= last; day++) {
        struct tally sum = {0};
        ok = timeline_sum(&meter->line, day_start(zone, day), min64(usage.until, day_start(zone, day + 1)), SHARE_ALL,
                          &sum);
        ok &= add_day(meters, record, day, &sum, &usage.entries, &arena);
    }
    if (ok)
        send_usage(meters, &usage, record ? record->rv : 0);
    arena_free(&arena);
}

static void write_again(struct meters *meters, const struct meter *meter, const struct usage_record *record) {
    struct arena arena = {0};
    struct usage usage = record->usage;
    usage.namespace = meter->tenant->name;
    usage.user = meter_user(meter);
    bool ok = true;
    for (int32_t day = usage.month, next = period_next(PERIOD_MONTH, day); ok && day < next; day++)
        ok = add_day(meters, record, day, &(struct tally){0}, &usage.entries, &arena);
    if (usage.until > day_start("UTC", period_next(PERIOD_MONTH, usage.month) + 1)) /* The CRD would refuse it. */
        usage.until = 0;
    if (ok)
        send_usage(meters, &usage, 0);
    arena_free(&arena);
}

static const struct usage_record *deleted_record(const struct meter *meter) {
    const struct usage_record *record = meter->records;
    while (record && record->rv)
        record = record->next;
    return record;
}

static bool is_to_be_flushed(const struct meters *meters, const struct meter *meter) {
    return meter->store_at != NEVER && unstored_from(meter) < min64(meters->flush_until, known_until(meters));
}

/* Returns when (instant.ms) it next needs a look. */
static int64_t tend(struct meters *meters, struct meter *meter) {
    struct instant now = cluster_now(meters->cluster);
    const struct usage_record *oldest = meter->records, *deleted = deleted_record(meter);
    while (oldest && oldest->next)
        oldest = oldest->next;
    bool flushing = meters->flush_until;
    bool expired =
        !flushing && oldest && oldest->usage.month < meters->first_month_kept && !spent_needs(meters, meter, oldest);
    int64_t store_ms = is_to_be_flushed(meters, meter)        ? now.ms
                       : flushing || meter->store_at == NEVER ? NEVER
                                                              : now.ms + meter->store_at * SECOND_MS - now.unix_ms;
    int64_t due_ms = max64(meter->busy_until_ms, expired || deleted ? now.ms : store_ms);
    if (due_ms > now.ms || (meter->due && meters->sighted))
        return due_ms;
    meter->busy_until_ms = now.ms + RETRY_WRITE_MS;
    if (deleted)
        write_again(meters, meter, deleted);
    else if (store_ms <= now.ms)
        store(meters, meter);
    else if (oldest && client_in_flight(meters->cluster) < CALLS_BESIDE_A_DELETE)
        client_delete(meters->cluster, KIND_USAGE, NULL,
                      usage_name(oldest->usage.month, meter->tenant->name, meter_user(meter)).text, oldest->record.uid,
                      oldest->rv);
    return meter->busy_until_ms;
}

/* A round looks at every meter once, over as many turns as it takes, and rounds are at least a second apart. */
int64_t meters_store(struct meters *meters, struct instant now) {
    int64_t start_ms =
        max64(meters->pause_until_ms, meters->left_in_round ? 0 : max64(meters->round_at_ms, meters->rest_until_ms));
    if (now.ms < start_ms)
        return start_ms;
    if (!meters->left_in_round) {
        meters->left_in_round = meters->count;
        meters->round_at_ms = NEVER;
        meters->rest_until_ms = meters->flush_until ? now.ms : now.ms + SECOND_MS;
    }
    size_t most = meters->flush_until ? MAX_STORES_AT_SHUTDOWN : MAX_STORES;
    for (int looked = 0; meters->left_in_round && meters->all; meters->left_in_round--) {
        if (meters->stores >= most || looked++ == METERS_PER_TURN)
            return meters->stores >= most ? NEVER : now.ms;
        struct meter *meter = meters->all;
        DL_DELETE(meters->all, meter);
        DL_APPEND(meters->all, meter);
        meters->round_at_ms = min64(meters->round_at_ms, tend(meters, meter));
    }
    meters->left_in_round = 0;
    return max64(meters->round_at_ms, meters->rest_until_ms);
}

bool meters_flush(struct meters *meters, int64_t *wake, struct instant now) {
    cluster_set_time(meters->cluster, now);
    if (!meters->flush_until) {
        meters->flush_until = now.unix_ms / SECOND_MS;
        meters->round_at_ms = meters->rest_until_ms = meters->pause_until_ms = 0;
        meters->left_in_round = 0;
    }
    *wake = min64(*wake, meters_store(meters, now));
    if (meters->pause_until_ms > now.ms)
        return true;
    for (const struct meter *meter = meters->all; meter; meter = meter->next)
        if (is_to_be_flushed(meters, meter) || deleted_record(meter))
            return false;
    return true;
}
