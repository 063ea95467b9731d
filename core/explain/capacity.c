/* What each node, pool and class has free. */
#include "cluster/classes.h"
#include "cluster/offers.h"
#include "dra/dra.h"
#include "explain/private.h"
#include "explain/sorting.h"
#include "explain/usage.h"
#include "model/key.h"

struct capacities {
    struct explainer *explainer;
    struct arena *arena;
    struct node_capacity *items;
    size_t count;
};

static void add_offer(struct capacities *all, const struct offer *offer) {
    const struct node *node = &offer->node->state;
    const struct class *class = &offer->class->class;
    const char *reason = NULL, *text = NULL;
    if (offer->taint) {
        reason = "Tainted";
        text = arena_printf(all->arena, "the class does not tolerate %s%s%s:%s%s%s", offer->taint->key,
                            *offer->taint->value ? "=" : "", offer->taint->value, offer->taint->effect,
                            offer->node->taint_error ? ": " : "", str_or(offer->node->taint_error, ""));
    } else if (!offer->eligible) {
        reason = node->ready ? "Cordoned" : "NotReady";
        text = node->ready ? "the node is cordoned" : "the node is not Ready";
    }
    ARENA_APPEND(all->arena, all->items, all->count, class->name, class->resource, node->name, NULL, offer->allocatable,
                 offer->used, offer->eligible ? offer_free(offer) : 0, reason, text);
}

static void add_node(struct capacities *all, const struct node_record *node) {
    struct classes classes = all->explainer->pricing->classes;
    struct amounts allocatable = node->state.allocatable;
    for (size_t i = 0; i < node->offer_count; i++)
        if (node->offers[i].class && (node->offers[i].allocatable || node->offers[i].used))
            add_offer(all, &node->offers[i]);
    for (size_t i = 0; i < classes.count; i++) {
        const struct class *class = classes.items[i];
        const struct offer *offer = offers_find_class(node, class);
        if (class->node_selector.count && class_serves(class, node->state.labels) && !(offer && offer->used) &&
            !amounts_get(allocatable, class->resource))
            ARENA_APPEND(all->arena, all->items, all->count, class->name, class->resource, node->name,
                         .reason = "NoUnits",
                         .text = arena_printf(all->arena, "the node advertises no %s; is its device plugin running?",
                                              class->resource));
    }
    for (size_t i = 0; i < allocatable.count; i++) {
        const char *resource = allocatable.items[i].name;
        bool classed = classes_have_resource(classes, resource);
        if (allocatable.items[i].milli && !offers_find(node, resource) &&
            (classed || resource_is_guarded_accelerator(resource, all->explainer->settings->resource_prefixes)))
            ARENA_APPEND(
                all->arena, all->items, all->count, NULL, resource, node->name, NULL, allocatable.items[i].milli,
                NO_AMOUNT, 0, "NoClass",
                arena_printf(all->arena,
                             classed ? "no GPUClass of %s in service selects the node's labels" : "no GPUClass has %s",
                             resource));
    }
}

static void add_pool(void *context, const struct pool_status *pool) {
    struct capacities *all = context;
    const struct class *class;
    for (size_t i = 0; pool->slice_count && (class = pools_class(all->explainer->pools, i)); i++) {
        int64_t free = pool->free ? pool->free[i] : 0;
        const char *reason = !pool->complete ? "Incomplete" : free == FREE_UNKNOWN ? "Unknown" : NULL;
        if (!class->conflict && (free || reason))
            ARENA_APPEND(all->arena, all->items, all->count, class->name, class->device_class, pool->node, pool->name,
                         NO_AMOUNT, NO_AMOUNT, free == FREE_UNKNOWN ? NO_AMOUNT : free * MILLI, reason,
                         reason ? str_or(pool->error, "its free devices cannot be worked out") : NULL);
    }
}

static int compare_texts(const char *a, const char *b) {
    return a && b ? strcmp(a, b) : !a - !b;
}

static int by_class_and_node(const void *first, const void *second) {
    const struct node_capacity *a = first, *b = second;
    int order = compare_texts(a->class, b->class);
    order = order ? order : compare_texts(a->node, b->node);
    order = order ? order : compare_texts(a->pool, b->pool);
    return order ? order : strcmp(a->source, b->source);
}

struct node_capacity *capacity_of_nodes(struct explainer *explainer, struct arena *arena, size_t *count) {
    struct capacities all = {explainer, .arena = arena};
    struct pool_cursor cursor = {0};
    for (const struct node_record *node = cluster_nodes(explainer->cluster); node; node = node->hh.next)
        if (node->known)
            add_node(&all, node);
    pools_each(explainer->pools, &cursor, SIZE_MAX, add_pool, &all);
    buf_free(&cursor.passed);
    sort(all.items, all.count, sizeof *all.items, by_class_and_node);
    *count = all.count;
    return all.items;
}

static void keep_free(void *context, const struct capacity *capacity) {
    struct class_capacity *row = context;
    if (str_eq(row->class, capacity->class))
        row->free = capacity->free;
}

struct class_capacity *capacity_of_classes(struct explainer *explainer, struct arena *arena, size_t *count) {
    struct classes classes = explainer->pricing->classes;
    struct class_capacity *capacities = ARENA_NEW(arena, struct class_capacity, classes.count);
    *count = capacities ? classes.count : 0;
    for (size_t i = 0; i < *count; i++) {
        const struct class *class = classes.items[i];
        struct capacity capacity = {NULL, NO_AMOUNT, NO_AMOUNT, NO_AMOUNT};
        if (class->resource && cluster_count(explainer->cluster, KIND_NODE))
            capacity = class_capacity(class_record_of(class));
        capacities[i] = (struct class_capacity){class->name,
                                                str_or(class->resource, class->device_class),
                                                class->conflict ? class->conflict->name : NULL,
                                                !class->resource,
                                                capacity.free,
                                                capacity.max_free,
                                                capacity.shortfall};
        pools_each_capacity(explainer->pools, keep_free, &capacities[i]);
    }
    sort(capacities, *count, sizeof *capacities, by_name);
    return capacities;
}
