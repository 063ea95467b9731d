/* table.h: uthash and utlist, set up so that running out of memory is an error and not an exit. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

/* After HASH_ADD*: false means there was no memory and the item is not in the table. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

/* Adds a zeroed item whose key is a copy of `text`, in the flexible array `field`. `item` is NULL without memory. */
// NOLINTBEGIN(bugprone-macro-parentheses): `field` names a member.
#define HASH_ADD_NEW(head, field, text, item)             \
    do {                                                  \
        size_t length_ = strlen(text);                    \
        (item) = calloc(1, sizeof *(item) + length_ + 1); \
        if (!(item))                                      \
            break;                                        \
        memcpy((item)->field, text, length_ + 1);         \
        HASH_ADD(hh, head, field, length_, item);         \
        if (!HASH_ADDED(item)) {                          \
            free(item);                                   \
            (item) = NULL;                                \
        }                                                 \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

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
