/* Copies of a namespace's GPUUsages with the use that is not stored yet, for those who may read only that namespace. */
#include "cluster/prices.h"
#include "codec/prices.h"
#include "metering/private.h"

enum { MAX_KEYS_OF_A_DAY = 24 }; /* A key's preemptible part counts as another. */

static bool has_new_price(const struct meters *meters, int32_t day) {
    struct price_lists lists = cluster_prices(meters->cluster);
    for (size_t i = 0; i < lists.count; i++)
        if (price_on(&lists.items[i], day) != price_on(&lists.items[i], day - 1))
            return true;
    return false;
}

/* One month of a meter. */
struct copy {
    int32_t month;
    const struct usage_record *record; /* NULL if nothing is stored. */
    int32_t first, last;               /* The days that have use which is not stored yet; none if last < first. */
};

static int64_t now_s(const struct meters *meters) {
    return cluster_now(meters->cluster).unix_ms / SECOND_MS;
}

static bool is_running(struct copy copy) {
    return copy.first <= copy.last;
}

/* Without the ancestors, so the parts of a day on either side of a move are one again. False if some is left out. */
static bool add_up(const struct meters *meters, const struct meter *meter, struct copy copy,
                   struct usage_entries *entries, struct arena *arena) {
    const struct usage_record *record = copy.record;
    const char *zone = meters->settings->time_zone;
    struct tally sum = {0};
    bool whole = !record || (!record->flaw && !record->abridged), daily = !meter_user(meter);
    for (int32_t day = copy.month, first = day, next = period_next(PERIOD_MONTH, day); day < next; day++) {
        first = sum.count ? first : day;
        if (day >= copy.first && day <= copy.last)
            arena->failed |= !timeline_sum(&meter->line, day_start(zone, day),
                                           min64(now_s(meters), day_start(zone, day + 1)), SHARE_ALL, &sum);
        for (size_t i = 0; record && i < record->count; i++)
            if (record->days[i].day == day)
                arena->failed |= !tally_add(&sum, record->days[i].counter, SHARE_ALL, record->days[i].milli);
        if (!sum.count || !(daily || day + 1 == next || has_new_price(meters, day + 1)))
            continue;
        whole &= sum.count <= MAX_KEYS_OF_A_DAY;
        for (uint32_t i = 0; i < sum.count && i < MAX_KEYS_OF_A_DAY; i++) {
            uint32_t counter = sum.items[i].counter;
            struct usage_entry entry = {first,
                                        .key = counters_name(&meters->pricing->counters, counter & ~PREEMPTIBLE_PART),
                                        tally_get(&sum, counter, SHARE_ALL), counter & PREEMPTIBLE_PART};
            usage_entries_add(entries, entry, arena);
        }
        sum.count = 0;
    }
    tally_free(&sum);
    return whole;
}

/* With `running`, the seconds go beyond `meteredUntil`, up to now. */
static bool put_copy(const struct meters *meters, const struct meter *meter, struct copy copy, struct buf *out) {
    struct arena arena = {0};
    struct usage_entries entries = {0};
    const struct usage *stored =
        copy.record ? &copy.record->usage : &(struct usage){.time_zone = meters->settings->time_zone};
    bool whole = add_up(meters, meter, copy, &entries, &arena);
    json_put_comma(out);
    buf_putc(out, '{');
    json_put_member(out, "timeZone", meter_user(meter) ? NULL : stored->time_zone);
    json_put_member(out, "month", month_format(copy.month).text);
    json_put_member(out, "meteredUntil", stored->until ? timestamp_format(stored->until * SECOND_MS).text : NULL);
    if (is_running(copy))
        buf_puts(out, ",\"running\":true");
    usage_put_seconds(out, entries);
    buf_putc(out, '}');
    out->failed |= arena.failed;
    arena_free(&arena);
    return whole;
}

/* Of this month and the last. The meter may be NULL. */
struct recent {
    struct copy copies[2];
};

