/* lists.h: appends to arrays in an arena. False, with the array as it was, when out of memory. */
#pragma once

#include "base/strings.h"

#define LIST_APPEND(arena, items, count, ...)                       \
    ({                                                              \
        __typeof__(items) grown_ = ARENA_GROW(arena, items, count); \
        if (grown_)                                                 \
            ((items) = grown_)[(count)++] = (__VA_ARGS__);          \
        grown_ != NULL;                                             \
    })

/* Adds a copy. False too if the list has it already, and for NULL. */
static inline bool list_add_new(struct strings *list, const char *text, struct arena *arena) {
    return !strings_have(*list, text) && strings_add(list, arena_strdup(arena, text), arena);
}
