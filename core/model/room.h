/* room.h: what a whole gang asks for, as the facts of each kind of pod and their numbers. {0} is empty. Its text is:
 *
 *     1 nvidia.com/gpu=2 | 4 nvidia.com/gpu=8 @select:pool=a
 *
 * Errors: running out of memory sets arena->failed. */
#pragma once

#include "model/price.h"

enum { ROOM_MAX_PARTS = 256, ROOM_MAX_PODS = 1000 * 1000 };

struct gang_room {
    struct room_part {
        int64_t pods;
        const char *facts;
    } * parts;
    size_t count;
    int64_t pods;
};

/* Only what the price of a pod without a node depends on is kept of the facts. A pod with no devices adds nothing. */
void room_add(struct gang_room *room, const struct facts *facts, int64_t pods, struct arena *arena);

/* Short enough for a hold, if the amounts alone are. Leaving out a selector can only raise the price. */
const char *room_format(const struct gang_room *room, struct arena *arena);

struct gang_room room_parse(const char *text, struct arena *arena); /* Leaves out a part that cannot be read. */

bool room_price(const struct pricing *pricing, const struct gang_room *room, struct tally *price); /* Adds to it. */
