#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Most arenas hold one small record for a long time, so chunks start small. */
enum { FIRST_CHUNK = 256, LARGEST_CHUNK = 64 * 1024, ALIGNMENT = 8 };

/* For fuzzing: AddressSanitizer then sees where each allocation ends, and not only each chunk. */
#ifdef ARENA_GUARDS
#include <sanitizer/asan_interface.h>
enum { GUARD = 16 };
#else
enum { GUARD = 0 };
#define ASAN_POISON_MEMORY_REGION(bytes, size) ((void)0)
#endif

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
    char bytes[];
};

static char *add_chunk(struct arena *arena, size_t size) {
    struct arena_chunk *chunk = size < SIZE_MAX / 2 ? malloc(sizeof *chunk + size) : NULL;
    if (!chunk)
        return NULL;
    *chunk = (struct arena_chunk){arena->chunks, size};
    arena->chunks = chunk;
    return chunk->bytes;
}

void arena_reserve(struct arena *arena, size_t size) {
    char *bytes = size > arena->room ? add_chunk(arena, size) : NULL;
    if (bytes) {
        arena->next = bytes;
        arena->room = size;
    }
}

void *arena_alloc(struct arena *arena, size_t size) {
    size_t padded =
        size < SIZE_MAX / 2 ? ((size ? size : 1) + GUARD + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1) : SIZE_MAX;
    if (padded > arena->room) {
        size_t usual = arena->chunks ? arena->chunks->size : FIRST_CHUNK;
        if (arena->chunks && arena->chunks->previous)
            usual += usual / 2;
        usual = usual < LARGEST_CHUNK ? usual : LARGEST_CHUNK;
        arena_reserve(arena, padded > usual ? padded : usual);
    }
    if (padded > arena->room) {
        arena->failed = true;
        return NULL;
    }
    void *bytes = arena->next;
    arena->next += padded;
    arena->room -= padded;
    ASAN_POISON_MEMORY_REGION((char *)bytes + size, padded - size);
    return bytes;
}

void *arena_array(struct arena *arena, size_t count, size_t size) {
    size_t total = 0;
    void *bytes = arena_alloc(arena, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
    return bytes ? memset(bytes, 0, total) : NULL;
}

/* The capacity is the next power of two, so it need not be stored. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size) {
    if (count & (count - 1))
        return items;
    void *larger = arena_array(arena, count ? count * 2 : 1, size);
    return larger && count ? memcpy(larger, items, count * size) : larger;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    if (copy) {
        memcpy(copy, text, length);
        copy[length] = '\0';
    }
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text) {
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_printf(struct arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = arena_alloc(arena, length < 0 ? SIZE_MAX : (size_t)length + 1);
    if (text) {
        va_start(args, format);
        vsnprintf(text, (size_t)length + 1, format, args);
        va_end(args);
    }
    return text;
}

size_t arena_size(const struct arena *arena) {
    size_t size = 0;
    for (const struct arena_chunk *chunk = arena->chunks; chunk; chunk = chunk->previous)
        size += chunk->size;
    return size;
}

/* The arena may itself lie in one of its chunks. */
void arena_free(struct arena *arena) {
    struct arena_chunk *chunk = arena->chunks;
    *arena = (struct arena){0};
    while (chunk) {
        struct arena_chunk *previous = chunk->previous;
        free(chunk);
        chunk = previous;
    }
}
