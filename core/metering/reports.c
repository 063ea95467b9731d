#include "metering/metering.h"

#include <stdio.h>

#include "metering/private.h"
#include "model/accelerator.h"
#include "model/key.h"

struct listing {
    const struct meters *meters;
    void (*each)(void *context, const struct usage_row *row);
    void *context;
    struct usage_row row;
};

/* A DeviceClass that has a resource name is counted under that too. */
static bool counts_accelerators(const struct pricing *pricing, const char *key) {
    if (!str_ends(key, KEY_DEVICE_CLASS_SUFFIX))
        return resource_counts_accelerators(key);
    char name[SUBDOMAIN_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)(strlen(key) - strlen(KEY_DEVICE_CLASS_SUFFIX)), key);
    const struct device_class *known = device_classes_find(pricing->device_classes, name);
    return device_class_is_accelerator(name) && !(known && known->extended_resource);
}

/* A record does not say which resource a class had, so one that has been deleted may have had any. */
static bool may_account_for(const struct pricing *pricing, const char *used, const char *key) {
    if (strchr(used, '/') || str_eq(used, KEY_TOTAL_NAME))
        return false;
    const struct class *class = classes_find(pricing->classes, used);
    return !class || !class->resource || str_eq(class->resource, key) || str_ends(key, KEY_DEVICE_CLASS_SUFFIX);
}

static bool is_before_classes(const struct meters *meters, const char *key, int32_t day) {
    int64_t first_ms = NEVER;
    for (size_t i = 0; i < meters->pricing->classes.count; i++) {
        const struct class *class = meters->pricing->classes.items[i];
        if (str_eq(class->device_class ? key_of_device_class(class->device_class).name : class->resource, key))
            first_ms = min64(first_ms, class->created_ms);
    }
    return first_ms != NEVER && day <= day_at(meters->settings->time_zone, first_ms / SECOND_MS);
}

/* A key that is stored in two spellings has two uses, and an edit may have left it less than its preemptible part. */
static int64_t preemptible_part(const struct day_use *uses, size_t count, size_t index) {
    __int128 left = 0;
    for (size_t i = 0; i < count; i++) {
        if (uses[i].counter == (uses[index].counter | PREEMPTIBLE_PART))
            left += uses[i].milli;
        else if (uses[i].counter == uses[index].counter && i < index)
            left -= uses[i].milli;
    }
    return left < 0 ? 0 : left > uses[index].milli ? uses[index].milli : (int64_t)left;
}

/* The uses are those of one day and one list of ancestors. */
static void list_day(struct listing *listing, const struct day_use *uses, size_t count) {
    const struct pricing *pricing = listing->meters->pricing;
    struct usage_row *row = &listing->row;
    for (size_t i = 0; i < count; i++) {
        if (uses[i].counter & PREEMPTIBLE_PART)
            continue;
        row->day = uses[i].day;
        row->preemptible = preemptible_part(uses, count, i);
        row->key = counters_name(&pricing->counters, uses[i].counter);
        row->milli_seconds = uses[i].milli;
        row->classless = counts_accelerators(pricing, row->key) ? row->milli_seconds : 0;
        for (size_t j = 0; row->classless && j < count; j++)
            if (!(uses[j].counter & PREEMPTIBLE_PART) &&
                may_account_for(pricing, counters_name(&pricing->counters, uses[j].counter), row->key))
                row->classless = max64(0, row->classless - uses[j].milli);
        row->before_classes = row->classless && is_before_classes(listing->meters, row->key, row->day);
        listing->each(listing->context, row);
    }
}

static void list_record(struct listing *listing, const struct meter *meter, const struct usage_record *record) {
    listing->row.time_zone = record->usage.time_zone;
    for (size_t from = 0, until = 0; from < record->count; from = until) {
        const struct day_use *first = &record->days[from];
        while (until < record->count && record->days[until].day == first->day &&
               record->days[until].moves_before == first->moves_before)
            until++;
        listing->row.parents = usages_parents(meter, record, first->moves_before);
        list_day(listing, first, until - from);
    }
}

