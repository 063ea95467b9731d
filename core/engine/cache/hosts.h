/* hosts.h: the cached nodes, the pods on each, and what each offers to the classes that it serves.
 * An event only marks a host as due; hosts_work then looks at that one host. A host that is only named by pods is a
 * placeholder. */
#pragma once

#include "engine/cache/accounts.h"
#include "engine/cache/classes.h"
#include "model/node.h"

struct offer {
    struct host *host;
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

struct host {
    UT_hash_handle hh;
    bool known, due, needs_offers;
    uint32_t listing;
    struct arena arena;
    struct node node;   /* Its labels are in engine->node_labels, and the rest in the arena. */
    char *taint_error;  /* Why taints.lua failed for it. */
    int64_t changed_ms; /* Wall clock: when it was last seen to come, or to change its units, taints or readiness. */
    char *arrival;      /* NAMESPACE/NAME of a pod that came since it was counted. */
    char *displacer;    /* Likewise of the pod that made it short, for as long as it is. */
    struct account *accounts;
    struct offer *offers;
    size_t offer_count;
    struct host *prev, *next; /* Among those due. */
    char name[];
};

extern const struct intake_ops node_intake;

static inline int64_t offer_free(const struct offer *offer) {
    return max64(0, offer->allocatable - offer->used);
}

static inline bool host_is_ready(const struct host *host) { /* Accepts NULL. */
    return host && host->node.ready;
}

struct host *hosts_find(const struct engine *engine, const char *name); /* name may be NULL. */
struct host *hosts_get(struct engine *engine, const char *name); /* Makes a placeholder; NULL when out of memory. */
void hosts_free(struct engine *engine);

/* NULL if the name is NULL or the node is unknown. */
const struct labels *hosts_labels(const struct engine *engine, const char *name);

bool hosts_advertise(const struct engine *engine, const char *resource); /* Whether any node does. */
void hosts_each_resource(const struct engine *engine, void (*each)(void *context, const char *resource), void *context);

void hosts_place(struct engine *engine, struct account *account, struct host *host); /* host may be NULL. */

/* For a change of classes or policy: every host makes its offers anew. */
void hosts_withdraw_offers(struct engine *engine);

/* Works on one host that is due. False if there is none, or no memory. */
bool hosts_work(struct engine *engine, struct instant now);

/* Works off a few, for an answer that cannot wait for the next step. Returns whether none is left. */
bool hosts_catch_up(struct engine *engine);

void hosts_touch(struct engine *engine, struct host *host); /* It is counted again. Accepts NULL. */
