/* nodes.h: the cached nodes, the pods on each, and what each offers to the classes that it serves.
 * An event only marks a node as due; nodes_work then looks at that one node. A node that is only named by pods is a
 * placeholder. */
#pragma once

#include "cluster/accounts.h"
#include "cluster/classes.h"
#include "model/node.h"

struct offer {
    struct node_record *node;
    struct class_record *class; /* NULL once withdrawn. */
    struct offer *prev, *next;  /* Among its class's. */
    uint32_t resource;          /* Its counter. */
    bool eligible;
    const struct taint *taint; /* The node's first that the class does not tolerate, if only taints stand in the way. */
    int64_t allocatable, used, used_before;
    int64_t of_pods;        /* What would be used if claims took nothing. */
    int64_t lasting;        /* What would be used without plain pods and template claims. */
    int64_t idle;           /* Held by claims that no VMI has. */
    int64_t short_since_ms; /* 0 unless used is above allocatable. */
};

struct node_record {
    UT_hash_handle hh;
    bool known, due, needs_offers;
    uint32_t listing;
    struct arena arena;
    struct node state;  /* Its labels are shared between nodes, and the rest in the arena. */
    char *taint_error;  /* Why taints.lua failed for it. */
    int64_t changed_ms; /* Wall clock: when it was last seen to come, or to change its units, taints or readiness. */
    char *arrival;      /* NAMESPACE/NAME of a pod that came since it was counted. */
    char *displacer;    /* Likewise of the pod that made it short, for as long as it is. */
    struct account *accounts;
    struct offer *offers;
    size_t offer_count;
    struct node_record *prev, *next; /* Among those due. */
    char name[];
};

static inline int64_t offer_free(const struct offer *offer) {
    return max64(0, offer->allocatable - offer->used);
}

static inline bool node_is_ready(const struct node_record *node) { /* Accepts NULL. */
    return node && node->state.ready;
}

struct node_record *nodes_find(const struct cluster *cluster, const char *name); /* name may be NULL. */

/* NULL if the name is NULL or the node is unknown. */
const struct labels *nodes_labels(const struct cluster *cluster, const char *name);

/* What is left of a resource, whether or not a class has it. */
int64_t node_free(const struct node_record *node, const char *resource, uint32_t counter);

bool nodes_advertise(const struct cluster *cluster, const char *resource); /* Whether any node does. */
void nodes_each_resource(const struct cluster *cluster, void (*each)(void *context, const char *resource),
                         void *context);

bool nodes_are_due(const struct cluster *cluster);

/* Works on one node that is due. False if there is none, or no memory. */
bool nodes_work(struct cluster *cluster);

/* Works off a few, for an answer that cannot wait for the next step. Returns whether none is left. */
bool nodes_catch_up(struct cluster *cluster);
