#include "model/node.h"

bool node_equal(const struct node *a, const struct node *b) {
    if (a->ready != b->ready || a->unschedulable != b->unschedulable || a->unready_since_ms != b->unready_since_ms ||
        a->taint_count != b->taint_count)
        return false;
    for (size_t i = 0; i < a->taint_count; i++)
        if (!str_eq(a->taints[i].key, b->taints[i].key) || !str_eq(a->taints[i].value, b->taints[i].value) ||
            !str_eq(a->taints[i].effect, b->taints[i].effect))
            return false;
    return amounts_equal(a->allocatable, b->allocatable) && labels_equal(a->labels, b->labels);
}

const char *obstacle_name(enum obstacle obstacle) {
    static const char *const names[] = {"no_nodes", "selector", "too_large", "unavailable", "taint", "busy", NULL};
    return names[obstacle];
}

enum obstacle node_obstacle(const struct node *node, const struct facts *pod, struct tolerations tolerations,
                            const struct amount *wanted, const struct taint **taint) {
    static const struct taint cordon = {"node.kubernetes.io/unschedulable", "", "NoSchedule"};
    *taint = NULL;
    if ((pod->node && !str_eq(pod->node, node->name)) || !affinity_matches(&pod->affinity, node->name, node->labels))
        return OBSTACLE_SELECTOR;
    if (amounts_get(node->allocatable, wanted->name) < wanted->milli)
        return OBSTACLE_TOO_LARGE;
    /* A pod that names its node never meets the scheduler, and the kubelet minds only NoExecute. */
    if (!node->ready || (node->unschedulable && !pod->node && !tolerations_match(tolerations, &cordon)))
        return OBSTACLE_UNAVAILABLE;
    for (size_t i = 0; i < node->taint_count; i++) {
        if (!tolerations_match(tolerations, &node->taints[i]) &&
            (!pod->node || str_eq(node->taints[i].effect, "NoExecute"))) {
            *taint = &node->taints[i];
            return OBSTACLE_TAINT;
        }
    }
    return OBSTACLE_NONE;
}
