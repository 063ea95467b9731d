/* amounts.h: quantities by resource name, in the order they were first named. Names are borrowed. {0} is empty. */
#pragma once

#include "base/arena.h"

struct amount {
    const char *name;
    int64_t milli;
};

struct amounts {
    struct amount *items;
    size_t count;
};

enum { AMOUNTS_MAX = 256 }; /* Callers stop here, which keeps the linear search cheap. */

const struct amount *amounts_find(struct amounts amounts, const char *name); /* NULL if absent. */
int64_t amounts_get(struct amounts amounts, const char *name);               /* 0 if absent. */

/* The amount of that name, added as 0 if need be. NULL when the arena is out of memory. */
struct amount *amounts_slot(struct amounts *amounts, const char *name, struct arena *arena);

bool amounts_equal(struct amounts a, struct amounts b);
