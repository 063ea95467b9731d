/* classes.h: the cached GPUClasses, and what their nodes have free. */
#pragma once

#include "budget/tree.h"
#include "cluster/cluster.h"
#include "cluster/status_updates.h"
#include "cluster/tasks.h"
#include "codec/status.h"

/* Lives in its own arena. The pricing points at `class`. */
struct class_record {
    struct class class;
    struct arena arena;
    const char *uid, *flaw;
    uint32_t listing;
    int64_t generation;
    uint64_t spec_digest;
    rv_t rv, changed_at;
    struct published published;
    int64_t published_free, published_max_free; /* -1 if absent. */
    struct arena version_arena;                 /* For what changes without a new generation. */
    struct strings finalizers;
    bool deleting;
    int64_t busy_until_ms; /* Its finalizer is being changed. */
    int charged_claims, lost_claims;
    struct waiters waiters; /* Sets that wait for its nodes. */
    struct status_update status_update;
    struct offer *offers; /* One for each node that serves it. */
    size_t offer_count;
    int64_t recheck_at_ms; /* When its status may change with no event. */
};

static inline struct class_record *class_record_of(const struct class *class) {
    return (struct class_record *)class;
}

/* Points each of the tenant's limits on a class at that class's counter or, while there is no such class, at
 * UNCLASSED_COUNTER. False when out of memory. */
bool classes_aim_limits(struct cluster *cluster, struct tenant *tenant);

struct capacity {
    const char *class;
    int64_t free, max_free; /* Over its eligible nodes. */
    int64_t shortfall;      /* Over its serving nodes: what is in use beyond their allocatable. */
};
struct capacity class_capacity(const struct class_record *record);

/* Whether a claim is Lost, or a serving node has been not Ready or short for the grace. Sets recheck_at_ms. */
bool class_lost_capacity(const struct cluster *cluster, struct class_record *record);
