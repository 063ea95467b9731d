#include "cluster/device_classes.h"

#include <stdlib.h>

#include "cluster/private.h"
#include "codec/resource_claim.h"
#include "model/key.h"

/* Lives in its own arena. */
struct device_class_record {
    struct device_class class;
    struct arena arena;
    uint32_t listing;
};

static struct device_class_record *record_of(const struct device_class *class) {
    return (struct device_class_record *)class;
}

bool device_classes_guard(const struct cluster *cluster, const char *name) {
    return cluster->settings->dra && device_class_is_guarded(name, cluster->settings->device_class_suffixes);
}

bool device_classes_guard_any(const struct cluster *cluster, struct strings names) {
    for (size_t i = 0; i < names.count; i++)
        if (device_classes_guard(cluster, names.items[i]))
            return true;
    return false;
}

static enum intake drop(struct cluster *cluster, const struct device_class *class) {
    struct device_classes *classes = &cluster->pricing.device_classes;
    if (!class)
        return INTAKE_SAME;
    size_t kept = 0;
    for (size_t i = 0; i < classes->count; i++)
        if (classes->items[i] != class)
            classes->items[kept++] = classes->items[i];
    cluster->objects[KIND_DEVICE_CLASS] = classes->count = kept;
    arena_free(&record_of(class)->arena);
    cluster->selection_changed = true;
    cluster->recount = true;
    return INTAKE_CONFIG_CHANGED;
}

void device_classes_free(struct cluster *cluster) {
    struct device_classes *classes = &cluster->pricing.device_classes;
    for (size_t i = 0; i < classes->count; i++)
        arena_free(&record_of(classes->items[i])->arena);
    free(classes->items);
}

static bool is_same(const struct device_class *a, const struct device_class *b) {
    bool same = a->created_ms == b->created_ms && str_eq(a->extended_resource, b->extended_resource) &&
                a->selectors.count == b->selectors.count;
    for (size_t i = 0; same && i < a->selectors.count; i++)
        same = str_eq(a->selectors.items[i], b->selectors.items[i]);
    return same;
}

static bool make_room(struct cluster *cluster, const char *name) {
    struct device_classes *classes = &cluster->pricing.device_classes;
    struct device_class **items = reallocarray(classes->items, classes->count + 1, sizeof(struct device_class *));
    if (items)
        classes->items = items;
    return items && counters_add(&cluster->pricing.counters, key_of_device_class(name).name);
}

static enum intake put_class(struct cluster *cluster, const struct arrival *arrival) {
    struct device_classes *classes = &cluster->pricing.device_classes;
    const struct device_class *old = device_classes_find(*classes, arrival->meta.name);
    struct arena arena = {0};
    struct device_class_record *record = ARENA_NEW(&arena, struct device_class_record, 1);
    if (!record || !device_class_decode(arrival->object, &arena, &record->class) ||
        !make_room(cluster, arrival->meta.name)) {
        arena_free(&arena);
        return INTAKE_NO_MEMORY;
    }
    record->class.created_ms = arrival->meta.created_ms;
    if (old && is_same(old, &record->class)) {
        record_of(old)->listing = arrival->listing;
        arena_free(&arena);
        return INTAKE_SAME;
    }
    drop(cluster, old);
    record->arena = arena;
    record->listing = arrival->listing;
    classes->items[classes->count++] = &record->class;
    cluster->objects[KIND_DEVICE_CLASS] = classes->count;
    cluster->selection_changed = true;
    cluster->recount = true;
    return INTAKE_CONFIG_CHANGED;
}

static enum intake remove_class(struct cluster *cluster, const struct arrival *arrival) {
    return drop(cluster, device_classes_find(cluster->pricing.device_classes, arrival->meta.name));
}

static void sweep_classes(struct cluster *cluster, const struct arrival *end) {
    const struct device_classes *classes = &cluster->pricing.device_classes;
    for (size_t i = classes->count; i-- > 0;)
        if (record_of(classes->items[i])->listing != end->listing)
            drop(cluster, classes->items[i]);
}

const struct intake_ops device_class_intake = {put_class, remove_class, sweep_classes};
