/* What each node, pool and class has free. */
#include "engine/cache/classes.h"
#include "engine/cache/offers.h"
#include "engine/pools/pools.h"
#include "engine/reports/census.h"
#include "engine/reports/census_lists.h"
#include "model/key.h"

struct stocks {
    struct engine *engine;
    struct arena *arena;
    struct stock *items;
    size_t count;
};

static void add_offer(struct stocks *all, const struct offer *offer) {
    const struct node *node = &offer->host->node;
    const struct class *class = &offer->class->class;
    const char *reason = NULL, *text = NULL;
    if (offer->taint) {
        reason = "Tainted";
        text = arena_printf(all->arena, "the class does not tolerate %s%s%s:%s%s%s", offer->taint->key,
                            *offer->taint->value ? "=" : "", offer->taint->value, offer->taint->effect,
                            offer->host->taint_error ? ": " : "", str_or(offer->host->taint_error, ""));
    } else if (!offer->eligible) {
        reason = node->ready ? "Cordoned" : "NotReady";
        text = node->ready ? "the node is cordoned" : "the node is not Ready";
    }
    APPEND(all->arena, all->items, all->count, class->name, class->resource, node->name, NULL, offer->allocatable,
           offer->used, offer->eligible ? offer_free(offer) : 0, reason, text);
}

static void add_host(struct stocks *all, const struct host *host) {
    struct classes classes = all->engine->tariff.classes;
    struct amounts allocatable = host->node.allocatable;
    for (size_t i = 0; i < host->offer_count; i++)
        if (host->offers[i].class && (host->offers[i].allocatable || host->offers[i].used))
            add_offer(all, &host->offers[i]);
    for (size_t i = 0; i < classes.count; i++) {
        const struct class *class = classes.items[i];
        const struct offer *offer = offers_find_class(host, class);
        if (class->node_selector.count && class_serves(class, host->node.labels) && !(offer && offer->used) &&
            !amounts_get(allocatable, class->resource))
            APPEND(all->arena, all->items, all->count, class->name, class->resource, host->name, .reason = "NoUnits",
                   .text = arena_printf(all->arena, "the node advertises no %s; is its device plugin running?",
                                        class->resource));
    }
    for (size_t i = 0; i < allocatable.count; i++) {
        const char *resource = allocatable.items[i].name;
        bool classed = classes_have_resource(classes, resource);
        if (allocatable.items[i].milli && !offers_find(host, resource) &&
            (classed || resource_is_guarded_accelerator(resource, all->engine->settings->resource_prefixes)))
            APPEND(
                all->arena, all->items, all->count, NULL, resource, host->name, NULL, allocatable.items[i].milli,
                CENSUS_NONE, 0, "NoClass",
                arena_printf(all->arena,
                             classed ? "no GPUClass of %s in service selects the node's labels" : "no GPUClass has %s",
                             resource));
    }
}

static void add_pool(void *context, const struct pool_status *pool) {
    struct stocks *all = context;
    const struct pools *pools = all->engine->pools;
    for (size_t i = 0; pool->slice_count && i < pools->demands.count; i++) {
        const struct class *class = pools->demands.items[i].class;
        int64_t free = pool->free ? pool->free[i] : 0;
        const char *reason = !pool->complete ? "Incomplete" : free == FREE_UNKNOWN ? "Unknown" : NULL;
        if (!class->conflict && (free || reason))
            APPEND(all->arena, all->items, all->count, class->name, class->device_class, pool->node, pool->name,
                   CENSUS_NONE, CENSUS_NONE, free == FREE_UNKNOWN ? CENSUS_NONE : free * MILLI, reason,
                   reason ? str_or(pool->error, "its free devices cannot be worked out") : NULL);
    }
}

static int compare_texts(const char *a, const char *b) {
    return a && b ? strcmp(a, b) : !a - !b;
}

static int by_class_and_node(const void *first, const void *second) {
    const struct stock *a = first, *b = second;
    int order = compare_texts(a->class, b->class);
    order = order ? order : compare_texts(a->node, b->node);
    order = order ? order : compare_texts(a->pool, b->pool);
    return order ? order : strcmp(a->source, b->source);
}

struct stock *census_stocks(struct engine *engine, struct arena *arena, size_t *count) {
    struct stocks all = {engine, .arena = arena};
    struct pool_cursor cursor = {0};
    for (const struct host *host = engine->hosts; host; host = host->hh.next)
        if (host->known)
            add_host(&all, host);
    engine_each_pool(engine, &cursor, SIZE_MAX, add_pool, &all);
    buf_free(&cursor.passed);
    sort(all.items, all.count, sizeof *all.items, by_class_and_node);
    *count = all.count;
    return all.items;
}

static void keep_free(void *context, const struct capacity *capacity) {
    struct class_stock *stock = context;
    if (str_eq(stock->class, capacity->class))
        stock->free = capacity->free;
}

struct class_stock *census_classes(struct engine *engine, struct arena *arena, size_t *count) {
    struct classes classes = engine->tariff.classes;
    struct class_stock *stocks = ARENA_NEW(arena, struct class_stock, classes.count);
    *count = stocks ? classes.count : 0;
    for (size_t i = 0; i < *count; i++) {
        const struct class *class = classes.items[i];
        struct capacity capacity = {NULL, CENSUS_NONE, CENSUS_NONE, CENSUS_NONE};
        if (class->resource && engine->objects[KIND_NODE])
            capacity = class_capacity(class_record_of(class));
        stocks[i] = (struct class_stock){class->name,
                                         str_or(class->resource, class->device_class),
                                         class->conflict ? class->conflict->name : NULL,
                                         !class->resource,
                                         capacity.free,
                                         capacity.max_free,
                                         capacity.shortfall};
        engine_each_dra_capacity(engine, keep_free, &stocks[i]);
    }
    sort(stocks, *count, sizeof *stocks, by_name);
    return stocks;
}
