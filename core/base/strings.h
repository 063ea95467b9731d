/* strings.h: builds a `struct strings` in an arena, starting from {0}. */
#pragma once

#include "base/arena.h"

/* The text is borrowed. False, with the list as it was, if the text is NULL or the arena is out of memory. */
static inline bool strings_add(struct strings *list, const char *text, struct arena *arena) {
    const char **items = text ? ARENA_GROW(arena, list->items, list->count) : NULL;
    if (!items)
        return false;
    list->items = items;
    items[list->count++] = text;
    return true;
}
