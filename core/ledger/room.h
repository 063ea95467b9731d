/* room.h: how full the ledger is, in all and by namespace. A cap on each keeps one from crowding out the rest. */
#pragma once

#include "ledger/hold.h"

enum {
    ROOM_HOLDS = 1024,
    ROOM_BYTES = 128 * 1024,
    ROOM_NAMESPACE_HOLDS = 256,
    ROOM_NAMESPACE_BYTES = 32 * 1024,
    ROOM_NAMESPACE_HOLDS_WHEN_CROWDED = 8, /* Once the ledger is half full. */
};

struct fill {
    size_t holds, bytes;
};

/* {0} is empty. */
struct room {
    struct fill all;
    struct room_share *shares;
};

bool room_has(const struct room *room, const struct hold *hold);
bool room_take(struct room *room, const struct hold *hold); /* Even if there is none. False when out of memory. */
void room_give_back(struct room *room, const struct hold *hold);
