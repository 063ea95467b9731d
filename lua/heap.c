#include "lua/heap.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    HEAP_BYTES = HEAP_MIB << 20,
    GRAIN = 16,
    SMALL_BITS = 8, /* Up to 2^8 bytes there is a bin for every GRAIN; above, four for every doubling. */
    SMALL_BINS = (1 << SMALL_BITS) / GRAIN,
    BINS = SMALL_BINS + 4 * (24 - SMALL_BITS),
    CHUNK = 64 << 10,    /* A multiple of every page size. Calls keep at least this much resident between them. */
    GAP_GRAINS_MIN = 64, /* A shorter stretch of free memory is quicker to copy than to skip. */
};
_Static_assert(HEAP_BYTES <= 1 << 24, "the largest bin must hold the whole heap");

struct span {
    uint32_t start, length;
};

struct heap {
    char *base;
    size_t top; /* Nothing above this offset has been handed out. */
    void *free_blocks[BINS];

    size_t saved_top, span_count;
    struct span *spans; /* What was in use at heap_save. */
    char *saved;        /* Their bytes, back to back. */
};

static size_t bin_of(size_t size) {
    if (size <= 1 << SMALL_BITS)
        return (size - 1) / GRAIN;
    size_t bits = 63 - (size_t)__builtin_clzll(size - 1);
    return SMALL_BINS + 4 * (bits - SMALL_BITS) + ((size - 1) >> (bits - 2) & 3);
}

static size_t bin_size(size_t bin) {
    if (bin < SMALL_BINS)
        return (bin + 1) * GRAIN;
    size_t step = bin - SMALL_BINS;
    return (5 + step % 4) << (SMALL_BITS - 2 + step / 4);
}

struct heap *heap_new(void) {
    struct heap *heap = calloc(1, sizeof *heap);
    if (!heap)
        return NULL;
    heap->base = mmap(NULL, HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (heap->base == MAP_FAILED) {
        free(heap);
        return NULL;
    }
    madvise(heap->base, HEAP_BYTES, MADV_NOHUGEPAGE); /* One huge page is many times a policy's size. */
    return heap;
}

void heap_free(struct heap *heap) {
    if (!heap)
        return;
    munmap(heap->base, HEAP_BYTES);
    free(heap->spans);
    free(heap->saved);
    free(heap);
}

static void *take(struct heap *heap, size_t size) {
    if (size > HEAP_BYTES)
        return NULL;
    size_t bin = bin_of(size);
    void *block = heap->free_blocks[bin];
    if (block) {
        heap->free_blocks[bin] = *(void **)block;
    } else if (bin_size(bin) <= HEAP_BYTES - heap->top) {
        block = heap->base + heap->top;
        heap->top += bin_size(bin);
    }
    return block;
}

void *heap_resize(struct heap *heap, void *block, size_t old_size, size_t new_size) {
    void *moved = NULL;
    if (new_size > 0) {
        if (block && bin_of(new_size) == bin_of(old_size))
            return block;
        moved = take(heap, new_size);
        if (!moved || !block)
            return moved;
        memcpy(moved, block, old_size < new_size ? old_size : new_size);
    }
    if (block) {
        void **list = &heap->free_blocks[bin_of(old_size)];
        *(void **)block = *list;
        *list = block;
    }
    return moved;
}

/* Gives the whole chunks between two offsets back to the system. */
static void release(struct heap *heap, size_t from, size_t to) {
    from = (from + CHUNK - 1) / CHUNK * CHUNK;
    to = to / CHUNK * CHUNK;
    if (from < to)
        madvise(heap->base + from, to - from, MADV_DONTNEED);
}

/* Leaves out what loading threw away, so that a call's cost follows what the policy keeps. Returns the bytes kept. */
static size_t find_spans(struct heap *heap, bool *is_free) {
    for (size_t bin = 0; bin < BINS; bin++)
        for (char *block = heap->free_blocks[bin]; block; block = *(void **)block)
            memset(is_free + (block - heap->base) / GRAIN, true, bin_size(bin) / GRAIN);

    struct span *last = NULL;
    size_t bytes = 0;
    for (size_t at = 0; at < heap->top; at += GRAIN) {
        if (is_free[at / GRAIN])
            continue;
        if (!last || (at - last->start - last->length) / GRAIN >= GAP_GRAINS_MIN) {
            last = &heap->spans[heap->span_count++];
            last->start = (uint32_t)at;
        }
        bytes += at + GRAIN - last->start - last->length;
        last->length = (uint32_t)(at + GRAIN - last->start);
    }
    return bytes;
}

bool heap_save(struct heap *heap) {
    size_t grains = heap->top / GRAIN;
    bool *is_free = calloc(grains + 1, sizeof *is_free);
    heap->spans = calloc(grains / GAP_GRAINS_MIN + 1, sizeof *heap->spans);
    if (is_free && heap->spans)
        heap->saved = malloc(find_spans(heap, is_free) + 1);
    free(is_free);
    if (!heap->saved)
        return false;

    char *to = heap->saved;
    size_t end = 0;
    for (const struct span *span = heap->spans; span < heap->spans + heap->span_count; span++) {
        to = mempcpy(to, heap->base + span->start, span->length);
        release(heap, end, span->start);
        end = span->start + span->length;
    }
    release(heap, end, HEAP_BYTES);
    heap->top = heap->saved_top = end;
    memset(heap->free_blocks, 0, sizeof heap->free_blocks);
    return true;
}

void heap_restore(struct heap *heap) {
    const char *from = heap->saved;
    for (const struct span *span = heap->spans; span < heap->spans + heap->span_count; span++) {
        memcpy(heap->base + span->start, from, span->length);
        from += span->length;
    }
    if (heap->top > heap->saved_top + CHUNK)
        release(heap, heap->saved_top + CHUNK, HEAP_BYTES);
    heap->top = heap->saved_top;
    memset(heap->free_blocks, 0, sizeof heap->free_blocks);
}
