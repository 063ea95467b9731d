/* Files slices and allocations under their pools, and taint rules in their tree. */
#include <stdio.h>

#include "cluster/resource_claims.h"
#include "codec/resource_claim.h"
#include "codec/slice.h"
#include "dra/private.h"

struct slice_record {
    struct pool_record record;
    struct slice slice;
    struct pool *pool;
};

struct filed_allocation {
    struct allocation allocation;
    struct pool *pool;
    size_t position; /* Among the pool's. */
    struct allocation_record *record;
    const char *device_class; /* NULL if its request names none. */
    int64_t milli;            /* Of a device. A share keeps its size when its slice goes. */
};

struct allocation_record {
    struct pool_record record;
    const char *namespace, *name;
    size_t count; /* Of those that are filed. */
    struct filed_allocation items[];
};

struct rule_record {
    struct pool_record record;
    struct taint_rule rule;
};

void *pool_record_new(size_t size) {
    struct arena arena = {0};
    struct pool_record *record = arena_array(&arena, 1, size);
    if (record)
        record->arena = arena;
    return record;
}

static int by_name(const void *slice, const void *name) {
    return strcmp(((const struct slice *)slice)->name, name);
}

static const struct device *device_in(const struct slice *slice, const struct filed_allocation *filed) {
    for (size_t i = 0; i < slice->device_count; i++)
        if (str_eq(slice->devices[i].name, filed->allocation.device))
            return &slice->devices[i];
    return NULL;
}

static const struct device *device_of(struct pools *pools, const struct filed_allocation *filed) {
    const struct device *device = NULL;
    pools->metered_by_slices = true;
    for (size_t i = 0; !device && i < filed->pool->slices.count; i++)
        device = device_in(filed->pool->slices.items[i], filed);
    return device;
}

/* Accepts a NULL device. */
static void size_share(struct filed_allocation *filed, const struct device *device) {
    if (device && filed->allocation.consumed.count)
        filed->milli = device_share(device, filed->allocation.consumed);
}

static bool file_slice(struct pools *pools, struct slice_record *record) {
    struct slice *slice = &record->slice;
    struct pool *pool = pools_get(pools, slice->driver, slice->pool);
    if (!pool)
        return false;
    bool filed = pointers_insert(&pool->slices, pointers_search(&pool->slices, by_name, slice->name), slice);
    record->pool = filed ? pool : NULL;
    pools_touch(pools, pool);
    return filed;
}

/* Its next version may have been filed in front of it. */
static void unfile_slice(struct pools *pools, struct slice_record *record) {
    if (!record->pool)
        return;
    struct pointers *slices = &record->pool->slices;
    size_t position = pointers_search(slices, by_name, record->slice.name);
    pointers_remove(slices, position + (slices->items[position] != &record->slice));
    pools_touch(pools, record->pool);
}

static bool file_allocation(struct pools *pools, struct filed_allocation *filed) {
    filed->pool = pools_get(pools, filed->allocation.driver, filed->allocation.pool);
    if (!filed->pool)
        return false;
    filed->position = filed->pool->allocations.count;
    bool ok = pointers_insert(&filed->pool->allocations, filed->position, &filed->allocation);
    filed->milli = MILLI;
    if (filed->allocation.consumed.count)
        size_share(filed, device_of(pools, filed));
    pools_touch(pools, filed->pool);
    return ok;
}

static void unfile_allocations(struct pools *pools, struct allocation_record *record) {
    for (struct filed_allocation *filed = record->items; filed < record->items + record->count; filed++) {
        struct pointers *allocations = &filed->pool->allocations;
        struct filed_allocation *last = allocations->items[--allocations->count];
        last->position = filed->position;
        allocations->items[last->position] = last;
        pools_touch(pools, filed->pool);
    }
}

static void unfile_rule(struct pools *pools, struct rule_record *record) {
    if (!record->rule.node)
        return;
    pools_touch_rule(pools, &record->rule);
    taint_rules_remove(&pools->rules, &record->rule);
}

