#include "engine/census.h"

#include "base/index.h"
#include "base/quantity.h"
#include "engine/claims.h"
#include "engine/guests.h"
#include "engine/hosts.h"
#include "engine/hours.h"
#include "engine/pools.h"
#include "engine/rules.h"
#include "model/key.h"

/* Appends to an array in the arena, or drops the item when out of memory. */
#define APPEND(arena, items, count, ...)                           \
    do {                                                           \
        __typeof__(items) grown = ARENA_GROW(arena, items, count); \
        if (grown) {                                               \
            (items) = grown;                                       \
            grown[(count)++] = (__typeof__(*grown)){__VA_ARGS__};  \
        }                                                          \
    } while (0)

static void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (items)
        qsort(items, count, size, compare);
}

/* For items that begin with their name. */
static int by_name(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_class(const struct engine *engine, uint32_t counter) {
    return classes_find(engine->tariff.classes, counters_name(&engine->tariff.counters, counter)) != NULL;
}

static bool is_implied(const struct engine *engine, const struct tally *tally, uint32_t counter) {
    const char *name = counters_name(&engine->tariff.counters, counter);
    for (size_t i = 0; !is_class(engine, counter) && i < engine->tariff.classes.count; i++) {
        const struct class *class = engine->tariff.classes.items[i];
        if (tally_get(tally, counters_find(&engine->tariff.counters, class->name), SHARE_ALL) &&
            (str_eq(name, KEY_TOTAL_NAME) ||
             str_eq(name, class->resource ? class->resource : key_of_device_class(class->device_class).name)))
            return true;
    }
    return false;
}

static struct key_use use_of(const struct engine *engine, const struct branch *branch, uint32_t counter,
                             const struct bound *bound) {
    const char *name = counters_name(&engine->tariff.counters, counter);
    return (struct key_use){
        bound ? bound->key : name,
        name,
        tally_get(&branch->used, counter, SHARE_ALL),
        bound ? bound->milli : CENSUS_NONE,
        tally_get(&branch->own, counter, SHARE_ALL),
        tally_get(&branch->used, counter, SHARE_PLACED),
        .enforcement = bound ? branch->enforcement : ENFORCE_UNSET,
        .implied = !bound && is_implied(engine, &branch->used, counter),
    };
}

static void describe(struct engine *engine, struct tenant *tenant, struct tenant_use *use, struct arena *arena) {
    const struct branch *branch = &tenant->branch;
    arena->failed |= tenant_exists(tenant) && !rules_prepare(engine, tenant, engine->now);
    use->fault = arena_strdup(arena, tenant_own_fault(tenant).text);
    use->in_cycle = branch->in_cycle;
    use->keys = ARENA_NEW(arena, struct key_use, branch->bound_count + branch->used.count + tenant->hours.limits.count);
    if (!use->keys)
        return;
    for (size_t i = 0; i < branch->bound_count; i++)
        use->keys[use->key_count++] = use_of(engine, branch, branch->bounds[i].counter, &branch->bounds[i]);
    for (uint32_t i = 0; i < branch->used.count; i++) {
        const struct tally_item *item = &branch->used.items[i];
        bool listed = item->share != SHARE_ALL;
        for (size_t j = 0; !listed && j < branch->bound_count; j++)
            listed = branch->bounds[j].counter == item->counter;
        if (!listed)
            use->keys[use->key_count++] = use_of(engine, branch, item->counter, NULL);
    }
    sort(use->keys, use->key_count, sizeof *use->keys, by_name);
}

struct entry {
    struct index_key key;
    struct tenant_use use;
};

static void add_hours(void *context, const struct hours_use *hours) {
    struct entry *entry = index_find(context, NULL, hours->tenant);
    if (entry)
        entry->use.keys[entry->use.key_count++] = (struct key_use){hours->key,
                                                                   hours->key,
                                                                   hours->used,
                                                                   hours->limit,
                                                                   CENSUS_NONE,
                                                                   CENSUS_NONE,
                                                                   period_name(hours->period),
                                                                   .enforcement = hours->enforcement};
}

static int entries_by_name(const void *a, const void *b) {
    return strcmp(((const struct entry *)a)->key.name, ((const struct entry *)b)->key.name);
}

struct tenant_use *census_tenants(struct engine *engine, struct arena *arena) {
    struct entry *entries = ARENA_NEW(arena, struct entry, HASH_COUNT(engine->tenants));
    struct index index = {0};
    struct tenant_use *roots = NULL;
    size_t count = 0;
    for (const struct tenant *tenant = engine->tenants; entries && tenant; tenant = tenant->hh.next)
        entries[count++] = (struct entry){{NULL, tenant->name}, {.name = tenant->name}};
    sort(entries, count, sizeof *entries, entries_by_name);
    for (size_t i = 0; i < count; i++) {
        describe(engine, tenants_find(engine, entries[i].key.name), &entries[i].use, arena);
        arena->failed |= !index_add(&index, &entries[i].key);
    }
    if (!arena->failed)
        engine_each_hours(engine, add_hours, &index);
    for (size_t i = count; !arena->failed && i-- > 0;) {
        struct tenant_use *use = &entries[i].use;
        const struct branch *above = tenants_find(engine, use->name)->branch.parent;
        struct entry *parent = above && !use->in_cycle ? index_find(&index, NULL, above->name) : NULL;
        use->parent = parent ? &parent->use : NULL;
        struct tenant_use **first = parent ? &parent->use.children : &roots;
        use->next = *first;
        *first = use;
        for (size_t j = 0; j < use->key_count; j++) {
            struct key key;
            if (use->keys[j].period && key_parse(use->keys[j].key, &key, NULL))
                use->keys[j].counter = arena_strdup(arena, key.name);
        }
    }
    index_free(&index);
    return roots;
}

static const char *state_of(const struct account *account) {
    const struct stored *object = account->object;
    if (!object)
        return "Admitted";
    if (object->claim)
        return phase_name(object->claim->claim.status.phase);
    if (account_kind(account) == KIND_RESOURCE_CLAIM)
        return object->placed_at ? "Allocated" : "Pending";
    return object->overdue_ms ? "Terminating" : object->placed_at ? "Scheduled" : "Pending";
}

static struct holding holding_of(const struct account *account) {
    return (struct holding){kind_info[account_kind(account)].name, account_name(account),
                            .node = account->host ? account->host->name : NULL, .state = state_of(account)};
}

struct holdings {
    const struct engine *engine;
    struct arena *arena;
    struct holding *items;
    size_t count;
};

static void add_charge(struct holdings *all, struct holding holding, const struct tally *charge) {
    for (uint32_t i = 0; i < charge->count; i++) {
        uint32_t counter = charge->items[i].counter;
        if (charge->items[i].share == SHARE_ALL)
            APPEND(all->arena, all->items, all->count, holding.kind, holding.name,
                   counters_name(&all->engine->tariff.counters, counter), holding.node, holding.state, holding.through,
                   tally_get(charge, counter, SHARE_ALL), is_implied(all->engine, charge, counter));
    }
}

static void add_guest(struct holdings *all, const struct guest *guest) {
    struct holding holding = {"VirtualMachine", guest->name, .state = "Pending"};
    struct tally charge = {0};
    size_t count = 0;
    for (const struct account *account = guest->accounts; account; account = account->guest_next)
        count++;
    const char **parts = ARENA_NEW(all->arena, const char *, count);
    bool ok = parts && tally_merge(&charge, &guest->shared, -1);
    count = 0;
    for (const struct account *account = guest->accounts; ok && account; account = account->guest_next) {
        struct holding part = holding_of(account);
        ok = tally_merge(&charge, &account->charge, 1);
        if (account->charge.count)
            parts[count++] = str_or(arena_printf(all->arena, "%s/%s", part.kind, part.name), "");
        if (account->charge.count && part.node && (!holding.node || strcmp(part.node, holding.node) < 0))
            holding = (struct holding){holding.kind, holding.name, .node = part.node, .state = "Scheduled"};
    }
    sort(parts, count, sizeof *parts, by_name);
    for (size_t i = 0; i < count; i++)
        holding.through = i ? arena_printf(all->arena, "%s %s", str_or(holding.through, ""), parts[i]) : parts[i];
    add_charge(all, holding, &charge);
    all->arena->failed |= !ok;
    tally_free(&charge);
}

static int compare_texts(const char *a, const char *b) {
    return a && b ? strcmp(a, b) : !a - !b;
}

static int by_holder(const void *first, const void *second) {
    const struct holding *a = first, *b = second;
    int order = strcmp(a->kind, b->kind);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : strcmp(a->key, b->key);
}

struct holding *census_holdings(struct engine *engine, const char *namespace, struct arena *arena, size_t *count) {
    const struct tenant *tenant = tenants_find(engine, namespace);
    struct holdings all = {engine, .arena = arena};
    for (const struct account *account = tenant ? tenant->accounts : NULL; account; account = account->hh.next)
        if (!account->guest)
            add_charge(&all, holding_of(account), &account->charge);
    for (const struct guest *guest = tenant ? tenant->guests : NULL; guest; guest = guest->hh.next)
        add_guest(&all, guest);
    sort(all.items, all.count, sizeof *all.items, by_holder);
    *count = all.count;
    return all.items;
}

struct stocks {
    struct engine *engine;
    struct arena *arena;
    struct stock *items;
    size_t count;
};

static void add_offer(struct stocks *all, const struct offer *offer) {
    const struct node *node = &offer->host->node;
    const struct class *class = &offer->class->class;
    const char *reason = NULL, *text = NULL;
    if (offer->taint) {
        reason = "Tainted";
        text = arena_printf(all->arena, "the class does not tolerate %s%s%s:%s%s%s", offer->taint->key,
                            *offer->taint->value ? "=" : "", offer->taint->value, offer->taint->effect,
                            offer->host->taint_error ? ": " : "", str_or(offer->host->taint_error, ""));
    } else if (!offer->eligible) {
        reason = node->ready ? "Cordoned" : "NotReady";
        text = node->ready ? "the node is cordoned" : "the node is not Ready";
    }
    APPEND(all->arena, all->items, all->count, class->name, class->resource, node->name, NULL, offer->allocatable,
           offer->used, offer->eligible ? offer_free(offer) : 0, reason, text);
}

static bool offers(const struct host *host, const char *resource) {
    for (size_t i = 0; i < host->offer_count; i++)
        if (host->offers[i].class && str_eq(host->offers[i].class->class.resource, resource))
            return true;
    return false;
}

static void add_host(struct stocks *all, const struct host *host) {
    struct classes classes = all->engine->tariff.classes;
    struct amounts allocatable = host->node.allocatable;
    for (size_t i = 0; i < host->offer_count; i++)
        if (host->offers[i].class && (host->offers[i].allocatable || host->offers[i].used))
            add_offer(all, &host->offers[i]);
    for (size_t i = 0; i < classes.count; i++) {
        const struct class *class = classes.items[i];
        bool used = false;
        for (size_t j = 0; j < host->offer_count; j++)
            used |= host->offers[j].class && &host->offers[j].class->class == class && host->offers[j].used;
        if (class->node_selector.count && class_serves(class, host->node.labels) && !used &&
            !amounts_get(allocatable, class->resource))
            APPEND(all->arena, all->items, all->count, class->name, class->resource, host->name, .reason = "NoUnits",
                   .text = arena_printf(all->arena, "the node advertises no %s; is its device plugin running?",
                                        class->resource));
    }
    for (size_t i = 0; i < allocatable.count; i++) {
        const char *resource = allocatable.items[i].name;
        bool classed = classes_have_resource(classes, resource);
        if (allocatable.items[i].milli && !offers(host, resource) &&
            (classed || resource_is_guarded(resource, all->engine->settings->resource_prefixes)))
            APPEND(
                all->arena, all->items, all->count, NULL, resource, host->name, NULL, allocatable.items[i].milli,
                CENSUS_NONE, 0, "NoClass",
                arena_printf(all->arena,
                             classed ? "no GPUClass of %s in service selects the node's labels" : "no GPUClass has %s",
                             resource));
    }
}

static void add_pool(void *context, const struct pool_status *pool) {
    struct stocks *all = context;
    const struct pools *pools = all->engine->pools;
    for (size_t i = 0; pool->slice_count && i < pools->demands.count; i++) {
        const struct class *class = pools->demands.items[i].class;
        int64_t free = pool->free ? pool->free[i] : 0;
        const char *reason = !pool->complete ? "Incomplete" : free == FREE_UNKNOWN ? "Unknown" : NULL;
        if (!class->conflict && (free || reason))
            APPEND(all->arena, all->items, all->count, class->name, class->device_class, pool->node, pool->name,
                   CENSUS_NONE, CENSUS_NONE, free == FREE_UNKNOWN ? CENSUS_NONE : free * MILLI, reason,
                   reason ? str_or(pool->error, "its free devices cannot be worked out") : NULL);
    }
}

static int by_class_and_node(const void *first, const void *second) {
    const struct stock *a = first, *b = second;
    int order = compare_texts(a->class, b->class);
    order = order ? order : compare_texts(a->node, b->node);
    order = order ? order : compare_texts(a->pool, b->pool);
    return order ? order : strcmp(a->source, b->source);
}

struct stock *census_stocks(struct engine *engine, struct arena *arena, size_t *count) {
    struct stocks all = {engine, .arena = arena};
    struct pool_cursor cursor = {0};
    for (const struct host *host = engine->hosts; host; host = host->hh.next)
        if (host->known)
            add_host(&all, host);
    engine_each_pool(engine, &cursor, SIZE_MAX, add_pool, &all);
    buf_free(&cursor.passed);
    sort(all.items, all.count, sizeof *all.items, by_class_and_node);
    *count = all.count;
    return all.items;
}

static void keep_free(void *context, const struct capacity *capacity) {
    struct class_stock *stock = context;
    if (str_eq(stock->class, capacity->class))
        stock->free = capacity->free;
}

struct class_stock *census_classes(struct engine *engine, struct arena *arena, size_t *count) {
    struct classes classes = engine->tariff.classes;
    struct class_stock *stocks = ARENA_NEW(arena, struct class_stock, classes.count);
    *count = stocks ? classes.count : 0;
    for (size_t i = 0; i < *count; i++) {
        const struct class *class = classes.items[i];
        struct capacity capacity = {NULL, CENSUS_NONE, CENSUS_NONE, CENSUS_NONE};
        if (class->resource && engine->objects[KIND_NODE])
            capacity = class_capacity(class_record_of(class));
        stocks[i] = (struct class_stock){class->name,
                                         str_or(class->resource, class->device_class),
                                         class->conflict ? class->conflict->name : NULL,
                                         !class->resource,
                                         capacity.free,
                                         capacity.max_free,
                                         capacity.shortfall};
        engine_each_dra_capacity(engine, keep_free, &stocks[i]);
    }
    sort(stocks, *count, sizeof *stocks, by_name);
    return stocks;
}
