#include "daemon/pool_metrics.h"

enum { POOLS_PER_TURN = 4096, POOLS_PER_VISIT = 8, WRITTEN_PER_TURN = 256 * 1024, COPIED_PER_TURN = 2 * 1024 * 1024 };

enum family { DEVICES, ORPHANED, PARTITIONS, ALLOCATABLE, CAPACITY, CONSUMED, ERROR, DROPPED };

static const struct {
    const char *name, *help;
} families[POOL_FAMILY_COUNT] = {
    [DEVICES] = {"pool_devices", "Devices of a complete pool, by state."},
    [ORPHANED] = {"pool_orphaned_devices", "Devices that claims hold and the pool does not publish."},
    [PARTITIONS] = {"pool_partitions", "Partitions of a type, in any state."},
    [ALLOCATABLE] = {"pool_partitions_allocatable", "How many more of a type would fit, if no other type were taken."},
    [CAPACITY] = {"pool_capacity", "A capacity, summed over the pool's shareable devices."},
    [CONSUMED] = {"pool_capacity_consumed", "What claims consume of that capacity."},
    [ERROR] = {"pool_error", "1 for the reason of the pool's validationError."},
    [DROPPED] = {"pool_series_dropped", "Series of pools that this page has no room for."},
};

#define OF_POOL(pool) "driver", (pool)->driver, "pool", (pool)->name

static void write_pool(void *context, const struct pool_status *pool) {
    struct page *pages = context;
    if (pool->error)
        COUNT(&pages[ERROR], 1, OF_POOL(pool), "reason", pool_flaw_name(pool->error_reason));
    if (!pool->complete)
        return;
    COUNT(&pages[DEVICES], pool->counts.allocated, OF_POOL(pool), "state", "allocated");
    COUNT(&pages[DEVICES], pool->counts.unavailable, OF_POOL(pool), "state", "unavailable");
    COUNT(&pages[DEVICES], pool->counts.available, OF_POOL(pool), "state", "available");
    COUNT(&pages[ORPHANED], pool->counts.orphaned, OF_POOL(pool));
    for (size_t i = 0; i < pool->partition_count; i++) {
        const struct partition_summary *each = &pool->partitions[i];
        COUNT(&pages[PARTITIONS], each->total, OF_POOL(pool), "attribute", each->attribute, "type", each->type);
        COUNT(&pages[ALLOCATABLE], each->allocatable, OF_POOL(pool), "attribute", each->attribute, "type", each->type);
    }
    for (size_t i = 0; pool->shareable && i < pool->shareable->capacity_count; i++) {
        const struct capacity_summary *each = &pool->shareable->capacities[i];
        AMOUNT(&pages[CAPACITY], each->total, OF_POOL(pool), "name", each->name);
        AMOUNT(&pages[CONSUMED], each->consumed, OF_POOL(pool), "name", each->name);
    }
}

static size_t written(const struct pool_metrics *metrics) {
    size_t bytes = 0;
    for (size_t i = 0; i < POOL_FAMILY_COUNT; i++)
        bytes += metrics->families[i].length;
    return bytes;
}

static enum pool_visit gather(struct pool_metrics *metrics, struct engine *engine) {
    struct page *pages = metrics->pages;
    for (size_t i = 0; i < POOL_FAMILY_COUNT; i++) {
        pages[i].out = &metrics->families[i];
        if (!metrics->families[i].length)
            page_family(&pages[i], families[i].name, "gauge", families[i].help);
    }
    enum pool_visit visit = VISIT_MORE;
    size_t until = written(metrics) + WRITTEN_PER_TURN;
    for (int seen = 0; visit == VISIT_MORE && seen < POOLS_PER_TURN && written(metrics) < until;
         seen += POOLS_PER_VISIT)
        visit = pools_each(engine_pools(engine), &metrics->cursor, POOLS_PER_VISIT, write_pool, pages);
    uint64_t dropped = 0;
    for (size_t i = 0; i < POOL_FAMILY_COUNT; i++)
        dropped += pages[i].dropped;
    if (visit == VISIT_DONE)
        COUNT(&pages[DROPPED], dropped, NULL);
    return visit;
}

bool pool_metrics_step(struct pool_metrics *metrics, struct engine *engine, struct buf *out) {
    enum pool_visit visit = metrics->gathered ? VISIT_DONE : gather(metrics, engine);
    if (visit != VISIT_DONE)
        return visit == VISIT_MORE;
    metrics->gathered = true;
    for (size_t room = COPIED_PER_TURN; room && metrics->family < POOL_FAMILY_COUNT;) {
        struct buf *family = &metrics->families[metrics->family];
        size_t length = (size_t)min64((int64_t)room, (int64_t)(family->length - metrics->offset));
        buf_add(out, buf_text(family) + metrics->offset, length);
        out->failed |= family->failed;
        room -= length;
        metrics->offset += length;
        if (metrics->offset == family->length) {
            buf_free(family);
            metrics->family++;
            metrics->offset = 0;
        }
    }
    return metrics->family < POOL_FAMILY_COUNT;
}

void pool_metrics_free(struct pool_metrics *metrics) {
    buf_free(&metrics->cursor.passed);
    for (size_t i = 0; i < POOL_FAMILY_COUNT; i++)
        buf_free(&metrics->families[i]);
    *metrics = (struct pool_metrics){0};
}
