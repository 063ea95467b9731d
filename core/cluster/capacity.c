#include "cluster/capacity.h"

#include "cluster/offers.h"
#include "cluster/private.h"
#include "model/accelerator.h"
#include "model/key.h"

enum { UNKNOWN = -1 };

struct known_capacity {
    struct index_key key;
    int64_t milli;
};

static int64_t of_device_class(const struct cluster *cluster, const char *name) {
    const struct device_class *class = device_classes_find(cluster->pricing.device_classes, name);
    return class ? cluster->questions.count_devices(cluster->questions.context, class) : 0;
}

static int64_t of_class(const struct cluster *cluster, const struct class *class) {
    if (class->device_class)
        return class->conflict ? 0 : of_device_class(cluster, class->device_class);
    int64_t milli = 0;
    for (const struct offer *offer = class_record_of(class)->offers; offer; offer = offer->next)
        milli = quantity_add(milli, offer->eligible ? offer->allocatable : 0);
    return milli;
}

/* What no class has, of one resource or with NULL of every accelerator. No class says which taints count for it. */
static int64_t unclassed(const struct cluster *cluster, const char *resource) {
    int64_t milli = 0;
    for (const struct node_record *node = cluster->nodes; node; node = node->hh.next) {
        for (size_t i = 0; node_is_usable(&node->state) && i < node->state.allocatable.count; i++) {
            struct amount each = node->state.allocatable.items[i];
            if ((!resource || str_eq(each.name, resource)) && !offers_find(node, each.name) &&
                (resource || (resource_is_guarded(each.name, cluster->settings->resource_prefixes) &&
                              resource_counts_accelerators(each.name))))
                milli = quantity_add(milli, each.milli);
        }
    }
    return milli;
}

/* The DeviceClass that a key counts, or NULL. It may be in `key`, which is then cut down to it. */
static const char *device_class_of(const struct cluster *cluster, struct key *key) {
    const struct class *class = key->type == KEY_CLASS ? classes_find(cluster->pricing.classes, key->name) : NULL;
    if (key->type == KEY_DEVICE_CLASS) {
        key->name[strlen(key->name) - strlen(KEY_DEVICE_CLASS_SUFFIX)] = '\0';
        return key->name;
    }
    return key->type == KEY_RESOURCE ? device_classes_backing(cluster->pricing.device_classes, key->name)
           : class                   ? class->device_class
                                     : NULL;
}

static int64_t count(const struct cluster *cluster, struct key key) {
    bool total = key.type == KEY_TOTAL, resource = key.type == KEY_RESOURCE;
    const char *device_class = device_class_of(cluster, &key);
    bool has_nodes = cluster->objects[KIND_NODE], has_slices = cluster->objects[KIND_SLICE];
    if (!cluster->may_lag && !(has_slices && (total || device_class)) && !(has_nodes && (resource || !device_class)))
        return UNKNOWN;
    int64_t milli = total || resource ? unclassed(cluster, resource ? key.name : NULL) : 0;
    if (device_class && key.type != KEY_CLASS)
        milli = quantity_add(milli, of_device_class(cluster, device_class));
    for (size_t i = 0; key.type != KEY_DEVICE_CLASS && i < cluster->pricing.classes.count; i++) {
        const struct class *class = cluster->pricing.classes.items[i];
        if (total || str_eq(key.name, resource ? class->resource : class->name))
            milli = quantity_add(milli, quantity_multiply(of_class(cluster, class), total ? class->weight : MILLI));
    }
    return milli;
}

/* Without memory to remember it, it is counted again. */
static int64_t capacity_of(struct cluster *cluster, const char *spelling) {
    struct known_capacity *known = index_find(&cluster->capacities, NULL, spelling);
    if (known)
        return known->milli;
    struct key key;
    int64_t milli = key_parse(spelling, &key, NULL) ? count(cluster, key) : 0;
    known = index_get(&cluster->capacities, NULL, spelling, sizeof *known);
    if (known)
        known->milli = milli;
    return milli;
}

/* Returns whether the limits have changed. */
static bool resolve(struct cluster *cluster, const struct percentages *written, struct limits *limits) {
    if (!written->percent.count)
        return false;
    struct limit items[LIMITS_MAX];
    struct limits now = {items, 0};
    for (; now.count < written->fixed.count; now.count++)
        items[now.count] = written->fixed.items[now.count];
    for (size_t i = 0; i < written->percent.count; i++) {
        struct limit limit = written->percent.items[i];
        int64_t whole = capacity_of(cluster, limit.key);
        __int128 milli = (__int128)whole * limit.milli / ((int64_t)100 * MILLI);
        if (whole != UNKNOWN)
            items[now.count++] = (struct limit){limit.key, milli > INT64_MAX ? INT64_MAX : (int64_t)milli};
    }
    limits_sort(&now);
    bool changed = !limits_equal(now, *limits);
    limits->count = now.count;
    memcpy(limits->items, items, now.count * sizeof *items);
    return changed;
}

bool capacity_resolve(struct cluster *cluster, struct budget *budget) {
    bool changed = resolve(cluster, &budget->of_limits, &budget->limits);
    return resolve(cluster, &budget->of_guaranteed, &budget->guaranteed) || changed;
}

/* A tenant below, whose policy reads these numbers, follows within the minute in which all are asked again. */
bool capacity_follow(struct cluster *cluster) {
    struct tenant *tenant = tenants_listed(cluster, WITH_PERCENTAGES);
    if (!cluster->capacity_changed)
        return true;
    while (tenant && nodes_are_due(cluster))
        if (!nodes_work(cluster))
            return false;
    cluster->capacity_changed = false;
    index_free(&cluster->capacities);
    for (; tenant; tenant = tenant->lists[WITH_PERCENTAGES].next) {
        if (!capacity_resolve(cluster, &tenant->budget->spec))
            continue;
        tenant_mark(cluster, tenant, DUE_LIMITS);
        if (tenant->due == DUE_LIMITS) {
            tenant_put_first(cluster, tenant);
            tenant->urgent = true;
        }
    }
    return true;
}

const char *capacity_unknown_key(struct cluster *cluster, const struct budget *budget) {
    const struct limits lists[] = {budget->of_limits.percent, budget->of_guaranteed.percent};
    for (size_t list = 0; list < ARRAY_LEN(lists); list++)
        for (size_t i = 0; i < lists[list].count; i++)
            if (capacity_of(cluster, lists[list].items[i].key) == UNKNOWN)
                return lists[list].items[i].key;
    return NULL;
}
