/* page.h: the text in a GPULedger's `data`.
 *
 *     v1 UID GENERATION          the format's version, and the seal
 *     F RESOURCE=RV ...          the floors
 *     H ...                      one line a hold (hold.h)
 */
#pragma once

#include "ledger/hold.h"

enum { PAGE_VERSION = 1, PAGE_MAX_FLOORS = 32 };

struct floor {
    char resource[64];
    rv_t rv;
};

struct floors {
    struct floor items[PAGE_MAX_FLOORS];
    size_t count;
    bool overflowed; /* One was lost for want of room, so these cannot be written. */
};

rv_t floors_get(const struct floors *floors, const char *resource);
void floors_raise(struct floors *floors, const char *resource, rv_t rv); /* Never lowers one. */

enum seal {
    SEAL_BROKEN, /* New, copied, edited by hand, or unreadable. */
    SEAL_INTACT,
    SEAL_LATER, /* Written in a format of a later release. */
};

/* Reads the first two lines against the object's metadata. With SEAL_INTACT, *holds is the rest of the text. */
enum seal page_read_head(const char *data, const char *uid, int64_t generation, struct floors *floors,
                         const char **holds);
void page_write_head(struct buf *out, const char *uid, int64_t generation, const struct floors *floors);
void page_write_hold(struct buf *out, const struct hold *hold);