static struct recent recent_of(const struct meters *meters, struct meter *meter) {
    struct recent recent;
    int32_t month = cluster_period(meters->cluster, PERIOD_MONTH).first;
    int32_t last = cluster_period(meters->cluster, PERIOD_DAY).first;
    int32_t first =
        meter && meter->first_use != NEVER ? day_at(meters->settings->time_zone, meter->first_use) : last + 1;
    for (size_t i = 0; i < ARRAY_LEN(recent.copies); i++) {
        recent.copies[i] =
            (struct copy){month, meter ? usages_find(meter, month) : NULL, (int32_t)max64(first, month), last};
        last = month - 1;
        month = period_first_day(PERIOD_MONTH, last);
    }
    return recent;
}

static bool put_recent(const struct meters *meters, struct meter *meter, const char *member, struct buf *out) {
    struct recent recent = recent_of(meters, meter);
    bool whole = true;
    json_put_key(out, member);
    buf_putc(out, '[');
    for (size_t i = 0; i < ARRAY_LEN(recent.copies); i++)
        if (recent.copies[i].record || is_running(recent.copies[i]))
            whole &= put_copy(meters, meter, recent.copies[i], out);
    buf_putc(out, ']');
    return whole;
}

/* Only those of the days on which it was used, so that a new price rewrites no idle namespace's copy. */
static void put_prices(const struct meters *meters, struct recent recent, const struct tally *unstored,
                       struct price_list list, struct buf *out) {
    uint32_t counter = counters_find(&meters->pricing->counters, list.class);
    int32_t first = INT32_MAX, last = INT32_MIN;
    for (size_t i = 0; i < ARRAY_LEN(recent.copies); i++) {
        struct copy copy = recent.copies[i];
        if (is_running(copy) && tally_get(unstored, counter, SHARE_ALL)) {
            first = (int32_t)min64(first, copy.first);
            last = (int32_t)max64(last, copy.last);
        }
        for (size_t j = 0; copy.record && j < copy.record->count; j++) {
            if (copy.record->days[j].counter == counter) {
                first = (int32_t)min64(first, copy.record->days[j].day);
                last = (int32_t)max64(last, copy.record->days[j].day);
            }
        }
    }
    while (list.count && list.items[list.count - 1].from > last)
        list.count--;
    for (; list.count > 1 && list.items[1].from <= first; list.count--)
        list.items++;
    struct buf text = {0};
    if (list.count) {
        prices_put(&text, &list);
        json_put_member(out, list.class, buf_text(&text));
    }
    out->failed |= text.failed;
    buf_free(&text);
}

bool meters_put_copies(const struct meters *meters, const struct tenant *tenant, struct buf *out) {
    struct meter *meter = meters_find(tenant, NULL);
    struct recent recent = recent_of(meters, meter);
    bool whole = put_recent(meters, meter, "records", out);
    buf_puts(out, ",\"prices\":{");
    struct price_lists lists = cluster_prices(meters->cluster);
    struct tally unstored = {0};
    if (meter && meter->first_use != NEVER) /* With the second that has begun, or its price would take another write. */
        out->failed |= !timeline_sum(&meter->line, meter->first_use, now_s(meters) + 1, SHARE_ALL, &unstored);
    for (size_t i = 0; meter && i < lists.count; i++)
        put_prices(meters, recent, &unstored, lists.items[i], out);
    tally_free(&unstored);
    buf_putc(out, '}');
    return whole;
}

bool meters_put_months(const struct meters *meters, const struct tenant *tenant, const char *user, struct buf *out) {
    return put_recent(meters, meters_find(tenant, user), "months", out);
}

void meters_each_person(const struct meters *meters, const struct tenant *tenant,
                        void (*each)(void *context, const char *user, bool recent), void *context) {
    for (struct meter *meter = tenant->person_meters; meter; meter = meter->hh.next) {
        struct recent recent = recent_of(meters, meter);
        each(context, meter->user, recent.copies[0].record || recent.copies[1].record || meter->first_use != NEVER);
    }
}
