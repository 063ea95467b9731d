#include "engine/cache/hosts.h"

#include <stdio.h>

#include "codec/node.h"
#include "engine/cache/offers.h"
#include "model/accelerator.h"

struct advertised {
    UT_hash_handle hh;
    size_t nodes;
    char resource[];
};

static struct advertised *find_advertised(const struct engine *engine, const char *resource) {
    struct advertised *found = NULL;
    HASH_FIND_STR(engine->advertised, resource, found);
    return found;
}

bool hosts_advertise(const struct engine *engine, const char *resource) {
    return find_advertised(engine, resource) != NULL;
}

void hosts_each_resource(const struct engine *engine, void (*each)(void *context, const char *resource),
                         void *context) {
    for (const struct advertised *entry = engine->advertised; entry; entry = entry->hh.next)
        each(context, entry->resource);
}

/* A budget's status says whether any node has the resources that it limits. */
static void mark_statuses(struct engine *engine) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        tenant_mark_status(engine, tenant);
}

static void retract(struct engine *engine, struct amounts allocatable) {
    for (size_t i = 0; i < allocatable.count; i++) {
        struct advertised *entry = find_advertised(engine, allocatable.items[i].name);
        if (entry && --entry->nodes == 0) {
            HASH_DEL(engine->advertised, entry);
            free(entry);
            mark_statuses(engine);
        }
    }
}

/* An accelerator's hours are metered whether or not a class or a limit names it. False when out of memory. */
static bool start_metering(struct engine *engine, const char *name) {
    if (!resource_counts_accelerators(name) || counters_find(&engine->tariff.counters, name))
        return true;
    engine->recount = true;
    return counters_add(&engine->tariff.counters, name) != NO_COUNTER;
}

/* False, with nothing changed, when out of memory. */
static bool advertise(struct engine *engine, struct amounts allocatable) {
    for (size_t i = 0; i < allocatable.count; i++) {
        struct advertised *entry = find_advertised(engine, allocatable.items[i].name);
        if (!entry && start_metering(engine, allocatable.items[i].name))
            HASH_ADD_NEW(engine->advertised, resource, allocatable.items[i].name, entry);
        if (!entry) {
            retract(engine, (struct amounts){allocatable.items, i});
            return false;
        }
        if (entry->nodes++ == 0)
            mark_statuses(engine);
    }
    return true;
}

struct host *hosts_find(const struct engine *engine, const char *name) {
    struct host *host = NULL;
    if (name)
        HASH_FIND_STR(engine->hosts, name, host);
    return host;
}

void hosts_touch(struct engine *engine, struct host *host) {
    if (!host || host->due)
        return;
    DL_APPEND(engine->hosts_due, host);
    host->due = true;
}

struct host *hosts_get(struct engine *engine, const char *name) {
    struct host *host = hosts_find(engine, name);
    if (!host)
        HASH_ADD_NEW(engine->hosts, name, name, host);
    return host;
}

static void free_host(struct host *host) {
    arena_free(&host->arena);
    free(host->taint_error);
    free(host->arrival);
    free(host->displacer);
    free(host->offers);
    free(host);
}

void hosts_free(struct engine *engine) {
    for (struct host *host = engine->hosts; host; host = host->hh.next)
        label_pool_release(&engine->node_labels, host->node.labels);
    HASH_FREE_ALL(engine->hosts, free_host);
    HASH_FREE_ALL(engine->advertised, free);
}

const struct labels *hosts_labels(const struct engine *engine, const char *name) {
    const struct host *host = hosts_find(engine, name);
    return host && host->known ? &host->node.labels : NULL;
}

void hosts_place(struct engine *engine, struct account *account, struct host *host) {
    if (host && host != account->host && !account->task && !host->arrival && engine->caches[KIND_POD].live &&
        asprintf(&host->arrival, "%s/%s", account->tenant->name, account_name(account)) < 0)
        host->arrival = NULL;
    if (account->host) {
        DL_DELETE2(account->host->accounts, account, host_prev, host_next);
        hosts_touch(engine, account->host);
    }
    account->host = host;
    if (host) {
        DL_APPEND2(host->accounts, account, host_prev, host_next);
        hosts_touch(engine, host);
    }
}

