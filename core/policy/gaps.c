#include "policy/gaps.h"

#include <stdio.h>

#include "base/log.h"
#include "policy/private.h"

enum { WRITE_PAUSE_MS = 500 };

static const enum kind SOURCES[] = {KIND_BUDGET, KIND_NAMESPACE, KIND_RELEASE};

/* One bit for each of SOURCES. */
static unsigned sources_of(const struct tenant *tenant) {
    return (tenant->budget ? 1U : 0) | (tenant->namespace ? 2U : 0) | (tenant->releases ? 4U : 0);
}

struct place {
    char parent[SUBDOMAIN_MAX + 1];
    unsigned made_of; /* 0 if there is no place. */
};

/* An entry that cannot be read is none, and the leader replaces it. */
static struct place stored_place(const struct policies *policies, const char *name) {
    struct place place = {0};
    const char *text = str_or(labels_get(policies->gaps.stored, name), ""), *kinds = strchrnul(text, ' ');
    if (kinds - text <= SUBDOMAIN_MAX)
        memcpy(place.parent, text, (size_t)(kinds - text));
    for (size_t i = 0; name_is_subdomain(place.parent) && i < ARRAY_LEN(SOURCES); i++)
        place.made_of |= strstr(kinds, kind_info[SOURCES[i]].name) ? 1U << i : 0;
    return place;
}

static struct place last_place(const struct policies *policies, const struct tenant *tenant) {
    if (!tenant->made_of)
        return stored_place(policies, tenant->name);
    struct place place = {.made_of = tenant->branch.parent ? tenant->made_of : 0};
    snprintf(place.parent, sizeof place.parent, "%s", tenant->branch.parent ? tenant->branch.parent->name : "");
    return place;
}

/* What is left of a tenant may name another parent. If nothing is left, the policy had only a name to go by. */
unsigned gaps_choose_parent(const struct policies *policies, const struct tenant *tenant,
                            char name[SUBDOMAIN_MAX + 1]) {
    unsigned has = sources_of(tenant);
    if (!tenant->branch.children) /* After a start, they may be yet to come. */
        return labels_get(policies->gaps.stored, tenant->name) ? 0 : has;
    struct place last = last_place(policies, tenant);
    if (!(last.made_of & ~has) || (has && *name) || str_eq(last.parent, tenant->name))
        return has;
    memcpy(name, last.parent, sizeof last.parent);
    return last.made_of;
}

void gaps_note(struct policies *policies, struct tenant *tenant, unsigned made_of) {
    tenant->made_of = made_of;
    policies->gaps.due = true;
}

const char *gaps_deleted_kind(const struct tenant *tenant) {
    unsigned lost = tenant->made_of & ~sources_of(tenant);
    return lost && tenant->branch.parent ? kind_info[SOURCES[__builtin_ctz(lost)]].name : NULL;
}

bool gaps_depends_on_children(const struct policies *policies, const struct tenant *tenant) {
    return gaps_deleted_kind(tenant) || (stored_place(policies, tenant->name).made_of & ~sources_of(tenant));
}

/* Lets the stored entry decide for each tenant of `entries` that `others` has otherwise. True if one may move. */
static bool adopt(struct policies *policies, struct labels entries, struct labels others) {
    bool moves = false;
    for (size_t i = 0; i < entries.count; i++) {
        struct tenant *tenant = tenants_find(policies->cluster, entries.items[i].key);
        if (!tenant || str_eq(entries.items[i].value, labels_get(others, tenant->name)))
            continue;
        if (gaps_depends_on_children(policies, tenant)) {
            tenant_mark(policies->cluster, tenant, DUE_PARENT);
            moves = true;
        }
        tenant->made_of = 0;
    }
    return moves;
}

