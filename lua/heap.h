/* heap.h: the memory of one Lua state, in one mapping, which can be put back as it was.
 * The mapping's size is the cap on a script's memory. Nothing here calls malloc between heap_save and heap_restore, so
 * a call may be abandoned at any instruction. */
#pragma once

#include "base/util.h"

enum { HEAP_MIB = 16 };

struct heap;
struct heap *heap_new(void);       /* NULL when out of memory. */
void heap_free(struct heap *heap); /* Accepts NULL. */

/* As realloc, for a caller that knows each block's size. A new size of 0 frees. NULL when the heap is full. */
void *heap_resize(struct heap *heap, void *block, size_t old_size, size_t new_size);

bool heap_save(struct heap *heap);    /* At most once. False when out of memory. */
void heap_restore(struct heap *heap); /* Every block is as it was at heap_save, and later ones are gone. */
