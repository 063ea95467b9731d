/* weights.h: what part of a device one unit of a resource is, as far as its node tells. Texts live in the arena,
 * whose failure the caller checks. */
#pragma once

#include "model/node.h"

/* A node, with what only `bursar init` reads of it. */
struct init_node {
    struct node node;
    struct amounts capacity; /* Unlike what is allocatable, it includes unhealthy devices. */
    bool hami;               /* HAMi's device plugin advertises its GPUs. */
};

/* One resource of one node, and what its labels say. Each of the last four is NULL if none does. */
struct unit {
    const struct init_node *node;
    const char *resource, *name; /* Such as a100. */
    const char *model, *partition, *shares, *devices;
};

struct weight {
    int64_t milli;
    const char *detail; /* What follows the model in a class's name. */
    const char *reason; /* Sentences for a comment, each after a space. */
    bool unknown;       /* `milli` is then the most that the unit can be. */
};

struct weight init_weigh(const struct unit *unit, struct arena *arena);

bool init_is_amd_partition(const char *resource); /* Such as amd.com/cpx_nps4. */
