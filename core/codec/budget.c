#include "codec/budget.h"

#include "base/strings.h"
#include "model/key.h"
#include "model/money.h"

/* The API server drops a field that is null, so one in a file is unset too. */
static bool is_set(const cJSON *value) {
    return value && !cJSON_IsNull(value);
}

static bool is_percentage(const cJSON *item) {
    return cJSON_IsString(item) && str_ends(item->valuestring, "%");
}

static bool decode_percentage(const char *text, struct arena *arena, int64_t *milli, struct error *err) {
    size_t length = strlen(text) - 1;
    const char *number = str_or(arena_strndup(arena, text, length), "0");
    return (strspn(text, "+0123456789.") == length && quantity_parse(number, ROUND_DOWN, milli, NULL)) ||
           error_set(err, "want a percentage such as 50%% or 12.5%%, got \"%.64s\"", text);
}

/* `percent` takes a percentage, and is NULL where none is allowed. */
static bool add_limit(const cJSON *item, struct arena *arena, struct limits *limits, struct limits *percent,
                      struct error *err) {
    struct key key;
    struct limit limit;
    if (!key_parse(item->string, &key, err))
        return false;
    if (is_percentage(item) && !percent)
        return error_set(err, "%s: want a number: " ONLY_PERCENTAGES, item->string);
    if (!(is_percentage(item) ? decode_percentage(item->valuestring, arena, &limit.milli, err)
                              : decode_quantity(item, ROUND_DOWN, &limit.milli, err)))
        return error_wrap(err, "%s", item->string);
    if (limits->count + (percent ? percent->count : 0) == LIMITS_MAX)
        return error_set(err, "more than %d keys", LIMITS_MAX);
    if (percent && is_percentage(item))
        limits = percent;
    limit.key = arena_strdup(arena, item->string);
    struct limit *items = ARENA_GROW(arena, limits->items, limits->count);
    if (items && limit.key) {
        limits->items = items;
        items[limits->count++] = limit;
    }
    return true;
}

static void keep_first(const char **text, const char *field, const char *cause, struct arena *arena) {
    if (!*text)
        *text = arena_printf(arena, "%s: %s", field, cause);
}

static void decode_limits(const cJSON *map, const char *field, struct arena *arena, struct limits *limits,
                          struct percentages *percentages, const char **flaw) {
    const cJSON *item;
    struct error err;
    cJSON_ArrayForEach (item, map)
        if (!add_limit(item, arena, limits, percentages ? &percentages->percent : NULL, &err))
            keep_first(flaw, field, err.text, arena);
    limits_sort(limits);
    if (!percentages || !percentages->percent.count)
        return;
    percentages->fixed = *limits;
    *limits = (struct limits){ARENA_NEW(arena, struct limit, limits->count + percentages->percent.count), 0};
}

/* The `period`, or the `from` and `until`, of the map at `field`. */
static enum period decode_period(const cJSON *json, const char *field, struct arena *arena, const char **flaw) {
    enum period period = PERIOD_MONTH;
    struct error err;
    if (!period_parse(json_text(json, "period"), json_text(json, "from"), json_text(json, "until"), &period, &err) &&
        !*flaw)
        *flaw = arena_printf(arena, "%s.%s", field, err.text);
    return period;
}

/* A grant has its keys right under `hours`, so it is easy to write them there in a budget too. */
static bool has_stray_keys(const cJSON *json) {
    static const char *fields[] = {"period", "from", "until", "limits", "enforcement", "whenSpent"};
    const cJSON *item;
    cJSON_ArrayForEach (item, json)
        if (!json_map(json, "limits") && !strings_have((struct strings){fields, ARRAY_LEN(fields)}, item->string))
            return true;
    return false;
}

static void decode_hours(const cJSON *json, struct arena *arena, struct budget *budget) {
    if (has_stray_keys(json))
        keep_first(&budget->flaw, "spec.hours", "want the keys under limits, as in {limits: {total: 500}}", arena);
    const char *enforcement = json_text(json, "enforcement");
    budget->hours = (struct hours){json != NULL, .period = decode_period(json, "spec.hours", arena, &budget->flaw)};
    if (enforcement && !enforcement_parse(enforcement, &budget->hours.enforcement))
        keep_first(&budget->flaw, "spec.hours.enforcement", "want Deny, Warn or Audit", arena);
    if (is_set(json_get(json, "whenSpent")) && !when_spent_parse(json_text(json, "whenSpent"), &budget->hours.evicts))
        keep_first(&budget->flaw, "spec.hours.whenSpent", "want Finish or Evict", arena);
    decode_limits(json_map(json, "limits"), "spec.hours.limits", arena, &budget->hours.limits, NULL, &budget->flaw);
}

