/* Whether the free nodes have room for a gang. */
#include "cluster/gangs.h"
#include "cluster/nodes.h"
#include "cluster/private.h"
#include "model/accelerator.h"
#include "model/key.h"

static int64_t units_of(const struct cluster *cluster, const struct tally *tally, const char *key, enum share share) {
    return tally_get(tally, counters_find(&cluster->pricing.counters, key), share);
}

static int64_t free_of_class(const struct cluster *cluster, const struct class *class, int64_t each) {
    int64_t milli = class->resource ? 0 : cluster->questions.free_devices(cluster->questions.context, class);
    for (const struct offer *offer = class_record_of(class)->offers; offer; offer = offer->next)
        milli += offer->eligible ? offer_free(offer) / each * each : 0;
    return milli;
}

static int64_t free_without_class(const struct cluster *cluster, const char *resource, int64_t each) {
    uint32_t counter = counters_find(&cluster->pricing.counters, resource);
    int64_t milli = 0;
    for (const struct node_record *node = cluster->nodes; node; node = node->hh.next)
        milli += node->state.ready && !node->state.unschedulable ? node_free(node, resource, counter) / each * each : 0;
    return milli;
}

static bool allows_source(const struct cluster *cluster, const struct tally *price, const char *source, int64_t pods) {
    int64_t wanted = units_of(cluster, price, source, SHARE_ALL), promised = 0, supply = 0;
    int64_t each = max64(1, wanted / pods);
    bool classed = false, contested = false;
    if (!units_of(cluster, &cluster->unplaced, source, SHARE_ALL))
        return true;
    for (size_t i = 0; i < cluster->pricing.classes.count; i++) {
        const struct class *class = cluster->pricing.classes.items[i];
        if (!units_of(cluster, price, class->name, SHARE_ALL) ||
            !str_eq(source, class->device_class ? key_of_device_class(class->device_class).name : class->resource))
            continue;
        classed = true;
        contested |= units_of(cluster, &cluster->unplaced, class->name, SHARE_ALL) > 0;
        promised += units_of(cluster, &cluster->unplaced, class->name, SHARE_HELD);
        supply += free_of_class(cluster, class, each);
    }
    int64_t untried = units_of(cluster, &cluster->unplaced, source, SHARE_HELD);
    if (classed)
        return !contested || supply - min64(promised, untried) >= wanted;
    return !nodes_advertise(cluster, source) || !resource_counts_accelerators(source) ||
           free_without_class(cluster, source, each) - untried >= wanted;
}

bool gangs_allow(const struct cluster *cluster, const struct tally *price, int64_t pods) {
    for (uint32_t i = 0; cluster->objects[KIND_NODE] && i < price->count; i++) {
        const char *key = counters_name(&cluster->pricing.counters, price->items[i].counter);
        if (price->items[i].share == SHARE_ALL && strchr(key, '/') && !allows_source(cluster, price, key, pods))
            return false;
    }
    return true;
}
