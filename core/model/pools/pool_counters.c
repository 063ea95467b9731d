/* What is left of a pool's shared counters, and whether a partition still fits. */
#include "base/quantity.h"
#include "model/pools/pool_work.h"

/* A set's name, in a slice or in the pool. The first set of that name is the scope of its counters. */
struct set_name {
    struct index_key key;
    const struct counter_set *set;
};

struct remainder {
    struct index_key key;
    int64_t value, consumed;
    size_t packing; /* The one that `left` belongs to. */
    int64_t left;
};

static void name_set(struct pool_work *work, const void *scope, const struct counter_set *set) {
    struct set_name *name = pool_item(work, scope, set->name, sizeof *name);
    if (name && !name->set)
        name->set = set;
}

void pool_counters_add(struct pool_work *work, const struct slice *slice) {
    for (size_t i = 0; i < slice->counter_sets.count; i++) {
        const struct counter_set *set = &slice->counter_sets.items[i];
        work->counters.exist = true;
        name_set(work, slice, set);
        name_set(work, &work->counters, set);
        for (size_t j = 0; j < set->counters.count; j++) {
            const struct measure *counter = &set->counters.items[j];
            struct remainder *remainder = pool_item(work, set, counter->name, sizeof *remainder);
            if (remainder)
                remainder->value = counter->milli;
            if (counter->milli != AMOUNT_INVALID)
                continue;
            work->counters.invalid = true;
            POOL_NOTE(work, POOL_QUANTITY_INVALID, "counter %.63s of set %.63s is unreadable, negative or too large",
                      counter->name, set->name);
        }
    }
}

const struct counter_set *pool_counters_find(struct pool_work *work, const struct pool_device *device,
                                             const char *name) {
    const struct set_name *found = index_find(&work->index, device->slice, name);
    if (!found)
        found = index_find(&work->index, &work->counters, name);
    work->effort -= 2;
    if (found)
        return found->set;
    work->counters.invalid = true;
    POOL_NOTE(work, POOL_UNKNOWN_COUNTER, "device %.63s names counter set %.63s, which does not exist",
              device->key.name, name);
    return NULL;
}

static void add_draw(struct pool_work *work, struct pool_device *device, const struct counter_set *set,
                     const struct measure *amount) {
    struct remainder *from = set ? index_find(&work->index, set, amount->name) : NULL;
    work->effort--;
    if (from && device->holders)
        from->consumed = quantity_add(from->consumed, amount->milli);
    if (amount->milli == AMOUNT_INVALID || (from && from->consumed == AMOUNT_INVALID)) {
        work->counters.invalid = true;
        POOL_NOTE(work, POOL_QUANTITY_INVALID,
                  "what device %.63s consumes of counter %.63s is unreadable, negative or too large", device->key.name,
                  amount->name);
    }
    if (set && !from) {
        work->counters.invalid = true;
        POOL_NOTE(work, POOL_UNKNOWN_COUNTER, "device %.63s names counter %.63s, which set %.63s does not have",
                  device->key.name, amount->name, set->name);
    }
    if (from && from->consumed > from->value && !work->counters.overcommitted) {
        work->counters.overcommitted_at = (size_t)(device - work->devices);
        work->counters.overcommitted =
            pool_text(work, POOL_OVERCOMMITTED, "device %.63s takes more than is left of counter %.63s of set %.63s",
                      device->key.name, amount->name, set->name);
    }
    device->draws[device->draw_count++] = (struct draw){from, amount->milli};
}

void pool_counters_draw(struct pool_work *work, struct pool_device *device) {
    struct counter_sets consumes = device->device->consumes;
    size_t count = 0;
    for (size_t i = 0; i < consumes.count; i++)
        count += consumes.items[i].counters.count;
    device->draws = ARENA_NEW(&work->scratch, struct draw, count);
    for (size_t i = 0; device->draws && i < consumes.count; i++) {
        const struct counter_set *set = pool_counters_find(work, device, consumes.items[i].name);
        for (size_t j = 0; j < consumes.items[i].counters.count; j++)
            add_draw(work, device, set, &consumes.items[i].counters.items[j]);
    }
    if (device->holders)
        pool_compatibility_join(work, device);
}

void pool_packing_begin(struct pool_work *work) {
    work->counters.packing++;
}

/* Takes as it goes and gives back on failure, because a device may name one counter twice. */
bool pool_packing_take(struct pool_work *work, const struct pool_device *device) {
    if (!pool_compatibility_admits(work, device))
        return false;
    size_t taken = 0;
    work->effort -= device->draw_count / 4;
    for (; taken < device->draw_count; taken++) {
        struct remainder *from = device->draws[taken].from;
        if (from->packing != work->counters.packing) {
            from->packing = work->counters.packing;
            from->left = from->value - from->consumed;
        }
        if (from->left < device->draws[taken].milli)
            break;
        from->left -= device->draws[taken].milli;
    }
    if (taken == device->draw_count) {
        pool_compatibility_join(work, device);
        return true;
    }
    while (taken--)
        device->draws[taken].from->left += device->draws[taken].milli;
    return false;
}
