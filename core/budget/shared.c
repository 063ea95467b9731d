#include "budget/shared.h"

static bool add_group(const struct sharer *first, const struct sharer *end, struct tally *shared) {
    struct tally parts[SHARED_MAX_PARTS] = {0}, dearest = {0};
    bool ok = true;
    for (const struct sharer *each = first; each != end; each++)
        ok &= each->group != first->group || tally_merge(&parts[each->part], each->charge, 1);
    for (size_t i = 0; i < SHARED_MAX_PARTS; i++) {
        ok &= tally_raise(&dearest, &parts[i]) && tally_merge(shared, &parts[i], 1);
        tally_free(&parts[i]);
    }
    ok &= tally_merge(shared, &dearest, -1);
    tally_free(&dearest);
    return ok;
}

bool shared_charge(const struct sharer *sharers, size_t count, struct tally *shared) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        size_t first = 0;
        while (sharers[first].group != sharers[i].group)
            first++;
        ok = first != i || add_group(sharers + i, sharers + count, shared);
    }
    return ok;
}
