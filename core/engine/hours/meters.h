/* meters.h: how long each namespace has had what on a node. docs/hours.md explains the method.
 * Invariants: (M1) a namespace's use is its stored records, and after the latest `meteredUntil` its timeline;
 *             (M2) a record changes only on top of the version that was added to, so no second is stored twice;
 *             (M3) for each period the tree has an offset and a rate, whose line gives a subtree's use at any second.
 * Every replica meters, so a new leader has what the old one had not stored. While a charged kind is not live the
 * meters are *blind*, and that time is afterwards filled in from the timestamps of the objects that are there. */
#pragma once

#include "codec/usage.h"
#include "engine/cache/tenants.h"
#include "model/timeline.h"

struct day_use {
    int32_t day;
    uint32_t counter;
    int64_t milli;
};

/* A cached GPUUsage. It lives in its own arena. */
struct usage_record {
    struct record record;
    struct usage_record *next; /* The month before. */
    rv_t rv;
    int32_t month;
    struct strings parents;
    const char *flaw;     /* It is then neither counted nor added to. */
    struct day_use *days; /* Without settings->keeps_history, only those that a period or a write can still need. */
    size_t count;
};

struct meter {
    struct tenant *tenant;
    struct usage_record *records; /* The latest first. */
    struct timeline line;
    struct tally in_tree;
    int64_t first_use, store_at; /* Unix seconds: of what is not stored yet, and when it should be; NEVER for none. */
    int64_t busy_until_ms;
    bool due, news; /* With `news`, its use changed otherwise than by the passing of time. */
    struct meter *prev, *next, *due_prev, *due_next;
};

extern const struct intake_ops usage_intake;

static inline enum share period_share(enum period period) {
    return SHARE_DAY + period;
}

void meters_mark(struct engine *engine, struct tenant *tenant); /* What it has on nodes may have changed. */
int64_t meters_step(struct engine *engine, struct instant now);
void meters_free(struct engine *engine);

bool meter_is_orphaned(const struct tenant *tenant); /* It has a meter, but its namespace is gone. Accepts NULL. */

/* The parent that an orphan's hours still count for, or NULL. It is NULL while the orphan has anything else that would
 * go with it, since the use of limits must not depend on history. */
const char *meter_parent(const struct engine *engine, const struct tenant *tenant);

/* The names above a tenant, the nearest first, in the arena. */
struct strings meter_lineage(const struct meter *meter, struct arena *arena);

/* Milli-unit-seconds of a subtree in the present period. */
int64_t meters_used(const struct engine *engine, const struct tenant *tenant, enum period period, uint32_t counter);
