#include "model/amounts.h"

const struct amount *amounts_find(struct amounts amounts, const char *name) {
    for (size_t i = 0; i < amounts.count; i++)
        if (str_eq(amounts.items[i].name, name))
            return &amounts.items[i];
    return NULL;
}

int64_t amounts_get(struct amounts amounts, const char *name) {
    const struct amount *found = amounts_find(amounts, name);
    return found ? found->milli : 0;
}

struct amount *amounts_slot(struct amounts *amounts, const char *name, struct arena *arena) {
    const struct amount *found = amounts_find(*amounts, name);
    if (found)
        return &amounts->items[found - amounts->items];
    struct amount *items = ARENA_GROW(arena, amounts->items, amounts->count);
    if (!items)
        return NULL;
    amounts->items = items;
    items[amounts->count] = (struct amount){name, 0};
    return &items[amounts->count++];
}

bool amounts_equal(struct amounts a, struct amounts b) {
    for (size_t i = 0; i < a.count; i++) {
        const struct amount *other = amounts_find(b, a.items[i].name);
        if (!other || other->milli != a.items[i].milli)
            return false;
    }
    return a.count == b.count;
}
