/* Copies of a namespace's GPUUsages, for those who may read only that namespace. */
#include "cluster/prices.h"
#include "codec/prices.h"
#include "metering/private.h"

enum { MAX_KEYS_OF_A_DAY = 24 }; /* A key's preemptible part counts as another. */

/* Without the ancestors, so the parts of a day on either side of a move are one again. False if some is left out. */
static bool put_copy(const struct meters *meters, const char *namespace, const struct usage_record *record,
                     struct buf *out) {
    struct arena arena = {0};
    struct tally sum = {0};
    struct usage usage = {namespace, record->usage.month, record->usage.time_zone, .until = record->usage.until};
    bool whole = !record->flaw && !record->abridged;
    for (int32_t day = usage.month, next = period_next(PERIOD_MONTH, day); day < next; day++) {
        sum.count = 0;
        for (size_t i = 0; i < record->count; i++)
            if (record->days[i].day == day)
                out->failed |= !tally_add(&sum, record->days[i].counter, SHARE_ALL, record->days[i].milli);
        whole &= sum.count <= MAX_KEYS_OF_A_DAY;
        for (uint32_t i = 0; i < sum.count && i < MAX_KEYS_OF_A_DAY; i++) {
            uint32_t counter = sum.items[i].counter;
            struct usage_entry entry = {day,
                                        .key = counters_name(&meters->pricing->counters, counter & ~PREEMPTIBLE_PART),
                                        tally_get(&sum, counter, SHARE_ALL), counter & PREEMPTIBLE_PART};
            out->failed |= !usage_entries_add(&usage.entries, entry, &arena);
        }
    }
    json_put_comma(out);
    usage_put(out, &usage, 0);
    tally_free(&sum);
    arena_free(&arena);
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
    int32_t month = cluster_period(meters->cluster, PERIOD_MONTH).first;
    struct meter *meter = meters_find(tenant, NULL);
    const struct usage_record *records[2] = {meter ? usages_find(meter, month) : NULL,
                                             meter ? usages_find(meter, period_first_day(PERIOD_MONTH, month - 1))
                                                   : NULL};
    bool whole = true;
    json_put_key(out, "records");
    buf_putc(out, '[');
    for (size_t i = 0; i < ARRAY_LEN(records); i++)
        whole &= !records[i] || put_copy(meters, tenant->name, records[i], out);
    buf_puts(out, "],\"prices\":{");
    struct price_lists lists = cluster_prices(meters->cluster);
    for (size_t i = 0; meter && i < lists.count; i++)
        put_prices(meters, records, lists.items[i], out);
    buf_putc(out, '}');
    return whole;
}