void hosts_withdraw_offers(struct engine *engine) {
    for (struct host *host = engine->hosts; host; host = host->hh.next)
        offers_withdraw(engine, host);
}

/* `node` is NULL for one that is gone. Takes what it has shared and the arena, and leaves the old arena there. */
static enum intake set_node(struct engine *engine, struct host *host, const struct node *node, struct arena *arena) {
    bool relabelled = host->known != (node != NULL) || (node && !labels_equal(host->node.labels, node->labels));
    engine->objects[KIND_NODE] += (size_t)((node != NULL) - host->known);
    struct node otherwise = node ? *node : host->node;
    otherwise.labels = host->node.labels;
    otherwise.unschedulable = host->node.unschedulable;
    if (host->known ? !node_equal(&host->node, &otherwise) : engine->caches[KIND_NODE].live)
        host->changed_ms = engine->now.unix_ms;
    label_pool_release(&engine->node_labels, host->node.labels);
    retract(engine, host->node.allocatable);
    struct arena old = host->arena;
    host->arena = *arena;
    *arena = old;
    host->known = node != NULL;
    host->node = node ? *node : (struct node){0};
    offers_withdraw(engine, host);
    engine->revision++;
    for (struct account *account = host->accounts; account; account = account->host_next)
        account_check_overdue(engine, account, engine->now.unix_ms);
    if (!relabelled)
        return INTAKE_SAME;
    for (struct account *account = host->accounts; account; account = account->host_next)
        account_recharge(engine, account);
    accounts_recharge_held(engine);
    return INTAKE_CONFIG_CHANGED;
}

/* Enters the node in the tables that all nodes share, or in neither. */
static bool share(struct engine *engine, struct node *node) {
    if (!advertise(engine, node->allocatable))
        return false;
    if (label_pool_share(&engine->node_labels, &node->labels))
        return true;
    retract(engine, node->allocatable);
    return false;
}

static enum intake put_node(struct engine *engine, const struct arrival *arrival) {
    struct arena arena = {0}, for_labels = {0};
    struct node node;
    struct host *host = node_decode(arrival->object, &arena, &for_labels, &node) ? hosts_get(engine, node.name) : NULL;
    enum intake intake = host ? INTAKE_SAME : INTAKE_NO_MEMORY;
    if (host)
        host->listing = arrival->listing;
    if (host && !node.ready && !node.unready_since_ms)
        node.unready_since_ms = host->node.unready_since_ms ? host->node.unready_since_ms : arrival->now.unix_ms;
    if (host && !(host->known && node_equal(&host->node, &node)))
        intake = share(engine, &node) ? set_node(engine, host, &node, &arena) : INTAKE_NO_MEMORY;
    arena_free(&arena);
    arena_free(&for_labels);
    return intake;
}

static enum intake forget_node(struct engine *engine, struct host *host) {
    struct arena arena = {0};
    enum intake intake = host ? set_node(engine, host, NULL, &arena) : INTAKE_SAME;
    arena_free(&arena);
    return intake;
}

static enum intake remove_node(struct engine *engine, const struct arrival *arrival) {
    return forget_node(engine, hosts_find(engine, arrival->meta.name));
}

static void sweep_nodes(struct engine *engine, const struct arrival *end) {
    for (struct host *host = engine->hosts; host; host = host->hh.next)
        if (host->known && host->listing != end->listing)
            forget_node(engine, host);
}

const struct intake_ops node_intake = {put_node, remove_node, sweep_nodes};

bool hosts_work(struct engine *engine, struct instant now) {
    struct host *host = engine->hosts_due;
    if (!host || !offers_update(engine, host, now))
        return false;
    DL_DELETE(engine->hosts_due, host);
    host->due = false;
    if (!host->known && !host->accounts) {
        HASH_DEL(engine->hosts, host);
        free_host(host);
    }
    return true;
}

bool hosts_catch_up(struct engine *engine) {
    enum { MOST = 64 };
    for (int done = 0; engine->policy && done < MOST && hosts_work(engine, engine->now); done++) {
    }
    return !engine->hosts_due;
}
