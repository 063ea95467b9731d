/* node.h: what matters of a Node, and whether a pod could be placed on it. Pure; everything is borrowed. */
#pragma once

#include "model/facts.h"
#include "model/taint.h"

struct node {
    const char *name;
    struct labels labels;
    struct taint *taints; /* Only those that repel. */
    size_t taint_count;
    struct amounts allocatable; /* Only devices. */
    bool ready, unschedulable;
    int64_t unready_since_ms; /* Wall clock; 0 while it is ready, or if it does not say. */
};

static inline bool node_is_usable(const struct node *node) { /* Whatever its taints. */
    return node->ready && !node->unschedulable;
}

bool node_equal(const struct node *a, const struct node *b); /* A heartbeat changes nothing here. */

/* What stops a pod on a node, in the order in which it is asked: the later, the nearer the pod came. */
enum obstacle {
    OBSTACLE_NO_NODES,
    OBSTACLE_SELECTOR,
    OBSTACLE_TOO_LARGE,
    OBSTACLE_UNAVAILABLE,
    OBSTACLE_TAINT,
    OBSTACLE_BUSY,
    OBSTACLE_NONE,
};

const char *obstacle_name(enum obstacle obstacle);

/* Any obstacle but OBSTACLE_BUSY, which depends on other pods. With OBSTACLE_TAINT, *taint is the first one. */
enum obstacle node_obstacle(const struct node *node, const struct facts *pod, struct tolerations tolerations,
                            const struct amount *wanted, const struct taint **taint);
