#include "cluster/classes.h"

#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/private.h"
#include "codec/class.h"
#include "model/key.h"

static void free_class(struct cluster *cluster, struct class_record *record) {
    status_updates_drop(&cluster->status_updates, &record->status_update);
    arena_free(&record->version_arena);
    arena_free(&record->arena);
}

void classes_mark_all(struct cluster *cluster) {
    for (size_t i = 0; i < cluster->pricing.classes.count; i++)
        status_updates_mark(&cluster->status_updates,
                            &class_record_of(cluster->pricing.classes.items[i])->status_update);
}

void classes_free(struct cluster *cluster) {
    struct classes *classes = &cluster->pricing.classes;
    for (size_t i = 0; i < classes->count; i++)
        free_class(cluster, class_record_of(classes->items[i]));
    free(classes->items);
    *classes = (struct classes){0};
}

static bool aim(struct cluster *cluster, struct bound *bounds, size_t count, bool of_hours) {
    for (size_t i = 0; i < count; i++) {
        struct bound *bound = &bounds[i];
        struct key key;
        if (!key_parse(bound->key, &key, NULL) || key.type != KEY_CLASS)
            continue;
        uint32_t counter = cluster_add_counter(
            cluster, classes_find(cluster->pricing.classes, key.name) ? key.name : UNCLASSED_COUNTER, true);
        if (counter == NO_COUNTER)
            return false;
        *(of_hours ? &bound->stand_in : &bound->counter) = counter;
    }
    return true;
}

bool classes_aim_limits(struct cluster *cluster, struct tenant *tenant) {
    struct branch *branch = &tenant->branch;
    return aim(cluster, branch->bounds, branch->bound_count, false) &&
           aim(cluster, branch->hours_bounds, branch->hours.limits.count, true) &&
           aim(cluster, branch->user_bounds, branch->per_user.limits.count, false) &&
           aim(cluster, branch->user_hours_bounds, branch->per_user.hours.limits.count, true);
}

/* Any class can change another's conflict, and so every price and every node's offers. */
static enum intake replace(struct cluster *cluster, struct class_record *old, struct class_record *new) {
    struct classes *classes = &cluster->pricing.classes;
    if (!old && !new)
        return INTAKE_SAME;
    nodes_withdraw_offers(cluster);
    if ((old && old->class.device_class) || (new != NULL &&new->class.device_class))
        cluster->selection_changed = true;
    size_t kept = 0;
    for (size_t i = 0; i < classes->count; i++)
        if (class_record_of(classes->items[i]) != old)
            classes->items[kept++] = classes->items[i];
    if (new)
        classes->items[kept++] = &new->class;
    if (old) {
        waiters_dismiss(&cluster->tasks, &old->waiters);
        free_class(cluster, old);
    }
    cluster->objects[KIND_CLASS] = classes->count = kept;
    classes_resolve(*classes);
    classes_mark_all(cluster);
    claims_recount(cluster);
    claims_wake(cluster, NULL);
    cluster->recount = cluster->prices.due = true;
    return INTAKE_CONFIG_CHANGED;
}

static bool make_room(struct cluster *cluster, const struct class *class) {
    struct classes *classes = &cluster->pricing.classes;
    struct class **items = reallocarray(classes->items, classes->count + 1, sizeof(struct class *));
    if (items)
        classes->items = items;
    struct counters *counters = &cluster->pricing.counters;
    return items && counters_add(counters, KEY_TOTAL_NAME) && counters_add(counters, class->name) &&
           (!class->resource || counters_add(counters, class->resource));
}

static struct class_record *new_class(struct cluster *cluster, const struct arrival *arrival) {
    struct arena arena = {0};
    struct class_record *record = ARENA_NEW(&arena, struct class_record, 1);
    if (!record)
        return NULL;
    record->uid = arena_strdup(&arena, arrival->meta.uid);
    if (!class_decode(arrival->object, &arena, &record->class, &record->flaw) || !make_room(cluster, &record->class)) {
        arena_free(&arena);
        return NULL;
    }
    record->arena = arena;
    record->class.created_ms = arrival->meta.created_ms;
    record->generation = arrival->meta.generation;
    record->changed_at = arrival->meta.rv;
    record->status_update.kind = KIND_CLASS;
    record->waiters.class = record;
    record->recheck_at_ms = NEVER;
    return record;
}

