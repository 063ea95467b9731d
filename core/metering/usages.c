/* The cached GPUUsages. */
#include <stdio.h>

#include "base/log.h"
#include "metering/private.h"

enum { DAYS_KEPT = 32, CLOCKS_DIFFER_BY_S = 10 * 60 };

struct strings usages_parents(const struct meter *meter, const struct usage_record *record, size_t moves_before) {
    const struct usage *usage = &record->usage;
    struct strings parents =
        moves_before < usage->move_count ? usage->moves[moves_before].former_parents : usage->parents;
    return parents.items || !meter->lineages ? parents : meter->lineages->prev->parents;
}

static bool is_month_of(const struct month_use *month, const struct day_use *use) {
    return month->counter == use->counter && month->moves_before == use->moves_before && use->day >= month->month &&
           use->day < month->month + MONTH_DAYS;
}

static bool keep_months(struct usage_record *record, const struct day_use *days, size_t count, struct arena *scratch) {
    struct month_use *months = NULL;
    for (size_t i = 0; days && i < count; i++) {
        size_t after = record->month_count;
        while (months && after && !is_month_of(&months[after - 1], &days[i]))
            after--;
        if (!after) {
            ARENA_APPEND(scratch, months, record->month_count, period_first_day(PERIOD_MONTH, days[i].day),
                         days[i].counter, days[i].moves_before, ARENA_NEW(scratch, int64_t, MONTH_DAYS));
            after = record->month_count;
        }
        if (!months || scratch->failed)
            return false;
        int64_t *milli = &months[after - 1].milli[days[i].day - months[after - 1].month];
        *milli = quantity_add(*milli, days[i].milli);
    }
    struct arena *own = &record->record.arena;
    size_t size = MONTH_DAYS * sizeof *months->milli;
    record->months = ARENA_NEW(own, struct month_use, record->month_count);
    for (size_t i = 0; record->months && months && i < record->month_count; i++) {
        bool shares = i && memcmp(months[i - 1].milli, months[i].milli, size) == 0;
        int64_t *milli = shares ? record->months[i - 1].milli : arena_alloc(own, size);
        if (!milli)
            return false;
        record->months[i] = months[i];
        record->months[i].milli = memcpy(milli, months[i].milli, size);
    }
    return record->months;
}

/* Cuts the entries at the record's moves. Those before `first` are only in its months. */
static bool keep_days(struct meters *meters, struct usage_record *record, struct usage_entries entries, int64_t first,
                      struct arena *scratch) {
    const struct usage *usage = &record->usage;
    struct day_use *days = NULL;
    int64_t *taken = ARENA_NEW(scratch, int64_t, entries.count);
    for (size_t moves = 0; taken && moves <= usage->move_count; moves++) {
        for (size_t i = 0; i < entries.count; i++) {
            const struct usage_entry *entry = &entries.items[i];
            int64_t by_then = moves < usage->move_count ? usage_before_move(&usage->moves[moves], entry) : entry->milli;
            if (by_then <= taken[i])
                continue;
            uint32_t counter = cluster_add_counter(meters->cluster, entry->key, true);
            days = ARENA_GROW(scratch, days, record->count);
            if (!days || counter == NO_COUNTER)
                return false;
            days[record->count++] = (struct day_use){entry->day, counter | (entry->preemptible ? PREEMPTIBLE_PART : 0),
                                                     by_then - taken[i], (uint16_t)moves, entry->respelled};
            taken[i] = by_then;
        }
    }
    if (!keep_months(record, days, record->count, scratch))
        return false;
    size_t count = record->count;
    record->count = 0;
    for (size_t i = 0; days && i < count; i++)
        if (days[i].day >= first)
            days[record->count++] = days[i];
    record->days = ARENA_NEW(&record->record.arena, struct day_use, record->count);
    if (record->days && days)
        memcpy(record->days, days, record->count * sizeof *days);
    return record->days && taken;
}

/* `last_day` is that of its latest entry that is not in the future; 0 for none. */
static struct usage_record *new_record(struct meters *meters, const struct arrival *arrival, int32_t month,
                                       bool deleted, int32_t *last_day) {
    struct arena arena = {0}, scratch = {0};
    struct usage_record *record = ARENA_NEW(&arena, struct usage_record, 1);
    if (!record)
        return NULL;
    *record = (struct usage_record){{arena, .listing = arrival->listing}, .rv = deleted ? 0 : arrival->meta.rv};
    struct arena *own = &record->record.arena;
    struct usage *usage = &record->usage;
    struct error err;
    int64_t now_s = cluster_now(meters->cluster).unix_ms / SECOND_MS, today = now_s / DAY_S;
    bool sound = usage_decode(arrival->object, own, &scratch, usage, &err);
    if (usage->until > now_s + CLOCKS_DIFFER_BY_S) {
        sound = sound && error_set(&err, "spec.meteredUntil: %s is in the future",
                                   timestamp_format(usage->until * SECOND_MS).text);
        usage->until = 0;
    }
    struct usage_entries entries = usage->entries;
    usage->entries = (struct usage_entries){0};
    usage->namespace = usage->user = NULL;
    usage->month = month;
    for (size_t i = 0; i < entries.count; i++) {
        if (entries.items[i].preemptible)
            continue;
        record->sum = quantity_add(record->sum, entries.items[i].milli);
        if (entries.items[i].day <= today + 1)
            *last_day = (int32_t)max64(*last_day, entries.items[i].day);
    }
    record->record.uid = arena_strdup(own, arrival->meta.uid);
    record->flaw = sound ? NULL : arena_strdup(own, err.text);
    record->abridged = !deleted && !meters->settings->keeps_history && month + 31 < today - DAYS_KEPT;
    bool ok = !scratch.failed && !own->failed &&
              keep_days(meters, record, entries, record->abridged ? *last_day - 1 : INT32_MIN, &scratch);
    arena_free(&scratch);
    if (!ok)
        arena_free(own);
    return ok ? record : NULL;
}

