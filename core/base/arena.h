/* arena.h: many allocations that are freed together. {0} is an empty arena, and an arena may be moved by assignment.
 * Errors: NULL when out of memory, which also sets `failed`, so a decoder may check once at its end. */
#pragma once

#include "base/util.h"

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t room;
    bool failed;
};

void *arena_alloc(struct arena *arena, size_t size);               /* Not zeroed; aligned for pointers and int64_t. */
void *arena_array(struct arena *arena, size_t count, size_t size); /* Zeroed. Not NULL for a count of 0. */
char *arena_strdup(struct arena *arena, const char *text);         /* NULL stays NULL. */
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
size_t arena_size(const struct arena *arena);
void arena_reserve(struct arena *arena, size_t size); /* A hint: about this much is coming. */
void arena_free(struct arena *arena);                 /* Leaves it as {0}. The arena may live in its own memory. */

#define ARENA_NEW(arena, type, count) ((type *)arena_array(arena, count, sizeof(type)))

/* Room for one more item in an array that was built only by this macro, starting from NULL. The array may move. */
#define ARENA_GROW(arena, items, count) ((__typeof__(items))arena_grow(arena, items, count, sizeof *(items)))
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);

/* Appends to an array that ARENA_GROW makes, or drops the item when out of memory. */
#define ARENA_APPEND(arena, items, count, ...)                      \
    do {                                                            \
        __typeof__(items) grown_ = ARENA_GROW(arena, items, count); \
        if (grown_) {                                               \
            (items) = grown_;                                       \
            grown_[(count)++] = (__typeof__(*grown_)){__VA_ARGS__}; \
        }                                                           \
    } while (0)
