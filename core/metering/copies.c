/* Copies of a namespace's GPUUsages, for those who may read only that namespace. */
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

/* Without the ancestors, so the parts of a day on either side of a move are one again. False if some is left out. */
static bool add_up(const struct meters *meters, const struct usage_record *record, bool daily,
                   struct usage_entries *entries, struct arena *arena) {
    struct tally sum = {0};
    bool whole = !record->flaw && !record->abridged;
    for (int32_t day = record->usage.month, first = day, next = period_next(PERIOD_MONTH, day); day < next; day++) {
        first = sum.count ? first : day;
        for (size_t i = 0; i < record->count; i++)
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

static bool put_copy(const struct meters *meters, const struct meter *meter, const struct usage_record *record,
                     struct buf *out) {
    struct arena arena = {0};
    struct usage usage = {meter->tenant->name, record->usage.month, record->usage.time_zone,
                          .until = record->usage.until};
    bool whole = add_up(meters, record, !meter_user(meter), &usage.entries, &arena);
    json_put_comma(out);
    if (meter_user(meter)) {
        buf_putc(out, '{');
        json_put_member(out, "month", month_format(usage.month).text);
        usage_put_seconds(out, usage.entries);
        buf_putc(out, '}');
    } else {
        usage_put(out, &usage, 0);
    }
    out->failed |= arena.failed;
    arena_free(&arena);
    return whole;
}

/* Of this month and the last. Either may be NULL, and so may the meter. */
struct recent {
    const struct usage_record *records[2];
};

static struct recent recent_of(const struct meters *meters, struct meter *meter) {
    int32_t month = cluster_period(meters->cluster, PERIOD_MONTH).first;
    if (!meter)
        return (struct recent){0};
    return (struct recent){{usages_find(meter, month), usages_find(meter, period_first_day(PERIOD_MONTH, month - 1))}};
}

static bool put_recent(const struct meters *meters, struct meter *meter, const char *member, struct buf *out) {
    struct recent recent = recent_of(meters, meter);
    bool whole = true;
    json_put_key(out, member);
    buf_putc(out, '[');
    for (size_t i = 0; i < ARRAY_LEN(recent.records); i++)
        whole &= !recent.records[i] || put_copy(meters, meter, recent.records[i], out);
    buf_putc(out, ']');
    return whole;
}

/* Only those of the days on which it was used, so that a new price rewrites no idle namespace's copy. */
static void put_prices(const struct meters *meters, const struct usage_record *const records[2], struct price_list list,
                       struct buf *out) {
    uint32_t counter = counters_find(&meters->pricing->counters, list.class);
    int32_t first = INT32_MAX, last = INT32_MIN;
    for (size_t i = 0; i < 2; i++) {
        for (size_t j = 0; records[i] && j < records[i]->count; j++) {
            if (records[i]->days[j].counter == counter) {
                first = (int32_t)min64(first, records[i]->days[j].day);
                last = (int32_t)max64(last, records[i]->days[j].day);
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
    for (size_t i = 0; meter && i < lists.count; i++)
        put_prices(meters, recent.records, lists.items[i], out);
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
        each(context, meter->user, recent.records[0] || recent.records[1] || meter->first_use != NEVER);
    }
}
