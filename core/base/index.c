#include "base/index.h"

#include <stdlib.h>

#include "base/text.h"

enum { FEWEST_SLOTS = 16 };

struct index_slot {
    uint64_t hash;
    struct index_key *item;
};

static uint64_t hash_of(const void *scope, const char *name) {
    uint64_t state = text_digest(name, strlen(name)) ^ (uintptr_t)scope;
    return random_next(&state);
}

/* The slot that has the key, or the empty one where it belongs. */
static struct index_slot *probe(const struct index *index, uint64_t hash, const struct index_key *key) {
    for (size_t at = hash;; at++) {
        struct index_slot *slot = &index->slots[at & (index->size - 1)];
        if (!slot->item ||
            (slot->hash == hash && slot->item->scope == key->scope && strcmp(slot->item->name, key->name) == 0))
            return slot;
    }
}

void *index_find(const struct index *index, const void *scope, const char *name) {
    return index->count ? probe(index, hash_of(scope, name), &(struct index_key){scope, name})->item : NULL;
}

bool index_reserve(struct index *index, size_t count) {
    if (index->slots && count <= index->size / 3 * 2)
        return true;
    struct index larger = {.size = FEWEST_SLOTS, .count = index->count};
    while (count > larger.size / 3 * 2)
        larger.size *= 2;
    larger.slots = calloc(larger.size, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; index->slots && i < index->size; i++)
        if (index->slots[i].item)
            *probe(&larger, index->slots[i].hash, index->slots[i].item) = index->slots[i];
    free(index->slots);
    *index = larger;
    return true;
}

void *index_add(struct index *index, struct index_key *item) {
    if (!index_reserve(index, index->count + 1))
        return NULL;
    uint64_t hash = hash_of(item->scope, item->name);
    struct index_slot *slot = probe(index, hash, item);
    if (!slot->item) {
        *slot = (struct index_slot){hash, item};
        index->count++;
    }
    return slot->item;
}

void index_free(struct index *index) {
    free(index->slots);
    *index = (struct index){0};
}
