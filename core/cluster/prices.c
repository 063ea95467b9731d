#include "cluster/prices.h"

#include "cluster/private.h"
#include "codec/prices.h"

enum { WRITE_PAUSE_MS = 500 };

struct price_lists cluster_prices(const struct cluster *cluster) {
    return cluster->prices.lists;
}

const struct price_list *prices_of_class(const struct cluster *cluster, const char *class) {
    for (size_t i = 0; i < cluster->prices.lists.count; i++)
        if (str_eq(cluster->prices.lists.items[i].class, class))
            return &cluster->prices.lists.items[i];
    return NULL;
}

const struct price_list *prices_of_counter(const struct cluster *cluster, uint32_t counter) {
    return counter > cluster->pricing.counters.count
               ? NULL
               : prices_of_class(cluster, counters_name(&cluster->pricing.counters, counter));
}

const char *prices_currency(const struct cluster *cluster) {
    for (size_t i = 0; i < cluster->pricing.classes.count; i++) {
        const struct price_list *list = prices_of_class(cluster, cluster->pricing.classes.items[i]->name);
        if (list && list->currency)
            return list->currency;
    }
    return NULL;
}

bool prices_take_change(struct cluster *cluster) {
    bool changed = cluster->prices.changed;
    cluster->prices.changed = false;
    return changed;
}

static enum intake put_map(struct cluster *cluster, const struct arrival *arrival) {
    struct prices *prices = &cluster->prices;
    if (!str_eq(arrival->meta.name, PRICES_CONFIGMAP))
        return INTAKE_SAME;
    struct arena arena = {0};
    struct labels stored = decode_labels(json_map(arrival->object, "data"), &arena);
    if (arena.failed) {
        arena_free(&arena);
        return INTAKE_NO_MEMORY;
    }
    arena_free(&prices->stored_arena);
    prices->stored_arena = arena;
    prices->stored = stored;
    prices->present = prices->due = true;
    prices->listing = arrival->listing;
    prices->rv = arrival->meta.rv;
    return INTAKE_CONFIG_CHANGED;
}

static enum intake remove_map(struct cluster *cluster, const struct arrival *arrival) {
    cluster->prices.present &= !str_eq(arrival->meta.name, PRICES_CONFIGMAP);
    return INTAKE_SAME;
}

static void sweep_map(struct cluster *cluster, const struct arrival *end) {
    cluster->prices.present &= cluster->prices.listing == end->listing;
}

const struct intake_ops prices_intake = {put_map, remove_map, sweep_map};

static struct price_list stored_list(const struct cluster *cluster, const char *class, struct arena *arena) {
    const char *text = labels_get(cluster->prices.stored, class);
    return prices_decode(class, text ? json_parse(arena, text, strlen(text), NULL) : NULL, arena);
}

/* An entry that cannot be read is replaced by its class's prices. With no class it stays, for someone to mend. */
static void add_list(const struct cluster *cluster, const char *name, const struct class *class, int32_t today,
                     struct prices *next) {
    struct price_list kept = stored_list(cluster, name, &next->arena);
    struct price_list list = prices_merge(&kept, class ? &class->prices : &kept, today, &next->arena);
    if (!class && !list.count)
        list.flaw = "its entry in the ConfigMap " PRICES_CONFIGMAP " has no readable price";
    struct buf text = {0};
    for (size_t i = 0; i < list.count; i++)
        list.items[i].from_s = day_start(cluster->settings->time_zone, list.items[i].from);
    if (list.count)
        prices_put(&text, &list);
    const char *entry = list.count ? buf_text(&text) : class ? NULL : labels_get(cluster->prices.stored, name);
    next->arena.failed |= text.failed;
    if (entry)
        ARENA_APPEND(&next->arena, next->wanted.items, next->wanted.count, list.class,
                     arena_strdup(&next->arena, entry));
    if (list.count || list.flaw)
        ARENA_APPEND(&next->arena, next->lists.items, next->lists.count, list.class, list.currency, list.flaw,
                     list.items, list.count);
    buf_free(&text);
}

static bool price_today(struct cluster *cluster, int32_t today) {
    struct tally prices = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < cluster->prices.lists.count; i++) {
        const struct price_list *list = &cluster->prices.lists.items[i];
        const struct dated_price *price = price_on(list, today);
        uint32_t counter = counters_find(&cluster->pricing.counters, list->class);
        ok = !price || (tally_add(&prices, counter, SHARE_FIRM, price->per_hour) &&
                        tally_add(&prices, counter, SHARE_PREEMPTIBLE, price->preemptible_per_hour));
    }
    if (ok)
        budgets_set_prices(cluster->budgets, &prices);
    tally_free(&prices);
    return ok;
}

int64_t prices_step(struct cluster *cluster) {
    struct prices *prices = &cluster->prices, next = {0};
    int64_t now_s = cluster->now.unix_ms / SECOND_MS;
    if (!prices->due && (!prices->lists.count || (now_s >= prices->from_s && now_s < prices->until_s)))
        return NEVER; /* The engine wakes each minute. */
    const char *zone = cluster->settings->time_zone;
    int32_t today = day_at(zone, now_s);
    struct classes classes = cluster->pricing.classes;
    for (size_t i = 0; i < classes.count; i++)
        add_list(cluster, classes.items[i]->name, classes.items[i], today, &next);
    for (size_t i = 0; i < prices->stored.count; i++)
        if (!classes_find(classes, prices->stored.items[i].key))
            add_list(cluster, prices->stored.items[i].key, NULL, today, &next);
    if (next.arena.failed) {
        arena_free(&next.arena);
        return cluster->now.ms + RETRY_SHORTAGE_MS;
    }
    labels_sort(&next.wanted);
    prices->changed |= !labels_equal(next.wanted, prices->wanted);
    arena_free(&prices->arena);
    prices->arena = next.arena;
    prices->lists = next.lists;
    prices->wanted = next.wanted;
    prices->from_s = day_start(zone, today);
    prices->until_s = day_start(zone, today + 1);
    prices->due = !price_today(cluster, today);
    return prices->due ? cluster->now.ms + RETRY_SHORTAGE_MS : NEVER;
}

void prices_free(struct cluster *cluster) {
    arena_free(&cluster->prices.arena);
    arena_free(&cluster->prices.stored_arena);
}

bool prices_are_stored(const struct cluster *cluster, const char *class) {
    const struct prices *prices = &cluster->prices;
    const char *entry = labels_get(prices->wanted, class);
    return !prices->due && (!entry || (prices->present && str_eq(entry, labels_get(prices->stored, class))));
}

bool prices_next_write(struct cluster *cluster, struct write *write, int64_t *wake) {
    struct prices *prices = &cluster->prices;
    if (prices->due || labels_equal(prices->wanted, prices->present ? prices->stored : (struct labels){0}))
        return false;
    bool writes = cluster->now.ms >= prices->write_at_ms;
    if (writes) {
        prices->write_at_ms = cluster->now.ms + WRITE_PAUSE_MS;
        client_write_map(cluster, PRICES_CONFIGMAP, prices->present ? &prices->rv : NULL, prices->wanted, write);
    }
    *wake = min64(*wake, prices->write_at_ms);
    return writes;
}