static enum intake put_parents(struct policies *policies, const struct arrival *arrival) {
    struct gaps old = policies->gaps, new = {.present = true, .due = true, arrival->listing, arrival->meta.rv};
    new.write_at_ms = old.write_at_ms;
    new.stored = decode_labels(json_map(arrival->object, "data"), &new.arena);
    if (new.arena.failed) {
        arena_free(&new.arena);
        return INTAKE_NO_MEMORY;
    }
    policies->gaps = new;
    bool moves = adopt(policies, new.stored, old.stored);
    moves |= adopt(policies, old.stored, new.stored);
    arena_free(&old.arena);
    return moves ? INTAKE_CONFIG_CHANGED : INTAKE_SAME;
}

enum intake gaps_take(struct policies *policies, const struct arrival *arrival) {
    bool ours = str_eq(arrival->meta.name, PARENTS_CONFIGMAP);
    if (ours && arrival->event == EVENT_PUT)
        return put_parents(policies, arrival);
    if (arrival->event == EVENT_SWEEP ? policies->gaps.listing != arrival->listing : ours) {
        policies->gaps.present = false;
        policies->gaps.due = true;
    }
    return INTAKE_SAME;
}

/* Gaps that name only each other are above no tenant, and so are forgotten. */
static void mark_ancestors(struct policies *policies) {
    for (struct tenant *tenant = cluster_tenants(policies->cluster); tenant; tenant = tenant->hh.next)
        tenant->is_ancestor = false;
    for (const struct tenant *tenant = cluster_tenants(policies->cluster); tenant; tenant = tenant->hh.next)
        for (struct branch *at = tenant->branch.parent; tenant_exists(tenant) && at && !tenant_of(at)->is_ancestor;
             at = at->parent)
            tenant_of(at)->is_ancestor = true;
}

/* NULL if the tenant needs none. */
static const char *entry_of(const struct tenant *tenant, struct arena *arena) {
    unsigned made_of = tenant->made_of | sources_of(tenant);
    if (!tenant->is_ancestor || !tenant->branch.parent || !made_of)
        return NULL;
    const char *text = tenant->branch.parent->name;
    for (size_t i = 0; text && i < ARRAY_LEN(SOURCES); i++)
        if (made_of >> i & 1)
            text = arena_printf(arena, "%s %s", text, kind_info[SOURCES[i]].name);
    return text;
}

/* The gaps go in first, since nothing else knows their parents. False if some tenant had no room. */
static bool gather(struct policies *policies, struct labels *wanted, struct arena *arena) {
    size_t bytes = 0;
    mark_ancestors(policies);
    for (int gaps = 1; gaps >= 0; gaps--) {
        for (const struct tenant *tenant = cluster_tenants(policies->cluster); tenant; tenant = tenant->hh.next) {
            const char *text = (gaps_deleted_kind(tenant) != NULL) == gaps ? entry_of(tenant, arena) : NULL;
            if (text && (bytes += strlen(tenant->name) + strlen(text)) > PARENTS_MAX_BYTES)
                return false;
            struct label *items = text ? ARENA_GROW(arena, wanted->items, wanted->count) : NULL;
            if (items)
                (wanted->items = items)[wanted->count++] = (struct label){tenant->name, text};
        }
    }
    return true;
}

bool gaps_next_write(struct policies *policies, struct write *write, int64_t *wake, struct instant now) {
    struct gaps *gaps = &policies->gaps;
    if (!gaps->due)
        return false;
    if (now.ms < gaps->write_at_ms) {
        *wake = min64(*wake, gaps->write_at_ms);
        return false;
    }
    struct arena arena = {0};
    struct labels wanted = {0};
    bool whole = gather(policies, &wanted, &arena);
    labels_sort(&wanted);
    gaps->due = arena.failed || !labels_equal(wanted, gaps->present ? gaps->stored : (struct labels){0});
    gaps->write_at_ms = now.ms + WRITE_PAUSE_MS;
    bool writes = gaps->due && !arena.failed;
    if (gaps->due)
        *wake = min64(*wake, gaps->write_at_ms);
    if (writes)
        client_write_map(policies->cluster, PARENTS_CONFIGMAP, gaps->present ? &gaps->rv : NULL, wanted, write);
    if (writes && !whole)
        log_warn("too many tenants have children for all their parents to be stored", "configmap", PARENTS_CONFIGMAP);
    arena_free(&arena);
    return writes;
}
