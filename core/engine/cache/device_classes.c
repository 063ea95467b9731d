#include "engine/cache/device_classes.h"

#include <stdlib.h>

#include "codec/resource_claim.h"
#include "engine/pools/pools.h"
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

bool device_classes_guard(const struct engine *engine, const char *name) {
    return engine->settings->dra && device_class_is_guarded(name, engine->settings->device_class_suffixes);
}

bool device_classes_guard_any(const struct engine *engine, struct strings names) {
    for (size_t i = 0; i < names.count; i++)
        if (device_classes_guard(engine, names.items[i]))
            return true;
    return false;
}

static enum intake drop(struct engine *engine, const struct device_class *class) {
    struct device_classes *classes = &engine->tariff.device_classes;
    if (!class)
        return INTAKE_SAME;
    size_t kept = 0;
    for (size_t i = 0; i < classes->count; i++)
        if (classes->items[i] != class)
            classes->items[kept++] = classes->items[i];
    engine->objects[KIND_DEVICE_CLASS] = classes->count = kept;
    arena_free(&record_of(class)->arena);
    pools_reconsider(engine);
    engine->recount = true;
    return INTAKE_CONFIG_CHANGED;
}

void device_classes_free(struct engine *engine) {
    struct device_classes *classes = &engine->tariff.device_classes;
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

static bool make_room(struct engine *engine, const char *name) {
    struct device_classes *classes = &engine->tariff.device_classes;
    struct device_class **items = reallocarray(classes->items, classes->count + 1, sizeof(struct device_class *));
    if (items)
        classes->items = items;
    return items && counters_add(&engine->tariff.counters, key_of_device_class(name).name);
}

static enum intake put_class(struct engine *engine, const struct arrival *arrival) {
    struct device_classes *classes = &engine->tariff.device_classes;
    const struct device_class *old = device_classes_find(*classes, arrival->meta.name);
    struct arena arena = {0};
    struct device_class_record *record = ARENA_NEW(&arena, struct device_class_record, 1);
    if (!record || !device_class_decode(arrival->object, &arena, &record->class) ||
        !make_room(engine, arrival->meta.name)) {
        arena_free(&arena);
        return INTAKE_NO_MEMORY;
    }
    record->class.created_ms = arrival->meta.created_ms;
    if (old && is_same(old, &record->class)) {
        record_of(old)->listing = arrival->listing;
        arena_free(&arena);
        return INTAKE_SAME;
    }
    drop(engine, old);
    record->arena = arena;
    record->listing = arrival->listing;
    classes->items[classes->count++] = &record->class;
    engine->objects[KIND_DEVICE_CLASS] = classes->count;
    pools_reconsider(engine);
    engine->recount = true;
    return INTAKE_CONFIG_CHANGED;
}

static enum intake remove_class(struct engine *engine, const struct arrival *arrival) {
    return drop(engine, device_classes_find(engine->tariff.device_classes, arrival->meta.name));
}

static void sweep_classes(struct engine *engine, const struct arrival *end) {
    const struct device_classes *classes = &engine->tariff.device_classes;
    for (size_t i = classes->count; i-- > 0;)
        if (record_of(classes->items[i])->listing != end->listing)
            drop(engine, classes->items[i]);
}

const struct intake_ops device_class_intake = {put_class, remove_class, sweep_classes};
