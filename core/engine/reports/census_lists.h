/* census_lists.h: how census.c and census_stocks.c grow and sort their arrays. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/arena.h"

/* Appends to an array in the arena, or drops the item when out of memory. */
#define APPEND(arena, items, count, ...)                           \
    do {                                                           \
        __typeof__(items) grown = ARENA_GROW(arena, items, count); \
        if (grown) {                                               \
            (items) = grown;                                       \
            grown[(count)++] = (__typeof__(*grown)){__VA_ARGS__};  \
        }                                                          \
    } while (0)

static inline void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (items)
        qsort(items, count, size, compare);
}

/* For items that begin with their name. */
static inline int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
