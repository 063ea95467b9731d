#include "cluster/nodes.h"

#include <stdio.h>

#include "cluster/private.h"
#include "codec/node.h"
#include "model/accelerator.h"

struct advertised {
    UT_hash_handle hh;
    size_t nodes;
    char resource[];
};

static struct advertised *find_advertised(const struct cluster *cluster, const char *resource) {
    struct advertised *found = NULL;
    HASH_FIND_STR(cluster->advertised, resource, found);
    return found;
}

bool nodes_advertise(const struct cluster *cluster, const char *resource) {
    return find_advertised(cluster, resource) != NULL;
}

void nodes_each_resource(const struct cluster *cluster, void (*each)(void *context, const char *resource),
                         void *context) {
    for (const struct advertised *entry = cluster->advertised; entry; entry = entry->hh.next)
        each(context, entry->resource);
}

/* A budget's status says whether any node has the resources that it limits. */
static void mark_statuses(struct cluster *cluster) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        tenant_mark_status(cluster, tenant);
}

static void retract(struct cluster *cluster, struct amounts allocatable) {
    for (size_t i = 0; i < allocatable.count; i++) {
        struct advertised *entry = find_advertised(cluster, allocatable.items[i].name);
        if (entry && --entry->nodes == 0) {
            HASH_DEL(cluster->advertised, entry);
            free(entry);
            mark_statuses(cluster);
        }
    }
}

/* An accelerator's hours are metered whether or not a class or a limit names it. False when out of memory. */
static bool start_metering(struct cluster *cluster, const char *name) {
    return !resource_counts_accelerators(name) || cluster_add_counter(cluster, name, true) != NO_COUNTER;
}

/* False, with nothing changed, when out of memory. */
static bool advertise(struct cluster *cluster, struct amounts allocatable) {
    for (size_t i = 0; i < allocatable.count; i++) {
        struct advertised *entry = find_advertised(cluster, allocatable.items[i].name);
        if (!entry && start_metering(cluster, allocatable.items[i].name))
            HASH_ADD_NEW(cluster->advertised, resource, allocatable.items[i].name, entry);
        if (!entry) {
            retract(cluster, (struct amounts){allocatable.items, i});
            return false;
        }
        if (entry->nodes++ == 0)
            mark_statuses(cluster);
    }
    return true;
}

struct node_record *nodes_find(const struct cluster *cluster, const char *name) {
    struct node_record *node = NULL;
    if (name)
        HASH_FIND_STR(cluster->nodes, name, node);
    return node;
}

void nodes_touch(struct cluster *cluster, struct node_record *node) {
    if (!node || node->due)
        return;
    DL_APPEND(cluster->nodes_due, node);
    node->due = true;
}

struct node_record *nodes_get(struct cluster *cluster, const char *name) {
    struct node_record *node = nodes_find(cluster, name);
    if (!node)
        HASH_ADD_NEW(cluster->nodes, name, name, node);
    return node;
}

static void free_node(struct node_record *node) {
    arena_free(&node->arena);
    free(node->taint_error);
    free(node->arrival);
    free(node->displacer);
    free(node->offers);
    free(node);
}

void nodes_free(struct cluster *cluster) {
    for (struct node_record *node = cluster->nodes; node; node = node->hh.next)
        label_pool_release(&cluster->node_labels, node->state.labels);
    HASH_FREE_ALL(cluster->nodes, free_node);
    HASH_FREE_ALL(cluster->advertised, free);
}

const struct labels *nodes_labels(const struct cluster *cluster, const char *name) {
    const struct node_record *node = nodes_find(cluster, name);
    return node && node->known ? &node->state.labels : NULL;
}

void nodes_place(struct cluster *cluster, struct account *account, struct node_record *node) {
    if (node && node != account->node && !account->task && !node->arrival && cluster->caches[KIND_POD].live &&
        asprintf(&node->arrival, "%s/%s", account->tenant->name, account_name(account)) < 0)
        node->arrival = NULL;
    if (account->node) {
        DL_DELETE2(account->node->accounts, account, node_prev, node_next);
        nodes_touch(cluster, account->node);
    }
    account->node = node;
    if (node) {
        DL_APPEND2(node->accounts, account, node_prev, node_next);
        nodes_touch(cluster, node);
    }
}

