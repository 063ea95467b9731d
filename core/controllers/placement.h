/* placement.h: where a set should be, and what is wrong with where it is. Decides only; writes nothing. */
#pragma once

#include "cluster/nodes.h"
#include "controllers/sets.h"

struct placement {
    struct node_record *node; /* NULL if no node fits. */
    enum waiting waiting;     /* Why not. */
};

/* Of the nodes that fit: the one with most of the set on it, then the fullest, then the first by name. */
struct placement placement_choose(struct binder *binder, const struct set *set);

bool placement_has_room(struct binder *binder, const struct set *set, const struct node_record *node);

/* Whether the node would do for the set as it is, without a look at the others. */
bool placement_suits(struct binder *binder, const struct set *set, const struct node_record *node);

/* The node on which every member takes capacity; NULL if there is no such node. */
struct node_record *placement_current(const struct set *set);

/* From the gravest down. */
enum node_problem {
    PROBLEM_NODE_LOST, /* It is gone, or has not been Ready for the grace. */
    PROBLEM_UNSERVED,
    PROBLEM_DISPLACED, /* A victim of a shortage that a pod's arrival made. */
    PROBLEM_VICTIM,
    PROBLEM_CORDONED_TO_STAY,
    PROBLEM_CORDONED,
    PROBLEM_UNWELL, /* Not Ready within the grace, or tainted. */
    PROBLEM_NONE,
};

static inline bool problem_evicts(enum node_problem problem) {
    return problem <= PROBLEM_VICTIM;
}

/* The gravest over the nodes that its members take capacity on; *node is that node. Sets the task's timer for a grace.
 */
enum node_problem placement_problem(struct binder *binder, const struct set *set, const struct node_record **node);
bool placement_node_lost(struct binder *binder, struct task *task, const struct node_record *node);

bool rejection_stands(const struct binder *binder, struct rejections rejections, const struct node_record *node);
int64_t rejections_end(const struct binder *binder, const struct set *set); /* The next, in instant.ms; or NEVER. */

/* The list in which it waits for capacity, and the units that it needs on one node. NULL if its class is gone. */
struct waiters *placement_waiters(const struct binder *binder, const struct set *set, int64_t *milli);
