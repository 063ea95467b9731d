/* price.h: what an object's facts add to each counter under the present classes. Pure. */
#pragma once

#include "model/class.h"
#include "model/counters.h"
#include "model/device_class.h"
#include "model/tally.h"

struct tariff {
    struct classes classes;
    struct device_classes device_classes;
    struct counters counters;
};

/* Adds to `price`. `node_labels` is NULL while the object's node is unknown. False when out of memory. */
bool price_facts(const struct tariff *tariff, const struct facts *facts, const struct labels *node_labels,
                 struct tally *price);

/* Adds what `milli` of a class cost. */
bool price_class(const struct tariff *tariff, const struct class *class, int64_t milli, struct tally *price);

/* Adds what `milli` devices of a DeviceClass cost. */
bool price_devices(const struct tariff *tariff, const char *device_class, int64_t milli, struct tally *price);

/* The DeviceClass that a pod's units of `resource` are also priced as, or NULL. */
const char *price_backing(const struct tariff *tariff, const char *resource, const struct facts *facts);
