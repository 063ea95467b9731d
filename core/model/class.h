/* class.h: GPUClasses, which of them are in conflict, and which of them an object is charged to. Strings are borrowed.
 */
#pragma once

#include "model/facts.h"
#include "model/money.h"
#include "model/taint.h"

struct class {
    const char *name;
    int64_t created_ms;
    const char *vendor, *model, *profile; /* NULL if unset. */
    bool vgpu, stays_on_cordon, forbids_direct;
    int64_t max_count; /* 0 if unset. */
    int64_t weight;    /* Milli-units of the total that one unit adds. */
    int64_t memory;    /* Of one unit, in thousandths of a MiB; 0 if unset. */
    struct labels node_selector;
    struct tolerations tolerations;
    const char *resource, *device_class; /* Its source: one of the two. */
    struct price_list prices;            /* As its spec has them. Those in force are in cluster/prices.h. */

    const struct class *conflict; /* The earliest class that it clashes with. Set by classes_resolve. */
};

struct classes {
    struct class **items;
    size_t count;
};

/* Sorts by age and then by name, and sets each `conflict`. */
void classes_resolve(struct classes classes);

const struct class *classes_find(struct classes classes, const char *name);

/* The one that is not in conflict; NULL for none. `device_class` may be NULL. */
const struct class *classes_of_device_class(struct classes classes, const char *device_class);

bool classes_have_resource(struct classes classes, const char *resource);

/* The most units that one claim or VM takes. False if there is no limit. */
bool class_max_count(const struct class *class, int64_t *count);

/* Whether its selector matches these labels. Always false for a class in conflict, or one without a device plugin. */
bool class_serves(const struct class *class, struct labels node_labels);

/* Whether an object's units of `resource` count for this class. `node_labels` is NULL while its node is unknown. */
bool class_charges(const struct class *class, const char *resource, const struct facts *facts,
                   const struct labels *node_labels);