/* Accepts NULL, and a record that is filed in part or not at all. */
static void discard(struct pools *pools, enum kind kind, struct pool_record *record) {
    if (!record)
        return;
    if (kind == KIND_SLICE)
        unfile_slice(pools, (struct slice_record *)record);
    else if (kind == KIND_TAINT_RULE)
        unfile_rule(pools, (struct rule_record *)record);
    else if (kind == KIND_POOL_REQUEST)
        pool_requests_dequeue(&pools->requests, (struct request_record *)record);
    else
        unfile_allocations(pools, (struct allocation_record *)record);
    pools_retire(pools, record);
}

static void count_objects(struct pools *pools, enum kind kind) {
    int64_t more = (int64_t)HASH_COUNT(pools->records[kind]) - (int64_t)cluster_count(pools->cluster, kind);
    if (kind == KIND_SLICE && more)
        cluster_revise(pools->cluster);
    if (kind != KIND_RESOURCE_CLAIM) /* The accounts count those. */
        cluster_add_count(pools->cluster, kind, more);
}

static void forget(struct pools *pools, enum kind kind, struct pool_record *record) {
    if (!record)
        return;
    HASH_DEL(pools->records[kind], record);
    discard(pools, kind, record);
    count_objects(pools, kind);
}

struct record_key {
    char text[LABEL_MAX + SUBDOMAIN_MAX + 2];
};

static struct record_key key_of(enum kind kind, const char *namespace, const char *name) {
    struct record_key key;
    snprintf(key.text, sizeof key.text, "%.*s/%s", kind == KIND_RESOURCE_CLAIM ? LABEL_MAX : 0, namespace, name);
    return key;
}

void *pool_record_find(const struct pools *pools, enum kind kind, const char *namespace, const char *name) {
    struct record_key key = key_of(kind, namespace, name);
    struct pool_record *record;
    HASH_FIND_STR(pools->records[kind], key.text, record);
    return record;
}

static enum intake remove_record(struct pools *pools, const struct arrival *arrival) {
    forget(pools, arrival->kind, pool_record_find(pools, arrival->kind, arrival->meta.namespace, arrival->meta.name));
    return INTAKE_SAME;
}

/* The new record is filed before the old one goes, so that a pool that has nothing else keeps its last status. */
enum intake pool_record_replace(struct pools *pools, const struct arrival *arrival, struct pool_record *record,
                                bool filed) {
    const char *key =
        filed ? arena_strdup(&record->arena, key_of(arrival->kind, arrival->meta.namespace, arrival->meta.name).text)
              : NULL;
    if (key) {
        remove_record(pools, arrival);
        record->listing = arrival->listing;
        HASH_ADD_KEYPTR(hh, pools->records[arrival->kind], key, strlen(key), record);
        count_objects(pools, arrival->kind);
        if (HASH_ADDED(record))
            return INTAKE_SAME;
    }
    discard(pools, arrival->kind, record);
    return INTAKE_NO_MEMORY;
}

static void recharge_claims(struct pools *pools, const struct slice_record *record) {
    const struct pointers *allocations = &record->pool->allocations;
    for (size_t i = 0; i < allocations->count; i++) {
        struct filed_allocation *filed = allocations->items[i];
        const struct device *device = device_in(&record->slice, filed);
        size_share(filed, device);
        if (device)
            resource_claims_recharge(pools->cluster, filed->record->namespace, filed->record->name);
    }
}

static enum intake put_slice(struct pools *pools, const struct arrival *arrival) {
    struct slice_record *new = pool_record_new(sizeof *new);
    if (!new)
        return INTAKE_NO_MEMORY;
    bool filed = slice_decode(arrival->object, &new->record.arena, &new->slice) && file_slice(pools, new);
    enum intake intake = pool_record_replace(pools, arrival, &new->record, filed);
    if (intake == INTAKE_SAME && pools->metered_by_slices)
        recharge_claims(pools, new);
    return intake;
}

