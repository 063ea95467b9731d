/* tombstones.h: the uids of objects that were deleted lately, for a hold that a replica learns of only afterwards.
 * Each is kept for 60 to 90 s. They go a generation at a time, since one by one they would leave holes all over the
 * heap. {0} is empty. */
#pragma once

#include "base/arena.h"
#include "base/index.h"

enum { TOMBSTONE_GENERATIONS = 3 };

struct tombstones {
    struct generation {
        struct arena arena;
        struct index uids;
    } generations[TOMBSTONE_GENERATIONS]; /* The youngest first. */
    int64_t ages_at_ms;
};

void tombstones_add(struct tombstones *tombstones, const char *uid, int64_t now_ms); /* Nothing, without memory. */
bool tombstones_have(const struct tombstones *tombstones, const char *uid);
void tombstones_age(struct tombstones *tombstones, int64_t now_ms); /* Forgets the old ones. */
void tombstones_free(struct tombstones *tombstones);                /* Leaves it as {0}. */
