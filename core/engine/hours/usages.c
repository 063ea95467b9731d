/* The cached GPUUsages. */
#include "engine/hours/meters.h"
#include "engine/policy/rules.h"

enum { DAYS_KEPT = 40 };

static bool keep_days(struct engine *engine, struct usage_record *record, const struct usage *usage) {
    int32_t last = 0, today = (int32_t)(engine->now.unix_ms / SECOND_MS / DAY_S);
    for (size_t i = 0; i < usage->count; i++)
        last = (int32_t)max64(last, usage->entries[i].day);
    int64_t first = engine->settings->keeps_history ? INT32_MIN : min64(today - DAYS_KEPT, last - 1);
    size_t count = 0;
    for (size_t i = 0; i < usage->count; i++)
        count += usage->entries[i].day >= first;
    record->days = ARENA_NEW(&record->record.arena, struct day_use, count);
    for (const struct usage_entry *entry = usage->entries; record->days && record->count < count; entry++) {
        if (entry->day < first)
            continue;
        engine->recount |= !counters_find(&engine->tariff.counters, entry->key);
        uint32_t counter = counters_add(&engine->tariff.counters, entry->key);
        if (counter == NO_COUNTER)
            return false;
        record->days[record->count++] = (struct day_use){entry->day, counter, entry->milli};
    }
    return record->days != NULL;
}

static struct usage_record *new_record(struct engine *engine, const struct arrival *arrival, int32_t month,
                                       int64_t *until) {
    struct arena arena = {0}, scratch = {0};
    struct usage_record *record = ARENA_NEW(&arena, struct usage_record, 1);
    if (!record)
        return NULL;
    *record = (struct usage_record){{arena, .listing = arrival->listing}, .rv = arrival->meta.rv, .month = month};
    struct arena *own = &record->record.arena;
    struct usage usage;
    struct error err;
    bool sound = usage_decode(arrival->object, &scratch, &usage, &err);
    *until = usage.until;
    record->record.uid = arena_strdup(own, arrival->meta.uid);
    record->parents = decode_strings(json_list(arrival->object, "spec.parents"), own);
    size_t named = 0;
    while (!own->failed && named < record->parents.count && name_is_subdomain(record->parents.items[named]))
        named++;
    record->parents.count = named;
    record->flaw = sound ? NULL : arena_strdup(own, err.text);
    bool ok = !scratch.failed && (!sound || keep_days(engine, record, &usage)) && !own->failed;
    arena_free(&scratch);
    if (!ok)
        arena_free(own);
    return ok ? record : NULL;
}

/* `record` is NULL to remove the month's. */
static void set_record(struct engine *engine, struct meter *meter, int32_t month, struct usage_record *record) {
    struct usage_record **place = &meter->records;
    while (*place && (*place)->month > month)
        place = &(*place)->next;
    struct usage_record *old = *place && (*place)->month == month ? *place : NULL;
    engine->objects[KIND_USAGE] += (size_t)((record != NULL) - (old != NULL));
    engine->revision += (old && old->flaw) || (record && record->flaw);
    if (old) {
        *place = old->next;
        arena_free(&old->record.arena);
    }
    if (record) {
        record->next = *place;
        *place = record;
    }
    meter->news = true;
    meters_mark(engine, meter->tenant);
    if (!meter->tenant->namespace)
        rules_mark_tenant(engine, meter->tenant);
}

/* The namespace in a GPUUsage's name; NULL if the name is no month and namespace. */
static const char *split_name(const char *name, int32_t *month) {
    char head[sizeof "2027-03"] = "";
    const char *dot = strchr(name, '.');
    if (!dot || dot - name != sizeof head - 1)
        return NULL;
    memcpy(head, name, sizeof head - 1);
    return month_parse(head, month) && name_is_label(dot + 1) ? dot + 1 : NULL;
}

static enum intake put_usage(struct engine *engine, const struct arrival *arrival) {
    int32_t month = 0;
    int64_t until = 0;
    const char *namespace = split_name(arrival->meta.name, &month);
    if (!namespace)
        return INTAKE_SAME;
    struct tenant *tenant = tenants_get(engine, namespace);
    if (tenant)
        meters_mark(engine, tenant);
    struct usage_record *record = tenant && tenant->meter ? new_record(engine, arrival, month, &until) : NULL;
    if (!record)
        return INTAKE_NO_MEMORY;
    timeline_forget(&tenant->meter->line, until);
    set_record(engine, tenant->meter, month, record);
    return INTAKE_SAME;
}

static enum intake remove_usage(struct engine *engine, const struct arrival *arrival) {
    int32_t month = 0;
    const char *namespace = split_name(arrival->meta.name, &month);
    const struct tenant *tenant = namespace ? tenants_find(engine, namespace) : NULL;
    if (tenant && tenant->meter)
        set_record(engine, tenant->meter, month, NULL);
    return INTAKE_SAME;
}

static void sweep_usages(struct engine *engine, const struct arrival *end) {
    for (struct meter *meter = engine->meters.all; meter; meter = meter->next) {
        for (struct usage_record *record = meter->records, *next; record; record = next) {
            next = record->next;
            if (record->record.listing != end->listing)
                set_record(engine, meter, record->month, NULL);
        }
    }
}

const struct intake_ops usage_intake = {put_usage, remove_usage, sweep_usages};