static enum intake file_results(struct pools *pools, const struct arrival *arrival) {
    const cJSON *results = allocation_results(arrival->object);
    struct allocation_record *new = pool_record_new(sizeof *new + json_count(results) * sizeof *new->items);
    if (!new)
        return INTAKE_NO_MEMORY;
    struct arena *arena = &new->record.arena;
    new->namespace = arena_strdup(arena, arrival->meta.namespace);
    new->name = arena_strdup(arena, arrival->meta.name);
    bool ok = !arena->failed;
    for (const cJSON *result = results->child; ok && result; result = result->next) {
        if (!allocation_holds(result))
            continue;
        struct filed_allocation *filed = &new->items[new->count];
        filed->record = new;
        filed->device_class = arena_strdup(arena, resource_claim_class_of(arrival->object, result));
        ok = allocation_decode(result, arena, &filed->allocation) && file_allocation(pools, filed);
        new->count += ok;
    }
    return pool_record_replace(pools, arrival, &new->record, ok);
}

static enum intake put_allocations(struct pools *pools, const struct arrival *arrival) {
    enum intake intake = (allocation_results(arrival->object) ? file_results : remove_record)(pools, arrival);
    resource_claims_recharge(pools->cluster, arrival->meta.namespace, arrival->meta.name);
    return intake;
}

/* The narrowest DeviceClass within that of its request that is known to select the device. */
static const char *class_given(struct pools *pools, const struct filed_allocation *filed) {
    struct device_classes classes = pools->pricing->device_classes;
    const struct device_class *best = device_classes_find(classes, filed->device_class);
    for (size_t i = 0; best && i < classes.count; i++) {
        const struct device_class *other = classes.items[i];
        const struct device *device =
            other->understood && device_class_is_narrower(other, best) ? device_of(pools, filed) : NULL;
        if (device && device_selector_matches(&other->terms, filed->allocation.driver, device))
            best = other;
    }
    return best ? best->name : filed->device_class;
}

bool allocations_price(struct pools *pools, const char *namespace, const char *name, struct tally *price) {
    const struct allocation_record *record = pool_record_find(pools, KIND_RESOURCE_CLAIM, namespace, name);
    bool ok = true;
    for (size_t i = 0; ok && record && i < record->count; i++)
        if (record->items[i].device_class)
            ok = price_devices(pools->pricing, class_given(pools, &record->items[i]), record->items[i].milli, price);
    return ok;
}

static enum intake put_rule(struct pools *pools, const struct arrival *arrival) {
    if (!taint_rule_selects(arrival->object))
        return remove_record(pools, arrival);
    struct rule_record *old = pool_record_find(pools, KIND_TAINT_RULE, "", arrival->meta.name);
    struct rule_record *new = pool_record_new(sizeof *new);
    if (!new)
        return INTAKE_NO_MEMORY;
    bool decoded = taint_rule_decode(arrival->object, &new->record.arena, &new->rule);
    /* A rule may select every pool, and its status changes with each pod that it evicts. */
    if (decoded && old && taint_rule_equal(&old->rule, &new->rule)) {
        old->record.listing = arrival->listing;
        arena_free(&new->record.arena);
        return INTAKE_SAME;
    }
    if (decoded)
        pools_touch_rule(pools, &new->rule);
    return pool_record_replace(pools, arrival, &new->record, decoded && taint_rules_add(&pools->rules, &new->rule));
}

enum intake pools_take(struct pools *pools, const struct arrival *arrival) {
    static enum intake (*const put[KIND_COUNT])(struct pools *,
                                                const struct arrival *) = {[KIND_SLICE] = put_slice,
                                                                           [KIND_RESOURCE_CLAIM] = put_allocations,
                                                                           [KIND_TAINT_RULE] = put_rule,
                                                                           [KIND_POOL_REQUEST] = pool_requests_put};
    if (put[arrival->kind] && arrival->event != EVENT_SWEEP)
        return (arrival->event == EVENT_PUT ? put[arrival->kind] : remove_record)(pools, arrival);
    struct pool_record *record, *next;
    HASH_ITER (hh, pools->records[arrival->kind], record, next)
        if (record->listing != arrival->listing)
            forget(pools, arrival->kind, record);
    return INTAKE_SAME;
}

void pool_records_free(struct pools *pools) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        while (pools->records[kind])
            forget(pools, kind, pools->records[kind]);
}
