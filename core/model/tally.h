/* tally.h: milli-units by counter: one object's price, or the use of a whole subtree. {0} is empty.
 * Invariant: sums are exact in 128 bits, so taking away what was added always restores the tally.
 * Errors:    false means out of memory, and the tally may hold part of the change. */
#pragma once

#include "base/util.h"

/* Beside each counter's use, a tally keeps how much of that may soon be gone, how much a command only tries out,
 * how much is charged only in doubt and so not metered, and how much is on a node. The rest are for
 * hours: see budget/budgets.h. */
enum share {
    SHARE_ALL,
    SHARE_TERMINATING,
    SHARE_HELD,
    SHARE_PLANNED,
    SHARE_IN_DOUBT,
    SHARE_PLACED,
    SHARE_PREEMPTIBLE,
    SHARE_FIRM, /* The rest, where that is more convenient. */
    SHARE_PLACED_PREEMPTIBLE,
    SHARE_IDLE_FIRM, /* This and the next are only in a plan: see guarantees.h. */
    SHARE_IDLE_UNLENT,
    SHARE_WAITING, /* Beside the use, and no part of it. */
    SHARE_RATE,
    SHARE_DAY,
    SHARE_WEEK,
    SHARE_MONTH,
    SHARE_QUARTER,
    SHARE_YEAR,
};

/* Only a typedef can lower an alignment. It makes an item a quarter smaller. */
typedef __int128 __attribute__((aligned(8))) tally_sum;

struct tally_item {
    uint32_t counter;
    enum share share;
    tally_sum milli;
};

struct tally {
    struct tally_item *items; /* None is 0. */
    uint32_t count, capacity;
};

int64_t tally_get(const struct tally *tally, uint32_t counter, enum share share); /* Stops at INT64_MAX. */
__int128 tally_exact(const struct tally *tally, uint32_t counter, enum share share);
bool tally_add(struct tally *tally, uint32_t counter, enum share share, __int128 milli); /* Ignores NO_COUNTER. */
bool tally_merge(struct tally *tally, const struct tally *other, int times);             /* times may be negative. */
bool tally_raise(struct tally *tally, const struct tally *other); /* Each item becomes the larger of the two. */
/* Adds one share of `other` as the share `to`. */
bool tally_add_share(struct tally *tally, enum share to, const struct tally *other, enum share from, int times);
bool tally_equal(const struct tally *a, const struct tally *b);
void tally_free(struct tally *tally);
