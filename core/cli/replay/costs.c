/* costs.c: what the trace's tenants and classes are in a cluster, and what its jobs cost there. */
#include "cli/replay/private.h"
#include "cli/shared/known.h"
#include "cli/shared/lists.h"
#include "cli/shared/output.h"
#include "cli/shared/source.h"
#include "model/accelerator.h"
#include "model/key.h"

static bool price_pods(const struct play *play, const struct cost *cost, int64_t milli, const struct node_record *node,
                       struct tally *price) {
    const struct pricing *pricing = cluster_pricing(play->cluster);
    struct facts facts = {{&(struct amount){cost->resource, milli}, 1},
                          .node = node ? node->name : NULL,
                          .affinity.selector = cost->class ? cost->class->node_selector : (struct labels){0}};
    return cost->device_class ? price_devices(pricing, cost->device_class, milli, price)
                              : price_facts(pricing, &facts, node ? &node->state.labels : NULL, price);
}

void live_price(struct play *play, struct live *live) {
    const struct cost *cost = live->cost;
    struct tally price = {0};
    int64_t left = cost->shape->milli;
    bool ok = live->pods || price_pods(play, cost, left, NULL, &price);
    for (int64_t i = 0; ok && live->pods && left > 0; i++, left -= cost->each)
        ok = price_pods(play, cost, min64(left, cost->each), ((const struct slot *)live->pods[i].node)->node, &price);
    live->charge.count = 0;
    play->failed |= !ok || !tally_add_share(&live->charge, SHARE_ALL, &price, SHARE_ALL, 1) ||
                    (pod_is_preemptible(play->cluster, cost->namespace->tenant,
                                        &(struct facts){.preemptible = cost->shape->preemptible}) &&
                     !price_mark_preemptible(&live->charge));
    tally_free(&price);
}

/* A job that names nothing asks for the only class, or else as most pods do. */
static bool find_source(struct play *play, struct cost *cost, struct error *err) {
    struct classes classes = cluster_pricing(play->cluster)->classes;
    const char *name = str_or(cost->shape->class, classes.count == 1 ? classes.items[0]->name : NVIDIA_GPU);
    struct key key;
    if (!key_parse(name, &key, err))
        return false;
    if ((cost->class = classes_find(classes, key.name))) {
        cost->resource = cost->class->resource;
        cost->device_class = cost->class->device_class;
        return true;
    }
    if (key.type == KEY_DEVICE_CLASS)
        cost->device_class =
            arena_strndup(&play->index.arena, key.name, strlen(key.name) - strlen(KEY_DEVICE_CLASS_SUFFIX));
    if (key.type == KEY_RESOURCE)
        cost->resource = arena_strdup(&play->index.arena, key.name);
    if (key.type == KEY_DEVICE_CLASS || key.type == KEY_RESOURCE)
        return play->index.arena.failed ? error_no_memory(err)
                                        : known_check(play->cluster, KNOWN_RESOURCE, key.name, err);
    return known_check(play->cluster, KNOWN_CLASS, key.name, err);
}

/* As in the operator, nodes count only for a device plugin's units. */
static bool find_slots(struct play *play, struct cost *cost) {
    const struct shape *shape = cost->shape;
    int64_t unit = shape->milli % MILLI ? 1 : MILLI;
    cost->each = (shape->milli / unit + shape->pods - 1) / shape->pods * unit;
    if (!play->history->has_nodes || !cost->resource ||
        price_backing(cluster_pricing(play->cluster), cost->resource, &(struct facts){0}))
        return true;
    return cluster_add_counter(play->cluster, cost->resource, false) != NO_COUNTER &&
           (cost->slots = scheduler_slots(&play->scheduler, cost->class, cost->resource)) &&
           tally_add(&cost->on_node, cost->slots->counter, SHARE_ALL, cost->each);
}

static bool note_if_unlimited(struct play *play, struct cost *cost) {
    struct namespace *namespace = cost->namespace;
    struct live live = {.cost = cost};
    live_price(play, &live);
    bool limited =
        budget_room(play->budgets, live_tenant(&live), &live.charge, &(struct tally){0}, ENFORCE_DENY) != INT64_MAX;
    TREE_EACH_UP (at, live_tenant(&live))
        for (size_t i = 0; i < at->hours.limits.count; i++)
            limited |= hours_apply(&at->hours_bounds[i], &live.charge);
    TREE_EACH_UP (at, live_tenant(&live))
        for (size_t i = 0; i < at->spend.limits.count; i++)
            limited |= spend_applies(play->budgets, &at->spend_bounds[i], &live.charge);
    tally_free(&live.charge);
    if (limited || namespace->unlimited)
        return true;
    namespace->unlimited = true;
    return strings_add(&play->history->unlimited, cost->shape->tenant->key.name, &play->history->arena);
}

static bool make_namespaces(struct play *play, struct offline *cluster, struct error *err) {
    const struct trace *trace = play->trace;
    for (size_t i = 0; i < trace->tenant_count; i++) {
        const struct tenant *tenant = tenants_find(play->cluster, trace->tenants[i]->key.name);
        if (!(tenant && tenant->namespace) && !source_put_namespace(cluster, trace->tenants[i]->key.name, err))
            return false;
    }
    if (!offline_settle(cluster, err))
        return false;
    for (size_t i = 0; i < trace->tenant_count; i++) {
        struct tenant *tenant = tenants_find(play->cluster, trace->tenants[i]->key.name);
        if (!(play->namespaces[i] = index_get(&play->index, &tenant->branch, "", sizeof(struct namespace))))
            return error_no_memory(err);
        play->namespaces[i]->tenant = tenant;
    }
    return true;
}

bool costs_make(struct play *play, struct offline *cluster, struct error *err) {
    const struct trace *trace = play->trace;
    if (!make_namespaces(play, cluster, err))
        return false;
    for (size_t i = 0; i < trace->shape_count; i++) {
        struct cost *cost = &play->costs[i];
        *cost = (struct cost){trace->shapes[i], .namespace = play->namespaces[trace->shapes[i]->tenant->number]};
        if (!find_source(play, cost, err))
            return error_wrap(err, "%s:%zu: class", trace->path, cost->shape->line);
        if (!find_slots(play, cost) || !note_if_unlimited(play, cost))
            return error_no_memory(err);
    }
    return true;
}
