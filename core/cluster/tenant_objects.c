/* The namespaces, GPUBudgets and HelmReleases that tenants are made of. */
#include <stdio.h>

#include "cluster/capacity.h"
#include "cluster/private.h"
#include "cluster/tenants.h"

static void free_release(struct release_record *release) {
    record_free(&release->record);
}

void releases_free(struct cluster *cluster) {
    HASH_FREE_ALL(cluster->releases, free_release);
}

/* `size` is that of the struct which starts with the record. The caller checks the arena's `failed`. */
static void *new_record(const struct arrival *arrival, size_t size) {
    struct arena arena = {0};
    struct record *record = arena_array(&arena, 1, size);
    if (!record)
        return NULL;
    record->arena = arena;
    record->listing = arrival->listing;
    record->uid = arena_strdup(&record->arena, arrival->meta.uid);
    return record;
}

/* Returns the record's tenant, or frees the record and returns NULL. */
static struct tenant *finish_record(struct cluster *cluster, struct record *record, const struct arrival *arrival) {
    record->labels = decode_labels(json_map(arrival->object, "metadata.labels"), &record->arena);
    record->annotations = decode_labels(json_map(arrival->object, "metadata.annotations"), &record->arena);
    struct tenant *tenant = record->arena.failed ? NULL : tenants_get(cluster, arrival->meta.name);
    if (!tenant)
        record_free(record);
    return tenant;
}

static bool same_record(const struct record *a, const struct record *b) {
    return a && b && str_eq(a->uid, b->uid) && labels_equal(a->labels, b->labels) &&
           labels_equal(a->annotations, b->annotations);
}

/* Frees the record that `new` replaces. Either may be NULL. */
static enum intake replaced(struct cluster *cluster, struct tenant *tenant, enum kind kind, struct record *old,
                            const struct record *new, bool same) {
    cluster->objects[kind] += (size_t)((new != NULL) - (old != NULL));
    record_free(old);
    tenant_note_fault(tenant);
    if (same || (!old && !new))
        return INTAKE_SAME;
    tenant_mark(cluster, tenant, DUE_PARENT);
    return INTAKE_CONFIG_CHANGED;
}

static enum intake set_namespace(struct cluster *cluster, struct tenant *tenant, struct record *record) {
    struct record *old = tenant->namespace;
    tenant->namespace = record;
    for (struct account *account = !old != !record ? tenant->accounts : NULL; account; account = account->hh.next)
        waiting_mark(cluster, account);
    return replaced(cluster, tenant, KIND_NAMESPACE, old, record, same_record(old, record));
}

static enum intake put_namespace(struct cluster *cluster, const struct arrival *arrival) {
    struct record *record = new_record(arrival, sizeof *record);
    struct tenant *tenant = record ? finish_record(cluster, record, arrival) : NULL;
    return tenant ? set_namespace(cluster, tenant, record) : INTAKE_NO_MEMORY;
}

static enum intake remove_namespace(struct cluster *cluster, const struct arrival *arrival) {
    struct tenant *tenant = tenants_find(cluster, arrival->meta.name);
    return tenant ? set_namespace(cluster, tenant, NULL) : INTAKE_SAME;
}

static void sweep_namespaces(struct cluster *cluster, const struct arrival *end) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        if (tenant->namespace && tenant->namespace->listing != end->listing)
            set_namespace(cluster, tenant, NULL);
}

const struct intake_ops namespace_intake = {put_namespace, remove_namespace, sweep_namespaces};

static enum intake set_budget(struct cluster *cluster, struct tenant *tenant, struct budget_record *budget) {
    struct budget_record *old = tenant->budget;
    bool same = old && budget && same_record(&old->record, &budget->record) && old->generation == budget->generation &&
                old->spec_digest == budget->spec_digest;
    if (same && old->changed_at < budget->changed_at) /* It can be higher after etcd was restored. */
        budget->changed_at = old->changed_at;
    if (old && !(budget && str_eq(old->record.uid, budget->record.uid)))
        tombstones_add(&cluster->tombstones, old->record.uid, cluster->now.ms); /* For budget_holds.h. */
    tenant->budget = budget;
    tenant_set_listed(cluster, tenant, WITH_PERCENTAGES, budget && budget_has_percentages(&budget->spec));
    if (budget)
        capacity_resolve(cluster, &budget->spec);
    if (!budget)
        status_updates_drop(&cluster->status_updates, &tenant->status_update);
    tenant_mark_status(cluster, tenant);
    return replaced(cluster, tenant, KIND_BUDGET, (struct record *)old, (struct record *)budget, same);
}

