/* Copies of a namespace's GPUUsages, for those who may read only that namespace. */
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

bool meters_put_copies(const struct meters *meters, const struct tenant *tenant, struct buf *out) {
    int32_t month = cluster_period(meters->cluster, PERIOD_MONTH).first;
    int32_t before = period_first_day(PERIOD_MONTH, month - 1);
    const struct meter *meter = meters_find(tenant, NULL);
    bool whole = true;
    for (const struct usage_record *record = meter ? meter->records : NULL; record; record = record->next)
        if (record->usage.month == month || record->usage.month == before)
            whole &= put_copy(meters, tenant->name, record, out);
    return whole;
}
