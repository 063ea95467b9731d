#include "cluster/offers.h"

#include "cluster/private.h"

const struct offer *offers_find(const struct node_record *node, const char *resource) {
    for (size_t i = 0; i < node->offer_count; i++)
        if (node->offers[i].class && str_eq(node->offers[i].class->class.resource, resource))
            return &node->offers[i];
    return NULL;
}

const struct offer *offers_find_class(const struct node_record *node, const struct class *class) {
    for (size_t i = 0; i < node->offer_count; i++)
        if (node->offers[i].class == class_record_of(class))
            return &node->offers[i];
    return NULL;
}

void offers_withdraw(struct cluster *cluster, struct node_record *node) {
    for (size_t i = 0; i < node->offer_count; i++) {
        struct offer *offer = &node->offers[i];
        if (!offer->class)
            continue;
        DL_DELETE(offer->class->offers, offer);
        offer->class->offer_count--;
        status_updates_mark(&cluster->status_updates, &offer->class->status_update);
        offer->class = NULL;
    }
    node->needs_offers = cluster->capacity_changed = true;
    nodes_touch(cluster, node);
}

/* A taint for which the script fails blocks. */
static bool tolerates(struct cluster *cluster, struct node_record *node, const struct class *class,
                      const struct taint *taint, bool *no_memory) {
    bool tolerated = false;
    struct error err;
    struct taint_place place = {"node", node->name, &node->state.labels};
    if (cluster->questions.tolerates(cluster->questions.context, class, taint, &place, &tolerated, &(int64_t){0}, &err))
        return tolerated;
    if (error_is_shortage(&err)) {
        *no_memory = true;
        return false;
    }
    if (!node->taint_error)
        *no_memory |= !(node->taint_error = strdup(err.text));
    return false;
}

static bool is_eligible(struct cluster *cluster, struct node_record *node, const struct class *class,
                        const struct taint **taint, bool *no_memory) {
    bool eligible = node_is_usable(&node->state);
    for (size_t i = 0; eligible && i < node->state.taint_count; i++) {
        eligible = tolerates(cluster, node, class, &node->state.taints[i], no_memory);
        *taint = eligible ? NULL : &node->state.taints[i];
    }
    return eligible;
}

static struct offer new_offer(struct cluster *cluster, struct node_record *node, const struct class *class,
                              bool *no_memory) {
    struct offer offer = {
        .node = node,
        .class = class_record_of(class),
        .resource = counters_find(&cluster->pricing.counters, class->resource),
        .allocatable = amounts_get(node->state.allocatable, class->resource),
    };
    offer.eligible = is_eligible(cluster, node, class, &offer.taint, no_memory);
    for (size_t i = 0; i < node->offer_count; i++)
        if (node->offers[i].resource == offer.resource) {
            offer.short_since_ms = node->offers[i].short_since_ms;
            offer.used_before = node->offers[i].used_before;
        }
    return offer;
}

/* A class with no selector serves every node, but one that lacks its resource matters only if a pod uses it there. */
static bool has_to_offer(const struct node_record *node, const struct class *class) {
    return node->known && class_serves(class, node->state.labels) &&
           (node->accounts || amounts_find(node->state.allocatable, class->resource));
}

static size_t count_to_offer(struct classes classes, const struct node_record *node) {
    size_t count = 0;
    for (size_t i = 0; i < classes.count; i++)
        count += has_to_offer(node, classes.items[i]);
    return count;
}

static bool make_offers(struct cluster *cluster, struct node_record *node) {
    struct classes classes = cluster->pricing.classes;
    size_t count = count_to_offer(classes, node), made = 0;
    struct offer *offers = count ? calloc(count, sizeof *offers) : NULL;
    if (count && !offers)
        return false;
    offers_withdraw(cluster, node);
    free(node->taint_error);
    node->taint_error = NULL;
    bool no_memory = false;
    for (size_t i = 0; i < classes.count && made < count; i++) {
        if (!has_to_offer(node, classes.items[i]))
            continue;
        struct offer *offer = &offers[made++];
        *offer = new_offer(cluster, node, classes.items[i], &no_memory);
        DL_APPEND(offer->class->offers, offer);
        offer->class->offer_count++;
    }
    free(node->offers);
    node->offers = offers;
    node->offer_count = made;
    node->needs_offers |= no_memory;
    return !no_memory;
}

/* Returns whether the offer is short. */
static bool note_use(struct cluster *cluster, struct node_record *node, struct offer *offer) {
    bool is_short = offer->used > offer->allocatable;
    if (is_short && offer->used_before <= offer->allocatable && !node->displacer) {
        node->displacer = node->arrival;
        node->arrival = NULL;
    }
    cluster->changes += cluster->unplaced.count != 0;
    if (node->needs_offers || offer->used < offer->used_before ||
        (offer->used != offer->used_before && offer->class->waiters.has_queued))
        for (size_t i = 0; i < node->offer_count; i++) /* A set of several classes waits in the list of its first. */
            waiters_retry(&cluster->tasks, &node->offers[i].class->waiters);
    offer->short_since_ms = !is_short ? 0 : offer->short_since_ms ? offer->short_since_ms : cluster->now.ms;
    offer->used_before = offer->used;
    status_updates_mark(&cluster->status_updates, &offer->class->status_update);
    return is_short;
}

static bool count_use(struct cluster *cluster, struct node_record *node) {
    if (!occupancy_count(cluster, node))
        return false;
    bool was_short = false, is_short = false;
    for (size_t i = 0; i < node->offer_count; i++) {
        was_short |= node->offers[i].short_since_ms != 0;
        is_short |= note_use(cluster, node, &node->offers[i]);
    }
    if (node->needs_offers || was_short || is_short)
        for (const struct account *account = node->accounts; account; account = account->node_next)
            tasks_mark(&cluster->tasks, account->task);
    if (!is_short) {
        free(node->displacer);
        node->displacer = NULL;
    }
    free(node->arrival);
    node->arrival = NULL;
    node->needs_offers = false;
    return true;
}

bool offers_update(struct cluster *cluster, struct node_record *node) {
    bool outdated = node->needs_offers || count_to_offer(cluster->pricing.classes, node) > node->offer_count;
    return (!outdated || make_offers(cluster, node)) && count_use(cluster, node);
}