static enum intake put_budget(struct cluster *cluster, const struct arrival *arrival) {
    struct budget_record *budget = new_record(arrival, sizeof *budget);
    if (!budget)
        return INTAKE_NO_MEMORY;
    budget_decode(arrival->object, &budget->record.arena, &budget->spec);
    budget->generation = arrival->meta.generation;
    budget->spec_digest = decode_spec_digest(arrival->object, &budget->record.arena);
    budget->rv = budget->changed_at = arrival->meta.rv;
    budget->published = published_decode(arrival->object);
    struct tenant *tenant = finish_record(cluster, &budget->record, arrival);
    return tenant ? set_budget(cluster, tenant, budget) : INTAKE_NO_MEMORY;
}

static enum intake remove_budget(struct cluster *cluster, const struct arrival *arrival) {
    struct tenant *tenant = tenants_find(cluster, arrival->meta.name);
    return tenant ? set_budget(cluster, tenant, NULL) : INTAKE_SAME;
}

static void sweep_budgets(struct cluster *cluster, const struct arrival *end) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        if (tenant->budget && tenant->budget->record.listing != end->listing)
            set_budget(cluster, tenant, NULL);
}

const struct intake_ops budget_intake = {put_budget, remove_budget, sweep_budgets};

static struct release_record *find_release(const struct cluster *cluster, const struct meta *meta) {
    char key[2 * (SUBDOMAIN_MAX + 1)];
    snprintf(key, sizeof key, "%s/%s", meta->namespace, meta->name);
    struct release_record *release = NULL;
    HASH_FIND_STR(cluster->releases, key, release);
    return release;
}

static enum intake drop_release(struct cluster *cluster, struct release_record *release) {
    if (!release)
        return INTAKE_SAME;
    HASH_DEL(cluster->releases, release);
    LL_DELETE2(release->tenant->releases, release, sibling);
    return replaced(cluster, release->tenant, KIND_RELEASE, &release->record, NULL, false);
}

static bool same_quotas(const struct release *a, const struct release *b) {
    return limits_equal(a->limits, b->limits) && str_eq(a->flaw, b->flaw) && str_eq(a->ignored, b->ignored);
}

static bool add_release(struct cluster *cluster, struct release_record *release, const char *tenant_name) {
    release->tenant = tenants_get(cluster, tenant_name);
    if (release->tenant)
        HASH_ADD_KEYPTR(hh, cluster->releases, release->key, strlen(release->key), release);
    if (!release->tenant || !HASH_ADDED(release))
        return false;
    LL_PREPEND2(release->tenant->releases, release, sibling);
    replaced(cluster, release->tenant, KIND_RELEASE, NULL, &release->record, false);
    return true;
}

/* Only releases that say something of GPUs are kept. */
static enum intake put_release(struct cluster *cluster, const struct arrival *arrival) {
    struct release_record *old = find_release(cluster, &arrival->meta), *release = new_record(arrival, sizeof *release);
    if (!release)
        return INTAKE_NO_MEMORY;
    struct arena *arena = &release->record.arena;
    const char *tenant_name = release_tenant(arrival->meta.namespace, arrival->meta.name, arena);
    if (tenant_name)
        release_decode(arrival->object, cluster->settings->resource_prefixes, arena, &release->quotas);
    release->namespace = arena_strdup(arena, arrival->meta.namespace);
    release->name = arena_strdup(arena, arrival->meta.name);
    release->key = arena_printf(arena, "%s/%s", arrival->meta.namespace, arrival->meta.name);
    enum intake intake = INTAKE_NO_MEMORY;
    if (!arena->failed && old && str_eq(old->record.uid, release->record.uid) &&
        same_quotas(&old->quotas, &release->quotas)) {
        old->record.listing = arrival->listing;
        intake = INTAKE_SAME;
    } else if (!arena->failed) {
        intake = drop_release(cluster, old);
        if (tenant_name && !same_quotas(&release->quotas, &(struct release){0})) {
            if (add_release(cluster, release, tenant_name))
                return INTAKE_CONFIG_CHANGED;
            intake = INTAKE_NO_MEMORY;
        }
    }
    free_release(release);
    return intake;
}

static enum intake remove_release(struct cluster *cluster, const struct arrival *arrival) {
    return drop_release(cluster, find_release(cluster, &arrival->meta));
}

static void sweep_releases(struct cluster *cluster, const struct arrival *end) {
    struct release_record *release, *next;
    HASH_ITER (hh, cluster->releases, release, next)
        if (release->record.listing != end->listing)
            drop_release(cluster, release);
}

const struct intake_ops release_intake = {put_release, remove_release, sweep_releases};
