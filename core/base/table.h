/* table.h: uthash and utlist, set up so that running out of memory is an error and not an exit. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* After HASH_ADD*: false means there was no memory and the item is not in the table. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

/* Empties a table and passes each item to `destroy`. */
#define HASH_FREE_ALL(head, destroy)                 \
    do {                                             \
        __typeof__(head) item_ = (head);             \
        HASH_CLEAR(hh, head);                        \
        while (item_) {                              \
            __typeof__(head) next_ = item_->hh.next; \
            destroy(item_);                          \
            item_ = next_;                           \
        }                                            \
    } while (0)

/* The analyzer cannot follow the links that removal relies on, and reports paths on which they are broken. */
#ifdef __clang_analyzer__
void table_unlink(void *head, void *item);
#undef HASH_DEL
#undef DL_DELETE2
#define HASH_DEL(head, item) table_unlink(&(head), item)
#define DL_DELETE2(head, item, prev, next) table_unlink(&(head), item)
#endif