static void decode_max_runtime(const cJSON *json, struct arena *arena, struct budget *budget) {
    struct error err = {"want a duration with its unit, such as 48h or 1h30m"};
    if (is_set(json) && !(cJSON_IsString(json) && max_runtime_parse(json->valuestring, &budget->max_runtime_s, &err)))
        keep_first(&budget->flaw, "spec.maxRuntime", err.text, arena);
}

static void decode_per_user(const cJSON *json, struct arena *arena, struct budget *budget) {
    struct budget each = {0};
    decode_limits(json_map(json, "limits"), "spec.limits", arena, &each.limits, NULL, &each.flaw);
    decode_hours(json_map(json, "hours"), arena, &each);
    budget->per_user = (struct per_user){json != NULL, each.limits, each.hours};
    if (each.flaw && !budget->flaw)
        budget->flaw = arena_printf(arena, "spec.perUser%s", each.flaw + strlen("spec"));
}

/* Returns why it cannot be read, starting with the field's name; NULL if it can. */
static const char *decode_grant(const cJSON *json, struct arena *arena, struct grant *grant) {
    const char *flaw = NULL,
               *want = "want a day or a time, such as 2027-03-14, 2027-03-14 18:00 or 2027-03-14T18:00:00Z";
    *grant = (struct grant){.reason = decode_text(json, "reason", NULL, arena)};
    if (is_set(json_get(json, "from")) &&
        !grant_time_parse(decode_text(json, "from", NULL, arena), false, &grant->from))
        keep_first(&flaw, "from", want, arena);
    if (!grant_time_parse(decode_text(json, "until", NULL, arena), true, &grant->until))
        keep_first(&flaw, "until", want, arena);
    bool comparable = grant->from.has_offset == grant->until.has_offset; /* Else the time zone decides within a day. */
    if (grant->until.seconds + (comparable ? 0 : DAY_S) <= grant->from.seconds)
        keep_first(&flaw, "until", "want a time after from", arena);
    static const char *const maps[] = {"limits", "hours"};
    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        if (is_set(json_get(json, maps[i])) && !json_map(json, maps[i]))
            keep_first(&flaw, maps[i], "want amounts by key, such as {total: 4}", arena);
    decode_limits(json_map(json, "limits"), "limits", arena, &grant->limits, NULL, &flaw);
    decode_limits(json_map(json, "hours"), "hours", arena, &grant->hours, NULL, &flaw);
    if (!grant->limits.count && !grant->hours.count)
        keep_first(&flaw, "limits", "want extra limits, extra hours or both", arena);
    return flaw;
}

static void decode_grants(const cJSON *list, struct arena *arena, struct budget *budget) {
    const cJSON *item;
    size_t index = 0;
    cJSON_ArrayForEach (item, list) {
        struct grant grant;
        const char *flaw = decode_grant(item, arena, &grant);
        if (!flaw)
            ARENA_APPEND(arena, budget->grants.items, budget->grants.count, grant.from, grant.until, grant.reason,
                         grant.limits, grant.hours);
        else if (!budget->flaw)
            budget->flaw = arena_printf(arena, "spec.grants[%zu].%s", index, flaw);
        index++;
    }
}

static void decode_managers(const cJSON *list, struct arena *arena, struct budget *budget) {
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        const char *kind = json_text(item, "kind"), *name = decode_text(item, "name", NULL, arena);
        if (name && (str_eq(kind, "User") || str_eq(kind, "Group")))
            strings_add(str_eq(kind, "User") ? &budget->manager_users : &budget->manager_groups, name, arena);
        else
            keep_first(&budget->flaw, "spec.managers", "want the kind User or Group, and a name", arena);
    }
}

static void decode_spend(const cJSON *json, struct arena *arena, struct budget *budget) {
    struct budget money = {0};
    struct error err;
    decode_hours(json, arena, &money);
    budget->spend = money.hours;
    if (money.flaw && !budget->flaw)
        budget->flaw = arena_printf(arena, "spec.spend%s", money.flaw + strlen("spec.hours"));
    if (!spend_check_keys(money.hours.limits, &err))
        keep_first(&budget->flaw, "spec.spend.limits", err.text, arena);
}

