#include "model/tally.h"

#include <stdlib.h>

#include "model/counters.h"

enum { USUAL_COUNTERS = 3 }; /* A class, its resource name and the total. Each share adds so many items. */

static struct tally_item *find(const struct tally *tally, uint32_t counter, enum share share) {
    for (uint32_t i = 0; i < tally->count; i++)
        if (tally->items[i].counter == counter && tally->items[i].share == share)
            return &tally->items[i];
    return NULL;
}

bool tally_add(struct tally *tally, uint32_t counter, enum share share, __int128 milli) {
    if (milli == 0 || counter == NO_COUNTER)
        return true;
    struct tally_item *item = find(tally, counter, share);
    if (item) {
        item->milli += milli;
        if (item->milli == 0)
            *item = tally->items[--tally->count];
        return true;
    }
    if (tally->count == tally->capacity) {
        uint32_t capacity = tally->capacity + (tally->capacity < 8 * USUAL_COUNTERS ? USUAL_COUNTERS : tally->capacity);
        struct tally_item *items = reallocarray(tally->items, capacity, sizeof *items);
        if (!items)
            return false;
        tally->items = items;
        tally->capacity = capacity;
    }
    tally->items[tally->count++] = (struct tally_item){counter, share, milli};
    return true;
}

__int128 tally_exact(const struct tally *tally, uint32_t counter, enum share share) {
    const struct tally_item *item = find(tally, counter, share);
    return item ? item->milli : 0;
}

int64_t tally_get(const struct tally *tally, uint32_t counter, enum share share) {
    __int128 milli = tally_exact(tally, counter, share);
    return milli > INT64_MAX ? INT64_MAX : milli < -INT64_MAX ? -INT64_MAX : (int64_t)milli;
}

bool tally_merge(struct tally *tally, const struct tally *other, int times) {
    for (uint32_t i = 0; i < other->count; i++)
        if (!tally_add(tally, other->items[i].counter, other->items[i].share, other->items[i].milli * times))
            return false;
    return true;
}

bool tally_add_share(struct tally *tally, enum share to, const struct tally *other, enum share from, int times) {
    for (uint32_t i = 0; i < other->count; i++)
        if (other->items[i].share == from &&
            !tally_add(tally, other->items[i].counter, to, other->items[i].milli * times))
            return false;
    return true;
}

bool tally_equal(const struct tally *a, const struct tally *b) {
    bool same = a->count == b->count;
    for (uint32_t i = 0; same && i < a->count; i++)
        same = a->items[i].milli == tally_exact(b, a->items[i].counter, a->items[i].share);
    return same;
}

bool tally_raise(struct tally *tally, const struct tally *other) {
    for (uint32_t i = 0; i < other->count; i++) {
        const struct tally_item *theirs = &other->items[i], *ours = find(tally, theirs->counter, theirs->share);
        __int128 gap = theirs->milli - (ours ? ours->milli : 0);
        if (gap > 0 && !tally_add(tally, theirs->counter, theirs->share, gap))
            return false;
    }
    return true;
}

void tally_free(struct tally *tally) {
    free(tally->items);
    *tally = (struct tally){0};
}
