/* scheduler.h: stands in for Kubernetes' scheduler. It knows only GPUs, places a job's pods together, and puts each on
 * the fullest node that has room. A scheduler starts as {.cluster =}, and owns all that it returns. */
#pragma once

#include "base/index.h"
#include "cluster/nodes.h"
#include "queue/queue.h"

/* What one node has of one resource. The queue knows a node by this. */
struct slot {
    struct index_key key;
    const struct node_record *node;
    int64_t allocatable, free;
};

/* The nodes that have a class or a resource name. */
struct slots {
    struct index_key key;
    uint32_t counter;
    struct slot **items;
    size_t count;
};

struct scheduler {
    const struct cluster *cluster;
    struct index index;
};

/* `class` may be NULL. NULL when out of memory. */
const struct slots *scheduler_slots(struct scheduler *scheduler, const struct class *class, const char *resource);

/* Whether so many pods of `each` milli-units have room now, or would have on empty nodes. */
bool slots_have_room(const struct slots *slots, int64_t pods, int64_t each, bool when_empty);
struct slot *slots_take(const struct slots *slots, int64_t milli); /* For one pod, which must have room. */
struct job_nodes slots_for_queue(const struct slots *slots, int64_t each, struct arena *arena);
