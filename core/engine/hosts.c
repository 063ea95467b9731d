#include "engine/hosts.h"

#include <stdio.h>

#include "base/shortage.h"
#include "codec/node.h"
#include "engine/occupancy.h"
#include "engine/views.h"

struct host *hosts_find(const struct engine *engine, const char *name) {
    struct host *host = NULL;
    if (name)
        HASH_FIND_STR(engine->hosts, name, host);
    return host;
}

static void mark(struct engine *engine, struct host *host, bool needs_offers) {
    host->needs_offers |= needs_offers;
    if (!host->due)
        DL_APPEND(engine->hosts_due, host);
    host->due = true;
}

void hosts_touch(struct engine *engine, struct host *host) {
    if (host)
        mark(engine, host, false);
}

struct host *hosts_get(struct engine *engine, const char *name) {
    struct host *host = hosts_find(engine, name);
    if (host)
        return host;
    size_t length = strlen(name);
    host = calloc(1, sizeof *host + length + 1);
    if (!host)
        return NULL;
    memcpy(host->name, name, length + 1);
    HASH_ADD(hh, engine->hosts, name, length, host);
    if (HASH_ADDED(host))
        return host;
    free(host);
    return NULL;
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
        mark(engine, account->host, false);
    }
    account->host = host;
    if (host) {
        DL_APPEND2(host->accounts, account, host_prev, host_next);
        mark(engine, host, false);
    }
}

static void withdraw(struct engine *engine, struct host *host) {
    for (size_t i = 0; i < host->offer_count; i++) {
        struct offer *offer = &host->offers[i];
        if (!offer->class)
            continue;
        DL_DELETE(offer->class->offers, offer);
        offer->class->offer_count--;
        chores_mark(&engine->chores, &offer->class->chore);
        offer->class = NULL;
    }
    mark(engine, host, true);
}

void hosts_withdraw_offers(struct engine *engine) {
    for (struct host *host = engine->hosts; host; host = host->hh.next)
        withdraw(engine, host);
}