void nodes_withdraw_offers(struct cluster *cluster) {
    for (struct node_record *node = cluster->nodes; node; node = node->hh.next)
        offers_withdraw(cluster, node);
}

/* `state` is NULL for one that is gone. Takes what it has shared and the arena, and leaves the old arena there. */
static enum intake set_node(struct cluster *cluster, struct node_record *node, const struct node *state,
                            struct arena *arena) {
    bool relabelled = node->known != (state != NULL) || (state && !labels_equal(node->state.labels, state->labels));
    cluster->objects[KIND_NODE] += (size_t)((state != NULL) - node->known);
    struct node otherwise = state ? *state : node->state;
    otherwise.labels = node->state.labels;
    otherwise.unschedulable = node->state.unschedulable;
    if (node->known ? !node_equal(&node->state, &otherwise) : cluster->caches[KIND_NODE].live)
        node->changed_ms = cluster->now.unix_ms;
    label_pool_release(&cluster->node_labels, node->state.labels);
    retract(cluster, node->state.allocatable);
    struct arena old = node->arena;
    node->arena = *arena;
    *arena = old;
    node->known = state != NULL;
    node->state = state ? *state : (struct node){0};
    offers_withdraw(cluster, node);
    cluster->revision++;
    for (struct account *account = node->accounts; account; account = account->node_next)
        account_check_overdue(cluster, account, cluster->now.unix_ms);
    if (!relabelled)
        return INTAKE_SAME;
    for (struct account *account = node->accounts; account; account = account->node_next)
        account_recharge(cluster, account);
    accounts_recharge_held(cluster);
    return INTAKE_CONFIG_CHANGED;
}

/* Enters the node in the tables that all nodes share, or in neither. */
static bool share(struct cluster *cluster, struct node *state) {
    if (!advertise(cluster, state->allocatable))
        return false;
    if (label_pool_share(&cluster->node_labels, &state->labels))
        return true;
    retract(cluster, state->allocatable);
    return false;
}

static enum intake put_node(struct cluster *cluster, const struct arrival *arrival) {
    struct arena arena = {0}, for_labels = {0};
    struct node state;
    struct node_record *node =
        node_decode(arrival->object, &arena, &for_labels, &state) ? nodes_get(cluster, state.name) : NULL;
    enum intake intake = node ? INTAKE_SAME : INTAKE_NO_MEMORY;
    if (node)
        node->listing = arrival->listing;
    if (node && !state.ready && !state.unready_since_ms)
        state.unready_since_ms = node->state.unready_since_ms ? node->state.unready_since_ms : arrival->now.unix_ms;
    if (node && !(node->known && node_equal(&node->state, &state)))
        intake = share(cluster, &state) ? set_node(cluster, node, &state, &arena) : INTAKE_NO_MEMORY;
    arena_free(&arena);
    arena_free(&for_labels);
    return intake;
}

static enum intake forget_node(struct cluster *cluster, struct node_record *node) {
    struct arena arena = {0};
    enum intake intake = node ? set_node(cluster, node, NULL, &arena) : INTAKE_SAME;
    arena_free(&arena);
    return intake;
}

static enum intake remove_node(struct cluster *cluster, const struct arrival *arrival) {
    return forget_node(cluster, nodes_find(cluster, arrival->meta.name));
}

static void sweep_nodes(struct cluster *cluster, const struct arrival *end) {
    for (struct node_record *node = cluster->nodes; node; node = node->hh.next)
        if (node->known && node->listing != end->listing)
            forget_node(cluster, node);
}

const struct intake_ops node_intake = {put_node, remove_node, sweep_nodes};

bool nodes_are_due(const struct cluster *cluster) {
    return cluster->nodes_due != NULL;
}

bool nodes_work(struct cluster *cluster) {
    struct node_record *node = cluster->nodes_due;
    if (!node || !offers_update(cluster, node))
        return false;
    DL_DELETE(cluster->nodes_due, node);
    node->due = false;
    if (!node->known && !node->accounts) {
        HASH_DEL(cluster->nodes, node);
        free_node(node);
    }
    return true;
}

bool nodes_catch_up(struct cluster *cluster) {
    enum { MOST = 64 };
    for (int done = 0; cluster->has_policy && done < MOST && nodes_work(cluster); done++) {
    }
    return !cluster->nodes_due;
}
