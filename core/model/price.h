/* price.h: what an object's facts add to each counter under the present classes. Pure. */
#pragma once

#include "model/class.h"
#include "model/counters.h"
#include "model/device_class.h"
#include "model/tally.h"

/* What may be of a GPUClass that does not exist. A limit on such a class is a limit on this, so that it still holds
 * when the class comes back. It is no budget key. */
#define UNCLASSED_COUNTER "(no class)"

struct pricing {
    struct classes classes;
    struct device_classes device_classes;
    struct counters counters;
    struct strings resource_prefixes, device_class_suffixes; /* Of the names that are guarded. Borrowed. */
};

/* Adds to `price`. `node_labels` is NULL while the object's node is unknown. False when out of memory. */
bool price_facts(const struct pricing *pricing, const struct facts *facts, const struct labels *node_labels,
                 struct tally *price);

/* Adds what `milli` of a class cost. */
bool price_class(const struct pricing *pricing, const struct class *class, int64_t milli, struct tally *price);

/* Adds what `milli` devices of a DeviceClass cost. */
bool price_devices(const struct pricing *pricing, const char *device_class, int64_t milli, struct tally *price);

/* The resource name of the memory that one of a pod's amounts gets, if its price lacks that because a class that it may
 * land on gives no memory. Otherwise NULL. */
const char *price_unknown_memory(const struct pricing *pricing, struct amount amount, const struct facts *facts,
                                 const struct labels *node_labels);

/* The DeviceClass that a pod's units of `resource` are also priced as, or NULL. */
const char *price_backing(const struct pricing *pricing, const char *resource, const struct facts *facts);