/* `node` is NULL for one that is gone. Takes its shared labels and the arena, and leaves the old arena there. */
static enum intake set_node(struct engine *engine, struct host *host, const struct node *node, struct arena *arena) {
    bool relabelled = host->known != (node != NULL) || (node && !labels_equal(host->node.labels, node->labels));
    engine->objects[KIND_NODE] += (size_t)((node != NULL) - host->known);
    struct node otherwise = node ? *node : host->node;
    otherwise.labels = host->node.labels;
    otherwise.unschedulable = host->node.unschedulable;
    if (host->known ? !node_equal(&host->node, &otherwise) : engine->caches[KIND_NODE].live)
        host->changed_ms = engine->now.unix_ms;
    label_pool_release(&engine->node_labels, host->node.labels);
    struct arena old = host->arena;
    host->arena = *arena;
    *arena = old;
    host->known = node != NULL;
    host->node = node ? *node : (struct node){0};
    withdraw(engine, host);
    engine->revision++;
    if (!relabelled)
        return INTAKE_SAME;
    for (struct account *account = host->accounts; account; account = account->host_next)
        account_recharge(engine, account);
    accounts_recharge_held(engine);
    return INTAKE_CONFIG_CHANGED;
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
        intake = label_pool_share(&engine->node_labels, &node.labels) ? set_node(engine, host, &node, &arena)
                                                                      : INTAKE_NO_MEMORY;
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

/* A taint for which the script fails blocks. */
static bool tolerates(struct engine *engine, struct host *host, const struct class *class, const struct taint *taint,
                      bool *no_memory) {
    struct arena arena = {0};
    struct value of_class = view_class(class, &arena), of_taint = view_taint(taint, &arena);
    struct value where = VALUE_TABLE(NULL, VALUE_TEXT("kind", "node"), VALUE_TEXT("name", host->name),
                                     VALUE_LABELS("labels", host->node.labels));
    bool tolerated = false;
    struct error err;
    if (arena.failed ? error_no_memory(&err)
                     : policy_tolerates(engine->policy, &of_class, &of_taint, &where, &tolerated, &err)) {
        arena_free(&arena);
        return tolerated;
    }
    arena_free(&arena);
    if (error_is_shortage(&err)) {
        *no_memory = true;
        return false;
    }
    engine->policy_errors++;
    if (!host->taint_error)
        *no_memory |= !(host->taint_error = strdup(err.text));
    return false;
}

static bool is_eligible(struct engine *engine, struct host *host, const struct class *class, const struct taint **taint,
                        bool *no_memory) {
    bool eligible = host->node.ready && !host->node.unschedulable;
    for (size_t i = 0; eligible && i < host->node.taint_count; i++) {
        eligible = tolerates(engine, host, class, &host->node.taints[i], no_memory);
        *taint = eligible ? NULL : &host->node.taints[i];
    }
    return eligible;
}

static struct offer new_offer(struct engine *engine, struct host *host, const struct class *class, bool *no_memory) {
    struct offer offer = {
        .host = host,
        .class = class_record_of(class),
        .resource = counters_find(&engine->tariff.counters, class->resource),
        .allocatable = amounts_get(host->node.allocatable, class->resource),
    };
    offer.eligible = is_eligible(engine, host, class, &offer.taint, no_memory);
    for (size_t i = 0; i < host->offer_count; i++)
        if (host->offers[i].resource == offer.resource) {
            offer.short_since_ms = host->offers[i].short_since_ms;
            offer.used_before = host->offers[i].used_before;
        }
    return offer;
}

/* A class with no selector serves every node, but one that lacks its resource matters only if a pod uses it there. */
static bool has_to_offer(const struct host *host, const struct class *class) {
    return host->known && class_serves(class, host->node.labels) &&
           (host->accounts || amounts_find(host->node.allocatable, class->resource));
}

static bool make_offers(struct engine *engine, struct host *host) {
    struct classes classes = engine->tariff.classes;
    size_t count = 0, made = 0;
    for (size_t i = 0; i < classes.count; i++)
        count += has_to_offer(host, classes.items[i]);
    struct offer *offers = count ? calloc(count, sizeof *offers) : NULL;
    if (count && !offers)
        return false;
    withdraw(engine, host);
    free(host->taint_error);
    host->taint_error = NULL;
    bool no_memory = false;
    for (size_t i = 0; i < classes.count && made < count; i++) {
        if (!has_to_offer(host, classes.items[i]))
            continue;
        struct offer *offer = &offers[made++];
        *offer = new_offer(engine, host, classes.items[i], &no_memory);
        DL_APPEND(offer->class->offers, offer);
        offer->class->offer_count++;
    }
    free(host->offers);
    host->offers = offers;
    host->offer_count = made;
    host->needs_offers |= no_memory;
    return !no_memory;
}

/* Returns whether the offer is short. */
static bool note_use(struct engine *engine, struct host *host, struct offer *offer, struct instant now) {
    bool is_short = offer->used > offer->allocatable;
    if (is_short && offer->used_before <= offer->allocatable && !host->displacer) {
        host->displacer = host->arrival;
        host->arrival = NULL;
    }
    if (host->needs_offers || offer->used < offer->used_before ||
        (offer->used != offer->used_before && offer->class->waiters.has_queued))
        for (size_t i = 0; i < host->offer_count; i++) /* A set of several classes waits in the list of its first. */
            waiters_stir(&engine->tasks, &host->offers[i].class->waiters);
    offer->short_since_ms = !is_short ? 0 : offer->short_since_ms ? offer->short_since_ms : now.ms;
    offer->used_before = offer->used;
    chores_mark(&engine->chores, &offer->class->chore);
    return is_short;
}

static bool count_use(struct engine *engine, struct host *host, struct instant now) {
    if (!occupancy_count(engine, host))
        return false;
    bool was_short = false, is_short = false;
    for (size_t i = 0; i < host->offer_count; i++) {
        was_short |= host->offers[i].short_since_ms != 0;
        is_short |= note_use(engine, host, &host->offers[i], now);
    }
    if (host->needs_offers || was_short || is_short)
        for (const struct account *account = host->accounts; account; account = account->host_next)
            tasks_mark(&engine->tasks, account->task);
    if (!is_short) {
        free(host->displacer);
        host->displacer = NULL;
    }
    free(host->arrival);
    host->arrival = NULL;
    host->needs_offers = false;
    return true;
}

static bool lacks_an_offer(const struct engine *engine, const struct host *host) {
    size_t count = 0;
    for (size_t i = 0; i < engine->tariff.classes.count; i++)
        count += has_to_offer(host, engine->tariff.classes.items[i]);
    return count > host->offer_count;
}

bool hosts_work(struct engine *engine, struct instant now) {
    struct host *host = engine->hosts_due;
    if (!host || ((host->needs_offers || lacks_an_offer(engine, host)) && !make_offers(engine, host)) ||
        !count_use(engine, host, now))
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