static struct usage_record **place_of(struct meter *meter, int32_t month) {
    struct usage_record **place = &meter->records;
    while (*place && (*place)->usage.month > month)
        place = &(*place)->next;
    return place;
}

struct usage_record *usages_find(struct meter *meter, int32_t month) {
    struct usage_record *record = *place_of(meter, month);
    return record && record->usage.month == month ? record : NULL;
}

/* `record` is NULL to remove the month's. */
static void set_record(struct meters *meters, struct meter *meter, int32_t month, struct usage_record *record) {
    struct usage_record **place = place_of(meter, month), *old = usages_find(meter, month);
    cluster_add_count(meters->cluster, KIND_USAGE, (record && record->rv) - (old && old->rv));
    if ((old && old->flaw) || (record && record->flaw))
        cluster_revise(meters->cluster);
    if (old) {
        *place = old->next;
        arena_free(&old->record.arena);
    }
    if (record) {
        record->next = *place;
        *place = record;
    }
    meter->news = true;
    if (meters->flush_until)
        meter->busy_until_ms = 0;
    meters_mark(meters, meter->tenant, meter_user(meter));
}

void usages_drop_expired(struct meters *meters, struct meter *meter) {
    struct usage_record *record, *next;
    LL_FOREACH_SAFE (meter->records, record, next)
        if (!record->rv && record->usage.month < meters->first_month_kept)
            set_record(meters, meter, record->usage.month, NULL);
}

/* An operator goes on counting a record that is gone, and writes it again. */
static void lose_record(struct meters *meters, struct meter *meter, struct usage_record *record) {
    int32_t month = record->usage.month;
    bool wanted = cluster_may_lag(meters->cluster) && record->sum && month >= meters->first_month_kept;
    if (wanted && record->abridged)
        log_warn("a record of hours is gone, and too old to be written again", "name",
                 usage_name(month, meter->tenant->name, meter_user(meter)).text);
    if (!wanted || record->abridged) {
        set_record(meters, meter, month, NULL);
        return;
    }
    cluster_add_count(meters->cluster, KIND_USAGE, -(record->rv != 0));
    record->rv = 0;
    meters_mark(meters, meter->tenant, meter_user(meter));
}

/* The month and the namespace in a GPUUsage's name. False if it is not the name that its `user`, or NULL, has there. */
static bool split_name(const char *name, const char *user, int32_t *month, char namespace[static LABEL_MAX + 1]) {
    char head[sizeof "2027-03"] = "";
    const char *dot = strchr(name, '.');
    if (!dot || dot - name != sizeof head - 1)
        return false;
    memcpy(head, name, sizeof head - 1);
    snprintf(namespace, LABEL_MAX + 1, "%.*s", (int)strcspn(dot + 1, "."), dot + 1);
    return month_parse(head, month) && name_is_label(namespace) && (!user || (*user && strlen(user) <= USER_MAX)) &&
           str_eq(usage_name(*month, namespace, user).text, name);
}

/* Up to when the timeline is in a record. Where that does not say, no second may be stored twice: any up to the end of
 * its last day may be in it, unless it has no more than the version before. */
static int64_t stored_until(const struct meters *meters, const struct usage_record *record,
                            const struct usage_record *old, int32_t last_day) {
    bool by_hand = meters->sighted && !record->flaw; /* An operator always says. */
    if (record->usage.until || !last_day || by_hand || (old && record->sum <= old->sum))
        return record->usage.until;
    return min64(cluster_now(meters->cluster).unix_ms / SECOND_MS,
                 day_start(meters->settings->time_zone, last_day + 1));
}

static enum intake take_usage(struct meters *meters, const struct arrival *arrival, bool deleted) {
    int32_t month = 0, last_day = 0;
    const char *user = json_text(arrival->object, "spec.user");
    char namespace[LABEL_MAX + 1];
    if (!split_name(arrival->meta.name, user, &month, namespace))
        return INTAKE_SAME;
    struct tenant *tenant = tenants_get(meters->cluster, namespace);
    struct meter *meter = tenant ? meters_mark(meters, tenant, user) : NULL;
    struct usage_record *record = meter ? new_record(meters, arrival, month, deleted, &last_day) : NULL;
    if (record) {
        timeline_forget(&meter->line, stored_until(meters, record, usages_find(meter, month), last_day));
        set_record(meters, meter, month, record);
    }
    if (deleted && meter && usages_find(meter, month))
        lose_record(meters, meter, usages_find(meter, month));
    return record || deleted ? INTAKE_SAME : INTAKE_NO_MEMORY;
}

/* The event of a deletion has the whole record, which the cache may not. */
enum intake meters_take(struct meters *meters, const struct arrival *arrival) {
    if (arrival->event != EVENT_SWEEP)
        return take_usage(meters, arrival, arrival->event == EVENT_REMOVE);
    struct usage_record *record, *next;
    for (struct meter *meter = meters->all; meter; meter = meter->next)
        LL_FOREACH_SAFE (meter->records, record, next)
            if (record->record.listing != arrival->listing)
                lose_record(meters, meter, record);
    return INTAKE_SAME;
}
