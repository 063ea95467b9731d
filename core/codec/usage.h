/* usage.h: a GPUUsage, which has the unit-seconds of one namespace in one month, by day and key. */
#pragma once

#include "base/calendar.h"
#include "codec/fields.h"

struct usage_entry {
    int32_t day;
    const char *key; /* In its shortest spelling. */
    int64_t milli;
};

/* Borrows from the JSON and from the arena. */
struct usage {
    const char *namespace;
    int32_t month; /* Its first day. */
    const char *time_zone;
    struct strings parents;
    int64_t until; /* Unix seconds. */
    struct usage_entry *entries;
    size_t count;
};

/* False, with the cause, if it cannot be used; the caller checks the arena's `failed`. */
bool usage_decode(const cJSON *object, struct arena *arena, struct usage *usage, struct error *err);

struct usage_name {
    char text[80];
};
struct usage_name usage_name(int32_t month, const char *namespace);

/* With an `rv` of 0 a new object, else a merge patch of that version. The entries of one day must stand together. */
void usage_put(struct buf *out, const struct usage *usage, rv_t rv);
