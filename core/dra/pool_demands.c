/* The DRA classes whose free units are wanted of each pool, and their sums over all pools. */
#include "cluster/nodes.h"
#include "dra/private.h"

bool pool_demands_build(struct pools *pools) {
    if (pools->demands.built_at)
        return true;
    struct classes classes = pools->pricing->classes;
    struct arena *arena = &pools->demands.arena;
    pools->demands.items = ARENA_NEW(arena, struct pool_demand, classes.count);
    pools->demands.sums = ARENA_NEW(arena, struct demand_sum, classes.count);
    for (size_t i = 0; i < classes.count && !arena->failed; i++) {
        const struct device_class *source =
            device_classes_find(pools->pricing->device_classes, classes.items[i]->device_class);
        if (source && source->understood)
            pools->demands.items[pools->demands.count++] =
                (struct pool_demand){.class = classes.items[i], .selector = source->terms};
    }
    if (arena->failed) {
        pool_demands_drop(pools);
        return false;
    }
    pools->demands.built_at = ++pools->now;
    return true;
}

void pool_demands_drop(struct pools *pools) {
    arena_free(&pools->demands.arena);
    memset(&pools->demands, 0, sizeof pools->demands);
}

void pool_demands_count(struct pools *pools, const struct pool_result *result, int sign) {
    if (!result->status.free || result->as_of < pools->demands.built_at)
        return;
    for (size_t i = 0; i < pools->demands.count; i++) {
        if (result->status.free[i] == FREE_UNKNOWN)
            pools->demands.sums[i].unknown_pools += sign;
        else
            pools->demands.sums[i].units += sign * result->status.free[i];
    }
}

void pools_each_capacity(struct pools *pools, void (*each)(void *context, const struct capacity *capacity),
                         void *context) {
    if (!pools_trusted(pools))
        return;
    for (size_t i = 0; i < pools->demands.count; i++) {
        const struct class *class = pools->demands.items[i].class;
        int64_t units = class->conflict ? 0 : pools->demands.sums[i].units; /* Out of service, it offers nothing. */
        if (!pools->demands.sums[i].unknown_pools)
            each(context, &(struct capacity){class->name, .free = units * MILLI});
    }
}

static int64_t count_in_slice(const struct pools *pools, const struct slice *slice, const struct device_class *class) {
    const struct node_record *node = nodes_find(pools->cluster, slice->node);
    int64_t count = 0;
    for (size_t i = 0; (!node || !node->known || node_is_usable(&node->state)) && i < slice->device_count; i++)
        count += device_selector_matches(&class->terms, slice->driver, &slice->devices[i]);
    return count;
}

int64_t pools_count_devices(const struct pools *pools, const struct device_class *class) {
    int64_t count = 0;
    for (size_t i = 0; i < pools->sorted.count; i++) {
        const struct pool *pool = pools->sorted.items[i];
        const struct slice *const *slices = (const struct slice *const *)pool->slices.items;
        int64_t latest = INT64_MIN;
        for (size_t j = 0; j < pool->slices.count; j++)
            latest = max64(latest, slices[j]->generation);
        for (size_t j = 0; j < pool->slices.count; j++)
            count += slices[j]->generation == latest ? count_in_slice(pools, slices[j], class) : 0;
    }
    return count * MILLI;
}

const struct class *pools_class(const struct pools *pools, size_t index) {
    return index < pools->demands.count ? pools->demands.items[index].class : NULL;
}
