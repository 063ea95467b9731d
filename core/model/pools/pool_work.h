/* pool_work.h: what the files of the pool calculation share. pool.c goes through the passes and counts devices,
 * pool_counters.c keeps remainders, pool_compatibility.c keeps compatibility groups, pool_partitions.c groups by type,
 * and pool_shares.c sums shareable devices.
 * Errors: running out of memory shows in either arena's `failed`, which ends the work after the current item. */
#pragma once

#include "model/pools/pool.h"

/* What a partition takes of one counter. */
struct draw {
    struct remainder *from;
    int64_t milli;
};

struct pool_device {
    struct index_key key;
    const struct device *device;
    const struct slice *slice;
    struct draw *draws;
    int64_t *uses; /* Of each capacity, if it is shareable and allocated. */
    struct pool_device *next_of_type;
    uint32_t draw_count, holders;
    bool blocked, held_whole;
};

struct pool_work {
    struct pool_input input;
    struct pool_status status;
    struct arena kept, scratch; /* The first becomes the status's. */
    struct index index;         /* Of every name. Scopes are the addresses of the fields and items that own them. */
    int64_t effort;
    size_t pass, position;
    const char *flaws[POOL_FLAW_COUNT];

    const struct slice **slices; /* Those of the highest generation, once they are chosen. */
    int64_t expected_slices;
    struct rule_nodes rules;
    struct pool_device *devices;
    size_t device_count;
    const char *first_orphan; /* By name. */

    struct {
        bool exist, invalid; /* With an invalid amount or an unknown name, remainders mean nothing. */
        bool grouped;        /* Some device has compatibility groups. */
        const char *overcommitted;
        size_t overcommitted_at; /* The device's position. */
        size_t packing;          /* Numbers each packing, so that none has to copy the remainders. */
    } counters;

    struct {
        bool declared;
        const struct pool_device *untyped;
        struct partition_group *groups[POOL_SUMMARY_MAX];
        size_t group_count, member_count;
        size_t packed_groups;
        const struct pool_device *next_to_pack;
    } partitions;

    struct {
        bool exist, invalid;
        const char *overcommitted;
        size_t overcommitted_at;
        int64_t fully, partially;
        struct capacity_sum *sums[POOL_SUMMARY_MAX];
        size_t sum_count;
    } shares;
};

/* "Prefix: sentence in pool NAME". The pool comes last, as a long name would push all else past the cut.
 * For the same reason, callers cut other names to the 63 bytes that a device's may have. */
const char *pool_text(struct pool_work *work, enum pool_flaw flaw, const char *format, ...) PRINTF_LIKE(3);

/* Keeps the first text for each flaw. */
#define POOL_NOTE(work, flaw, ...)                                    \
    do {                                                              \
        if (!(work)->flaws[flaw])                                     \
            (work)->flaws[flaw] = pool_text(work, flaw, __VA_ARGS__); \
    } while (0)

/* The item of `size` bytes with this key, zeroed but for the key if it is new. NULL when out of memory. */
void *pool_item(struct pool_work *work, const void *scope, const char *name, size_t size);

void pool_counters_add(struct pool_work *work, const struct slice *slice);
void pool_counters_draw(struct pool_work *work, struct pool_device *device); /* Once its holders are known. */
/* The set that the device means by this name. If there is none, NULL, and the counters are invalid. */
const struct counter_set *pool_counters_find(struct pool_work *work, const struct pool_device *device,
                                             const char *name);
void pool_packing_begin(struct pool_work *work);
bool pool_packing_take(struct pool_work *work, const struct pool_device *device); /* False if it does not fit. */

/* Whether it has a group in common with all that are allocated or packed, on each of its counter sets. */
bool pool_compatibility_admits(struct pool_work *work, const struct pool_device *device);
/* Every allocated device joins before the first packing. Any other joins the present packing only. */
void pool_compatibility_join(struct pool_work *work, const struct pool_device *device);

void pool_partitions_add(struct pool_work *work, struct pool_device *device);
void pool_partitions_check(struct pool_work *work);                      /* After the last is added. */
bool pool_partitions_pack_next(struct pool_work *work, size_t position); /* Once for each of `member_count`. */
void pool_partitions_summarize(struct pool_work *work);

void pool_shares_hold(struct pool_work *work, struct pool_device *device, const struct allocation *allocation);
void pool_shares_add(struct pool_work *work, const struct pool_device *device);
bool pool_shares_count(struct pool_work *work, size_t position); /* Once all have drawn counters. */
void pool_shares_summarize(struct pool_work *work);
