#include "engine/cache/offers.h"

#include "engine/cache/occupancy.h"
#include "engine/policy/views.h"

const struct offer *offers_find(const struct host *host, const char *resource) {
    for (size_t i = 0; i < host->offer_count; i++)
        if (host->offers[i].class && str_eq(host->offers[i].class->class.resource, resource))
            return &host->offers[i];
    return NULL;
}

const struct offer *offers_find_class(const struct host *host, const struct class *class) {
    for (size_t i = 0; i < host->offer_count; i++)
        if (host->offers[i].class == class_record_of(class))
            return &host->offers[i];
    return NULL;
}

void offers_withdraw(struct engine *engine, struct host *host) {
    for (size_t i = 0; i < host->offer_count; i++) {
        struct offer *offer = &host->offers[i];
        if (!offer->class)
            continue;
        DL_DELETE(offer->class->offers, offer);
        offer->class->offer_count--;
        chores_mark(&engine->chores, &offer->class->chore);
        offer->class = NULL;
    }
    host->needs_offers = true;
    hosts_touch(engine, host);
}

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

static size_t count_to_offer(struct classes classes, const struct host *host) {
    size_t count = 0;
    for (size_t i = 0; i < classes.count; i++)
        count += has_to_offer(host, classes.items[i]);
    return count;
}

static bool make_offers(struct engine *engine, struct host *host) {
    struct classes classes = engine->tariff.classes;
    size_t count = count_to_offer(classes, host), made = 0;
    struct offer *offers = count ? calloc(count, sizeof *offers) : NULL;
    if (count && !offers)
        return false;
    offers_withdraw(engine, host);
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

bool offers_update(struct engine *engine, struct host *host, struct instant now) {
    bool outdated = host->needs_offers || count_to_offer(engine->tariff.classes, host) > host->offer_count;
    return (!outdated || make_offers(engine, host)) && count_use(engine, host, now);
}
