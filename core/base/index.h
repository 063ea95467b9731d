/* index.h: a uthash table whose key is a name within a scope, which is any address. It only grows, and is then dropped
 * whole. {0} is an empty index.
 * Ownership: an item begins with its key, and it and its name outlive the index. */
#pragma once

#include "base/arena.h"

struct index_key {
    const void *scope;
    const char *name;
};

struct index {
    struct index_entry *entries;
    struct arena arena;
    size_t count;
};

void *index_find(const struct index *index, const void *scope, const char *name); /* NULL if there is none. */

/* Returns the first item that was added with this key, which may be `item` itself. NULL when out of memory. */
void *index_add(struct index *index, struct index_key *item);

void index_free(struct index *index); /* Leaves it as {0}. */
