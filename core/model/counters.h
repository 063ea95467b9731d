/* counters.h: numbers the keys that are worth counting, by their shortest spelling. A number is never reused.
 * Only classes, limits and usage records add keys, so a tenant cannot make the sums grow by inventing resource names.
 * {0} is empty. */
#pragma once

#include "base/util.h"

enum { NO_COUNTER = 0 };

struct counters {
    struct counter *by_name;
    const char **names; /* By number, from 1. */
    uint32_t count;
};

uint32_t counters_find(const struct counters *counters, const char *name); /* NO_COUNTER if it is not counted. */
uint32_t counters_add(struct counters *counters, const char *name);        /* NO_COUNTER when out of memory. */
const char *counters_name(const struct counters *counters, uint32_t counter);
void counters_free(struct counters *counters);
