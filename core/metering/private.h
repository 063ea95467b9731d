/* private.h: the meters. docs/hours.md explains the method.
 * Invariants: (M1) a namespace's use is its stored records, and after the latest `meteredUntil` its timeline;
 *             (M2) a record changes only on top of the version that was added to, so no second is stored twice;
 *             (M3) a second counts for its namespace and for the ancestors that this had then, whatever comes later.
 * A person in a namespace has a meter and records of their own, by the same rules. Their use is in the namespace's too.
 * Every replica meters, so a new leader has what the old one had not stored. While a charged kind is not live the
 * meters are *blind*, and that time is afterwards filled in from the timestamps of the objects that are there. */
#pragma once

#include "cluster/tenants.h"
#include "codec/usage.h"
#include "metering/metering.h"
#include "model/timeline.h"

/* Beside each counter a meter has another, with this bit, for the part of that use which is preemptible. */
#define PREEMPTIBLE_PART (UINT32_C(1) << 31)

struct day_use {
    int32_t day;
    uint32_t counter;
    int64_t milli;
    uint16_t moves_before; /* How many of its record's moves it came after. */
    bool respelled;        /* As in usage_entry. */
};

enum { MONTH_DAYS = 31 };

/* One counter's use on each day of a month, between two moves. */
struct month_use {
    int32_t month;
    uint32_t counter;
    uint16_t moves_before;
    int64_t *milli; /* Neighbours with the same use share it. */
};

/* A cached GPUUsage. It lives in its own arena. */
struct usage_record {
    struct record record;
    struct usage_record *next; /* The month before. */
    rv_t rv;                   /* 0 for one that was deleted, and is to be written again. */
    struct usage usage;        /* Without its namespace and entries, and with no `until` that lies in the future. */
    int64_t sum;               /* Of all its `seconds`. */
    const char *flaw;          /* Why hours may be missing from it. The rest is counted and added to. */
    struct day_use *days;      /* In the order of `moves_before`. */
    size_t count;
    struct month_use *months; /* The same use in less room, and never abridged: a budget's period may be long. */
    size_t month_count;
    bool abridged; /* It is old, and `days` has only those that a write can still need. */
};

/* The ancestors that a namespace had from one second on, until the next lineage's. It lives in its own arena. */
struct lineage {
    struct arena arena;
    struct lineage *prev, *next;
    int64_t from;
    struct strings parents; /* The nearest first. */
};

struct meter {
    struct tenant *tenant;
    struct usage_record *records; /* The latest first. */
    struct timeline line;
    struct lineage *lineages; /* Of the timeline, the earliest first. None until the tree has been complete. */
    struct posting *postings;
    int64_t first_use, store_at; /* Unix seconds: of what is not stored yet, and when it should be; NEVER for none. */
    int64_t busy_until_ms;
    bool due, news; /* With `news`, its use changed otherwise than by the passing of time. */
    struct meter *prev, *next, *due_prev, *due_next;

    /* A person's. */
    UT_hash_handle hh;
    bool counted; /* Its tenant has been seen to count people. Until then nothing is stored. */
    char user[];  /* "" for a namespace's. */
};

static inline const char *meter_user(const struct meter *meter) {
    return *meter->user ? meter->user : NULL;
}

struct meters {
    const struct settings *settings;
    const struct pricing *pricing;
    struct cluster *cluster;
    struct meter *all, *due;
    size_t count, left_in_round, stores;
    bool sighted, moved; /* With `moved`, a meter's tenant may have other ancestors than the meter knows. */
    int64_t blind_since; /* Unix seconds. */
    int32_t first_month_kept;
    int64_t round_at_ms, rest_until_ms, pause_until_ms; /* Of the leader's writes. */
    int64_t flush_until; /* Unix seconds. At shutdown, the use before this is stored at once; else 0. */
};

/* The meter of a namespace, or with a `user` that of one person there. NULL if there is none. `tenant` may be NULL. */
struct meter *meters_find(const struct tenant *tenant, const char *user);

/* What it has on nodes may have changed. Makes the meter if need be, and returns it; NULL when out of memory. */
struct meter *meters_mark(struct meters *meters, struct tenant *tenant, const char *user);

/* Replaces what a meter adds to the hours spent, which holds until it or the day changes. False when out of memory. */
bool spent_post(struct meters *meters, struct meter *meter, int64_t now_s);

/* Whether a period that has not ended counts the record, which must then outlast its retention. */
bool spent_needs(const struct meters *meters, const struct meter *meter, const struct usage_record *record);

static inline int64_t lineage_until(const struct lineage *lineage) {
    return lineage->next ? lineage->next->from : NEVER;
}

static inline bool parents_equal(struct strings a, struct strings b) {
    size_t same = 0;
    while (same < a.count && same < b.count && str_eq(a.items[same], b.items[same]))
        same++;
    return same == a.count && same == b.count;
}

/* The ancestors that a record's use after so many moves counts for. Where it does not say, they are today's. */
struct strings usages_parents(const struct meter *meter, const struct usage_record *record, size_t moves_before);
struct usage_record *usages_find(struct meter *meter, int32_t month);
void usages_drop_expired(struct meters *meters, struct meter *meter); /* Of those that were to be written again. */

/* What one of a record's months cost, from the day `first` up to `next`. The others have its preemptible part. */
__int128 costs_of_month(const struct meters *meters, const struct month_use *months, size_t count, size_t index,
                        int32_t first, int32_t next);

/* What a tidy timeline has cost up to now, and goes on costing. The caller frees it, even after a failure. */
bool costs_of_timeline(const struct meters *meters, const struct timeline *line, int64_t now_s, struct timeline *costs);
