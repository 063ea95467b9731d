#include "model/limit.h"

#include <stdlib.h>

#include "base/clock.h"

static const char *const names[] = {[ENFORCE_AUDIT] = "Audit", [ENFORCE_WARN] = "Warn", [ENFORCE_DENY] = "Deny"};

const char *enforcement_name(enum enforcement enforcement) {
    return names[enforcement];
}

bool enforcement_parse(const char *name, enum enforcement *enforcement) {
    for (enum enforcement each = ENFORCE_AUDIT; each <= ENFORCE_DENY; each++) {
        if (str_eq(name, names[each])) {
            *enforcement = each;
            return true;
        }
    }
    return false;
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const struct limit *)a)->key, ((const struct limit *)b)->key);
}

void limits_sort(struct limits *limits) {
    if (limits->count > 1)
        qsort(limits->items, limits->count, sizeof *limits->items, by_key);
}

bool limits_equal(struct limits a, struct limits b) {
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (a.items[i].milli != b.items[i].milli || !str_eq(a.items[i].key, b.items[i].key))
            return false;
    return true;
}

bool limits_copy(struct limits limits, struct arena *arena, struct limits *copy) {
    struct limit *items = limits.count ? ARENA_NEW(arena, struct limit, limits.count) : NULL;
    for (size_t i = 0; items && i < limits.count; i++)
        items[i] = (struct limit){arena_strdup(arena, limits.items[i].key), limits.items[i].milli};
    *copy = arena->failed ? (struct limits){0} : (struct limits){items, limits.count};
    return !arena->failed;
}

bool hours_equal(const struct hours *a, const struct hours *b) {
    return limits_equal(a->limits, b->limits) && a->period == b->period && a->enforcement == b->enforcement &&
           a->evicts == b->evicts;
}

bool per_user_copy(struct per_user *per_user, struct arena *arena) {
    return limits_copy(per_user->limits, arena, &per_user->limits) &&
           limits_copy(per_user->hours.limits, arena, &per_user->hours.limits);
}

const char *when_full_name(enum when_full when_full) {
    static const char *const words[] = {[WHEN_FULL_REFUSE] = "Refuse", [WHEN_FULL_WAIT] = "Wait"};
    return words[when_full];
}

bool when_full_parse(const char *name, enum when_full *when_full) {
    for (enum when_full each = WHEN_FULL_REFUSE; each <= WHEN_FULL_WAIT; each++) {
        if (str_eq(name, when_full_name(each))) {
            *when_full = each;
            return true;
        }
    }
    return false;
}

const char *when_spent_name(bool evicts) {
    return evicts ? "Evict" : "Finish";
}

bool when_spent_parse(const char *name, bool *evicts) {
    *evicts = str_eq(name, when_spent_name(true));
    return *evicts || str_eq(name, when_spent_name(false));
}

bool max_runtime_parse(const char *text, int64_t *seconds, struct error *err) {
    int64_t ms;
    if (!duration_parse(text, &ms, NULL))
        return error_set(err, "want a duration in h, m and s, such as 48h or 1h30m, got \"%.64s\"", text);
    if (ms < SECOND_MS || ms / SECOND_MS > INT32_MAX)
        return error_set(err, "want from 1s to 596523h, got \"%.64s\"", text);
    *seconds = ms / SECOND_MS;
    return true;
}
