#include "codec/owners.h"

#include "model/labels.h"

static struct labels identities(const cJSON *object, owner_identity *identify, struct arena *arena) {
    struct labels set = {0};
    const cJSON *reference;
    cJSON_ArrayForEach (reference, json_list(object, "metadata.ownerReferences")) {
        const char *identity = identify(reference, arena);
        struct label *items = identity ? ARENA_GROW(arena, set.items, set.count) : NULL;
        if (!items)
            continue;
        items[set.count++] = (struct label){identity, ""};
        set.items = items;
    }
    labels_sort(&set);
    return set;
}

bool owners_gained(const cJSON *object, const cJSON *other, owner_identity *identify, struct arena *arena) {
    struct labels own = identities(object, identify, arena);
    return own.count && !labels_contain(identities(other, identify, arena), own);
}
