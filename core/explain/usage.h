/* usage.h: who uses what and what is free, in full, for commands. Each is as of the last step.
 * Ownership: arrays live in the arena, and their names are the engine's, good until it next changes.
 * Errors:    running out of memory sets arena->failed. */
#pragma once

#include "base/calendar.h"
#include "explain/explain.h"

enum { NO_AMOUNT = -1 }; /* No limit, or not known. Amounts are milli-units, or milli-hours. */

#define SPEND_PREFIX "spend." /* Of the key of a limit on money. */

struct key_use {
    const char *key, *counter; /* As its budget spells it, and the shortest spelling. */
    int64_t used, limit;       /* Of the whole subtree. */
    int64_t own, placed;       /* In the tenant's own namespace; on nodes. NO_AMOUNT for hours. */
    const char *period;        /* NULL unless these are hours. */
    enum enforcement enforcement;
    bool implied;    /* It has no limit or guarantee, and counts again what a class does. */
    int64_t waiting; /* What the subtree's pods in the queue ask for. */
    int64_t guaranteed, borrowed, lent;
    const char *dates;  /* Of hours between two dates, as "2027-03-01 to 2027-08-31"; else NULL. */
    int64_t granted;    /* What grants add to the limit now. */
    const char *grants; /* Those and the ones to come, in words; NULL for none. */
    bool money;         /* It has a period, and its amounts are thousandths of the currency. */
    bool of_status;     /* What waits, is guaranteed and is borrowed is known, although `own` is not. */
};

struct tenant_use {
    const char *name, *fault;
    struct tenant_use *parent, *children, *next; /* By name. A cycle is cut, so each of its members is a root. */
    bool in_cycle;
    bool unbudgeted;          /* Neither it nor any tenant above has a limit of any sort. */
    enum when_full when_full; /* Its own, or else the nearest above. */
    struct key_use *keys;     /* Those with a limit, a guarantee or use, by name; then the hours. */
    size_t key_count;
};

/* The first root. */
struct tenant_use *usage_of_tenants(struct explainer *explainer, struct arena *arena);

/* One alone, without its hours and what it lends. */
struct tenant;
struct tenant_use usage_of_tenant(struct explainer *explainer, struct tenant *tenant, struct arena *arena);

/* Appends one grant to the words in `grants`. `from` is NULL once it has begun, and `reason` may be. */
void usage_put_grant(struct buf *text, const struct key_use *use, int64_t milli, const char *from, const char *until,
                     const char *reason);

/* Fills in `granted` and `grants` for one of its limits. */
void usage_add_grants(const struct explainer *explainer, struct tenant *tenant, struct key_use *use,
                      struct arena *arena);

/* What one object is charged. A VM stands for its launchers and claims, which share their units. */
struct object_use {
    const char *kind, *name, *key, *node, *state;
    const char *through; /* For a VM: those objects. Else NULL. */
    int64_t milli;
    bool implied, preemptible;
    uint32_t since; /* Unix seconds: when it got its devices; 0 if it has none yet. */
};

/* Of one namespace, by kind, name and key. For each key they add up to the tenant's `own`. */
struct object_use *usage_of_objects(struct explainer *explainer, const char *namespace, struct arena *arena,
                                    size_t *count);

/* What a node has of a class, or of a resource that no class there serves. For DRA there is one for each pool. */
struct node_capacity {
    const char *class, *source, *node, *pool;
    int64_t allocatable, used, free;
    const char *reason, *text; /* Why it does not count; NULL if it does. */
};

/* By class and node. */
struct node_capacity *capacity_of_nodes(struct explainer *explainer, struct arena *arena, size_t *count);

struct class_capacity {
    const char *class, *source, *conflict;
    bool dra;
    int64_t free, max_free, shortfall;
};

/* By name. */
struct class_capacity *capacity_of_classes(struct explainer *explainer, struct arena *arena, size_t *count);