bool budget_decode(const cJSON *object, struct arena *arena, struct budget *budget) {
    const cJSON *spec = json_get(object, "spec");
    *budget = (struct budget){.parent = decode_text(spec, "parent", NULL, arena), .enforcement = ENFORCE_DENY};
    const char *enforcement = json_text(spec, "enforcement");
    if (enforcement && !enforcement_parse(enforcement, &budget->enforcement))
        keep_first(&budget->flaw, "spec.enforcement", "want Deny, Warn or Audit", arena);
    const char *when_full = json_text(spec, "whenFull");
    if (when_full && !when_full_parse(when_full, &budget->when_full))
        keep_first(&budget->flaw, "spec.whenFull", "want Refuse or Wait", arena);
    if (budget->parent && !name_is_subdomain(budget->parent)) {
        keep_first(&budget->flaw, "spec.parent", "want the name of a namespace or a GPUBudget", arena);
        budget->parent = NULL;
    }
    decode_limits(json_map(spec, "limits"), "spec.limits", arena, &budget->limits, &budget->of_limits, &budget->flaw);
    decode_limits(json_map(spec, "guaranteed"), "spec.guaranteed", arena, &budget->guaranteed, &budget->of_guaranteed,
                  &budget->flaw);
    const cJSON *preemptible = json_get(spec, "preemptible");
    if (cJSON_IsBool(preemptible))
        budget->preemptible = cJSON_IsTrue(preemptible) ? CHOICE_YES : CHOICE_NO;
    else if (is_set(preemptible))
        keep_first(&budget->flaw, "spec.preemptible", "want true or false", arena);
    decode_max_runtime(json_get(spec, "maxRuntime"), arena, budget);
    decode_hours(json_map(spec, "hours"), arena, budget);
    decode_spend(json_map(spec, "spend"), arena, budget);
    decode_per_user(json_map(spec, "perUser"), arena, budget);
    if (is_set(json_get(spec, "grants")) && !json_list(spec, "grants"))
        keep_first(&budget->flaw, "spec.grants", "want a list", arena);
    decode_grants(json_list(spec, "grants"), arena, budget);
    decode_managers(json_list(spec, "managers"), arena, budget);
    return !arena->failed;
}

#define TENANT_PREFIX "tenant-"
#define QUOTAS "spec.values.resourceQuotas"

const char *release_tenant(const char *namespace, const char *name, struct arena *arena) {
    if (!str_starts(namespace, TENANT_PREFIX) || !str_starts(name, TENANT_PREFIX))
        return NULL;
    if (str_eq(namespace, TENANT_PREFIX "root"))
        return arena_strdup(arena, name);
    return arena_printf(arena, "%s-%s", namespace, name + strlen(TENANT_PREFIX));
}

static bool mentions_gpus(const cJSON *value) {
    if (cJSON_IsString(value))
        return key_mentioned(value->valuestring);
    for (const cJSON *child = value->child; child; child = child->next)
        if ((child->string && key_mentioned(child->string)) || mentions_gpus(child))
            return true;
    return false;
}

/* cpu, count/pods and storage classes stand in the same map. */
static bool counts_gpus(const char *spelling, struct strings resource_prefixes) {
    struct key key;
    return strchr(spelling, '/') && key_parse(spelling, &key, NULL) &&
           (key.type != KEY_RESOURCE || resource_is_guarded(key.name, resource_prefixes));
}

bool release_decode(const cJSON *object, struct strings resource_prefixes, struct arena *arena,
                    struct release *release) {
    *release = (struct release){0};
    const cJSON *item, *quotas = json_at(object, QUOTAS);
    if (quotas && !cJSON_IsObject(quotas) && mentions_gpus(quotas))
        keep_first(&release->flaw, QUOTAS, "want a map of keys to quantities", arena);
    cJSON_ArrayForEach (item, json_map(object, QUOTAS)) {
        struct error err;
        bool named = key_mentioned(item->string);
        if (named || counts_gpus(item->string, resource_prefixes)) {
            if (!add_limit(item, arena, &release->limits, NULL, &err))
                keep_first(named || mentions_gpus(item) ? &release->flaw : &release->ignored, QUOTAS, err.text, arena);
        } else if (mentions_gpus(item)) {
            error_set(&err, "%.128s: a GPU key belongs directly in the map, not in a value", item->string);
            keep_first(&release->flaw, QUOTAS, err.text, arena);
        }
    }
    limits_sort(&release->limits);
    return !arena->failed;
}
