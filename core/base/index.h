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
    struct arena arena; /* Also for what items point to, if that is to go with the index. */
    size_t count;
};

void *index_find(const struct index *index, const void *scope, const char *name); /* NULL if there is none. */

/* Returns the first item that was added with this key, which may be `item` itself. NULL when out of memory. */
void *index_add(struct index *index, struct index_key *item);

/* The item of `size` bytes with this key, zeroed but for the key if it is new. The index then owns it and a copy of its
 * name. NULL when out of memory. */
void *index_get(struct index *index, const void *scope, const char *name, size_t size);

void index_free(struct index *index); /* Leaves it as {0}. */
