#include "base/index.h"

#define HASH_KEYCMP(a, b, length) keys_differ(a, b)
#define uthash_malloc(size) arena_alloc(&index->arena, size)
#define uthash_free(bytes, size) ((void)0)
#include "base/table.h"
#include "base/text.h"

enum { FIRST_BYTES = 2048 }; /* The table and two dozen entries: there is an index for each pool. */

struct index_entry {
    UT_hash_handle hh; /* Its key is the item. */
};

static bool keys_differ(const struct index_key *a, const struct index_key *b) {
    return a->scope != b->scope || strcmp(a->name, b->name) != 0;
}

static unsigned hash_of(const struct index_key *key) {
    return (unsigned)random_next(&(uint64_t){text_digest(key->name, strlen(key->name)) ^ (uintptr_t)key->scope});
}

static void *find(const struct index *index, const struct index_key *key, unsigned hash) {
    struct index_entry *entry;
    HASH_FIND_BYHASHVALUE(hh, index->entries, key, sizeof *key, hash, entry);
    return entry ? (void *)entry->hh.key : NULL;
}

void *index_find(const struct index *index, const void *scope, const char *name) {
    struct index_key key = {scope, name};
    return index->count ? find(index, &key, hash_of(&key)) : NULL;
}

void *index_add(struct index *index, struct index_key *item) {
    unsigned hash = hash_of(item);
    void *first = find(index, item, hash);
    if (first)
        return first;
    arena_reserve(&index->arena, index->count ? 0 : FIRST_BYTES);
    struct index_entry *entry = ARENA_NEW(&index->arena, struct index_entry, 1);
    if (!entry)
        return NULL;
    HASH_ADD_KEYPTR_BYHASHVALUE(hh, index->entries, item, sizeof *item, hash, entry);
    index->count += HASH_ADDED(entry);
    return HASH_ADDED(entry) ? item : NULL;
}

void *index_get(struct index *index, const void *scope, const char *name, size_t size) {
    struct index_key *item = index_find(index, scope, name);
    if (item || !(item = arena_array(&index->arena, 1, size)))
        return item;
    *item = (struct index_key){scope, arena_strdup(&index->arena, name)};
    return item->name ? index_add(index, item) : NULL;
}

void index_free(struct index *index) {
    arena_free(&index->arena);
    *index = (struct index){0};
}
