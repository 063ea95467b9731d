/* index.h: finds items by a name within a scope, which is any address. For tables that only grow and are then dropped
 * whole, where uthash would cost too much to fill and to free. {0} is an empty index.
 * Ownership: an item begins with its key, and it and its name outlive the index. */
#pragma once

#include "base/util.h"

struct index_key {
    const void *scope;
    const char *name;
};

struct index {
    struct index_slot *slots;
    size_t size, count;
};

void *index_find(const struct index *index, const void *scope, const char *name); /* NULL if there is none. */

/* Returns the first item that was added with this key, which may be `item` itself. NULL when out of memory. */
void *index_add(struct index *index, struct index_key *item);

bool index_reserve(struct index *index, size_t count); /* Room for this many in all. False when out of memory. */
void index_free(struct index *index);                  /* Leaves it as {0}. */
