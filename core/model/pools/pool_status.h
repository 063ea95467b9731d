/* pool_status.h: what is known of one pool of DRA devices. docs/pools.md gives the meaning of each number. */
#pragma once

#include "base/util.h"

enum { POOL_SUMMARY_MAX = 32, POOL_TEXT_MAX = 256, FREE_UNKNOWN = -1 };

/* Errors in the order of their precedence, and then warnings in the order in which they are listed. */
enum pool_flaw {
    POOL_INCOMPLETE,
    POOL_QUANTITY_INVALID,
    POOL_UNKNOWN_COUNTER,
    POOL_TYPE_MISSING,
    POOL_COST_MISMATCH,
    POOL_PARTITIONS_OVER_CAP,
    POOL_SHAREABLE_OVER_CAP,
    POOL_SLICE_COUNT_MISMATCH,
    POOL_DUPLICATE_DEVICE,
    POOL_ORPHANED_ALLOCATION,
    POOL_DOUBLE_ALLOCATION,
    POOL_OVERCOMMITTED,
    POOL_PARTITION_UNTYPED,
    POOL_RULE_SKIPPED,
    POOL_POLICY_FAILED,
    POOL_FLAW_COUNT,
    POOL_FIRST_WARNING = POOL_SLICE_COUNT_MISMATCH,
};

const char *pool_flaw_name(enum pool_flaw flaw); /* Such as "PoolIncomplete". */

struct device_counts {
    int64_t total, allocated, unavailable, available, orphaned;
};

struct partition_summary {
    const char *attribute, *type;
    int64_t total, allocatable;
};

struct capacity_summary {
    const char *name;
    int64_t total, consumed; /* Milli-units. */
    bool binary;
};

struct shareable_summary {
    int64_t fully_available, partially_available;
    struct capacity_summary *capacities;
    size_t capacity_count;
};

struct pool_status {
    const char *driver, *name;
    const char *node; /* NULL unless every slice names the same. */
    int64_t generation;
    size_t slice_count; /* With 0 there is no such pool, but claims name it, and only counts.orphaned is set. */
    bool complete;
    struct device_counts counts; /* All 0 for a pool that is incomplete. */

    const char *error; /* NULL for none. */
    enum pool_flaw error_reason;
    struct strings warnings;

    struct partition_summary *partitions;
    size_t partition_count;
    struct shareable_summary *shareable; /* NULL for none. */

    bool takes_default; /* Another default attribute could give another status. */
    int64_t *free;      /* For each demand: whole devices, or FREE_UNKNOWN. NULL unless the pool is complete. */
};

void device_counts_add(struct device_counts *sum, const struct device_counts *part);
