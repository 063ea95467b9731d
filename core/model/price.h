/* price.h: what an object's facts add to each counter under the present classes. Pure. */
#pragma once

#include "model/class.h"
#include "model/counters.h"
#include "model/tally.h"

struct tariff {
    struct classes classes;
    struct counters counters;
};

/* Adds to `price`. `node_labels` is NULL while the object's node is unknown. False when out of memory. */
bool price_facts(const struct tariff *tariff, const struct facts *facts, const struct labels *node_labels,
                 struct tally *price);

/* What one unit of `resource` adds to the total: the highest weight among the classes that it is charged to, or, if
 * there is none, among all with that resource name. */
int64_t price_weight(const struct tariff *tariff, const char *resource, const struct facts *facts,
                     const struct labels *node_labels);

/* Adds what `milli` of a class with a device plugin source cost. */
bool price_class(const struct tariff *tariff, const struct class *class, int64_t milli, struct tally *price);
