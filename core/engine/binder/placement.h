/* placement.h: where a set should be, and what is wrong with where it is. Decides only; writes nothing. */
#pragma once

#include "engine/binder/sets.h"
#include "engine/cache/hosts.h"

struct placement {
    struct host *host;    /* NULL if no node fits. */
    enum waiting waiting; /* Why not. */
};

/* Of the nodes that fit: the one with most of the set on it, then the fullest, then the first by name. */
struct placement placement_choose(struct engine *engine, const struct set *set);

bool placement_has_room(struct engine *engine, const struct set *set, const struct host *host);

/* Whether the node would do for the set as it is, without a look at the others. */
bool placement_suits(struct engine *engine, const struct set *set, const struct host *host);

/* The node on which every member takes capacity; NULL if there is no such node. */
struct host *placement_current(const struct set *set);

/* From the gravest down. */
enum plight {
    PLIGHT_NODE_LOST, /* It is gone, or has not been Ready for the grace. */
    PLIGHT_UNSERVED,
    PLIGHT_DISPLACED, /* A victim of a shortage that a pod's arrival made. */
    PLIGHT_VICTIM,
    PLIGHT_CORDONED_TO_STAY,
    PLIGHT_CORDONED,
    PLIGHT_UNWELL, /* Not Ready within the grace, or tainted. */
    PLIGHT_NONE,
};

static inline bool plight_evicts(enum plight plight) {
    return plight <= PLIGHT_VICTIM;
}

/* The gravest over the nodes that its members take capacity on; *host is that node. Sets the task's timer for a grace.
 */
enum plight placement_plight(struct engine *engine, const struct set *set, const struct host **host);
bool placement_node_lost(struct engine *engine, struct task *task, const struct host *host);

bool rejection_stands(const struct engine *engine, struct rejections rejections, const struct host *host);
int64_t rejections_end(const struct engine *engine, const struct set *set); /* The next, in instant.ms; or NEVER. */

/* The list in which it waits for capacity, and the units that it needs on one node. NULL if its class is gone. */
struct waiters *placement_waiters(const struct engine *engine, const struct set *set, int64_t *milli);
