/* sorting.h: sorting arrays that may be NULL. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

static inline void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (items)
        qsort(items, count, size, compare);
}

/* For items that begin with their name. */
static inline int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