static struct class_record *find_class(const struct cluster *cluster, const char *name) {
    return class_record_of(classes_find(cluster->pricing.classes, name));
}

static enum intake put_class(struct cluster *cluster, const struct arrival *arrival) {
    struct class_record *old = find_class(cluster, arrival->meta.name);
    struct arena arena = {0};
    struct strings finalizers = decode_strings(json_list(arrival->object, "metadata.finalizers"), &arena);
    bool deleting = json_text(arrival->object, "metadata.deletionTimestamp") != NULL;
    uint64_t spec_digest = decode_spec_digest(arrival->object, &arena);
    bool same = old && str_eq(old->uid, arrival->meta.uid) && old->generation == arrival->meta.generation &&
                old->spec_digest == spec_digest && old->deleting == deleting;
    struct class_record *record = arena.failed ? NULL : same ? old : new_class(cluster, arrival);
    if (!record) {
        arena_free(&arena);
        return INTAKE_NO_MEMORY;
    }
    if (same && finalizers.count != record->finalizers.count)
        claims_wake(cluster, NULL);
    arena_free(&record->version_arena);
    record->version_arena = arena;
    record->finalizers = finalizers;
    record->deleting = deleting;
    record->spec_digest = spec_digest;
    record->busy_until_ms = 0;
    record->published_free = json_integer(arrival->object, "status.free", -1);
    record->published_max_free = json_integer(arrival->object, "status.maxFreePerNode", -1);
    record->listing = arrival->listing;
    record->rv = arrival->meta.rv;
    if (record->changed_at > record->rv) /* etcd was restored. */
        record->changed_at = record->rv;
    record->published = published_decode(arrival->object);
    status_updates_mark(&cluster->status_updates, &record->status_update);
    return same ? INTAKE_SAME : replace(cluster, old, record);
}

static enum intake remove_class(struct cluster *cluster, const struct arrival *arrival) {
    return replace(cluster, find_class(cluster, arrival->meta.name), NULL);
}

static void sweep_classes(struct cluster *cluster, const struct arrival *end) {
    for (size_t i = cluster->pricing.classes.count; i-- > 0;)
        if (class_record_of(cluster->pricing.classes.items[i])->listing != end->listing)
            replace(cluster, class_record_of(cluster->pricing.classes.items[i]), NULL);
}

const struct intake_ops class_intake = {put_class, remove_class, sweep_classes};

int64_t classes_step(struct cluster *cluster) {
    int64_t wake = NEVER;
    for (size_t i = 0; i < cluster->pricing.classes.count; i++) {
        struct class_record *record = class_record_of(cluster->pricing.classes.items[i]);
        if (record->recheck_at_ms <= cluster->now.ms) {
            record->recheck_at_ms = NEVER;
            status_updates_mark(&cluster->status_updates, &record->status_update);
        }
        wake = min64(wake, record->recheck_at_ms);
    }
    return wake;
}

struct capacity class_capacity(const struct class_record *record) {
    struct capacity capacity = {.class = record->class.name};
    for (const struct offer *offer = record->offers; offer; offer = offer->next) {
        int64_t free = offer->eligible ? offer_free(offer) : 0;
        capacity.free = quantity_add(capacity.free, free);
        capacity.max_free = max64(capacity.max_free, free);
        capacity.shortfall = quantity_add(capacity.shortfall, max64(0, offer->used - offer->allocatable));
    }
    return capacity;
}

bool class_lost_capacity(const struct cluster *cluster, struct class_record *record) {
    struct instant now = cluster->now;
    int64_t earliest_ms = NEVER;
    for (const struct offer *offer = record->offers; offer; offer = offer->next) {
        const struct node *node = &offer->node->state;
        if (offer->short_since_ms)
            earliest_ms = min64(earliest_ms, offer->short_since_ms);
        if (!node->ready && (offer->used || amounts_find(node->allocatable, record->class.resource)))
            earliest_ms = min64(earliest_ms, now.ms - (now.unix_ms - node->unready_since_ms));
    }
    int64_t lost_at_ms = earliest_ms == NEVER ? NEVER : earliest_ms + cluster->settings->lost_grace_ms;
    record->recheck_at_ms = lost_at_ms > now.ms ? lost_at_ms : NEVER;
    return lost_at_ms <= now.ms || record->lost_claims > 0;
}