static bool list_running(struct listing *listing, const struct meter *meter, const struct lineage *lineage) {
    const char *zone = listing->row.time_zone = listing->meters->settings->time_zone;
    int64_t from = max64(meter->first_use, lineage->from);
    int64_t end = min64(lineage_until(lineage), cluster_now(listing->meters->cluster).unix_ms / SECOND_MS);
    struct tally sum = {0};
    struct arena arena = {0};
    bool ok = true;
    listing->row.parents = lineage->parents;
    for (int32_t day = day_at(zone, from); ok && from < end; from = day_start(zone, ++day)) {
        sum.count = 0;
        ok = timeline_sum(&meter->line, from, min64(end, day_start(zone, day + 1)), SHARE_ALL, &sum);
        struct day_use *uses = ARENA_NEW(&arena, struct day_use, sum.count);
        ok = ok && uses;
        for (uint32_t i = 0; ok && i < sum.count; i++)
            uses[i] =
                (struct day_use){day, sum.items[i].counter, .milli = tally_get(&sum, sum.items[i].counter, SHARE_ALL)};
        if (ok)
            list_day(listing, uses, sum.count);
    }
    tally_free(&sum);
    arena_free(&arena);
    return ok;
}

static bool list_meters(const struct meters *meters, bool personal,
                        void (*each)(void *context, const struct usage_row *row), void *context) {
    bool ok = true;
    for (const struct meter *meter = meters->all; ok && meter; meter = meter->next) {
        if (personal != (meter_user(meter) != NULL))
            continue;
        struct listing listing = {meters, each, context, {.namespace = meter->tenant->name, .user = meter_user(meter)}};
        for (const struct usage_record *record = meter->records; record; record = record->next)
            list_record(&listing, meter, record);
        for (const struct lineage *lineage = meter->lineages; ok && lineage && meter->first_use != NEVER;
             lineage = lineage->next)
            ok = list_running(&listing, meter, lineage);
    }
    return ok;
}

bool meters_each_usage(struct meters *meters, void (*each)(void *context, const struct usage_row *row), void *context) {
    return list_meters(meters, false, each, context);
}

bool meters_each_personal_usage(struct meters *meters, void (*each)(void *context, const struct usage_row *row),
                                void *context) {
    return list_meters(meters, true, each, context);
}

void meters_each_flaw(struct meters *meters, void (*each)(void *context, const struct usage_flaw *flaw),
                      void *context) {
    for (const struct meter *meter = meters->all; meter; meter = meter->next) {
        const char *namespace = meter->tenant->name;
        for (const struct usage_record *record = meter->records; record; record = record->next)
            for (size_t moves = 0; record->flaw && moves <= record->usage.move_count; moves++)
                each(context,
                     &(struct usage_flaw){namespace, usage_name(record->usage.month, namespace, meter_user(meter)).text,
                                          record->flaw, usages_parents(meter, record, moves), record->usage.month,
                                          moves ? NULL : record->record.uid, meter_user(meter) != NULL});
    }
}

int32_t meters_kept_from(const struct meters *meters) {
    int32_t oldest = INT32_MAX;
    for (const struct meter *meter = meters->all; meter; meter = meter->next)
        for (const struct usage_record *record = meter->records; record; record = record->next)
            oldest = (int32_t)min64(oldest, record->usage.month);
    return oldest == meters->first_month_kept ? oldest : INT32_MIN;
}

int64_t meters_lag_s(const struct meters *meters) {
    int64_t first = NEVER;
    for (const struct meter *meter = meters->all; meter; meter = meter->next)
        if (!meter_user(meter) || meter->counted)
            first = min64(first, meter->first_use);
    return first == NEVER ? 0 : max64(0, cluster_now(meters->cluster).unix_ms / SECOND_MS - first);
}
