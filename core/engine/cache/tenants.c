#include "engine/cache/tenants.h"

#include <stdio.h>

#include "engine/hours/meters.h"
#include "engine/policy/rules.h"

struct tenant *tenants_find(const struct engine *engine, const char *name) {
    struct tenant *tenant = NULL;
    HASH_FIND_STR(engine->tenants, name, tenant);
    return tenant;
}

struct tenant *tenants_get(struct engine *engine, const char *name) {
    struct tenant *tenant = tenants_find(engine, name);
    if (tenant)
        return tenant;
    HASH_ADD_NEW(engine->tenants, name, name, tenant);
    if (!tenant)
        return NULL;
    tree_init(&tenant->branch, tenant->name);
    tenant->chore.kind = KIND_BUDGET;
    tenant->on_budget.tenant = tenant;
    return tenant;
}

static void free_record(struct record *record) {
    if (record)
        arena_free(&record->arena);
}

static void free_tenant(struct tenant *tenant) {
    free_record(tenant->namespace);
    free_record((struct record *)tenant->budget);
    tree_clear_sums(&tenant->branch);
    arena_free(&tenant->limits_arena);
    free(tenant->parent_error);
    free(tenant->limits_error);
    free(tenant);
}

void tenants_delete(struct engine *engine, struct tenant *tenant) {
    waiters_dismiss(&engine->tasks, &tenant->on_budget);
    HASH_DEL(engine->tenants, tenant);
    free_tenant(tenant);
}

static void free_release(struct release_record *release) {
    free_record(&release->record);
}

void tenants_free(struct engine *engine) {
    HASH_FREE_ALL(engine->releases, free_release);
    HASH_FREE_ALL(engine->tenants, free_tenant);
}

bool tenant_exists(const struct tenant *tenant) {
    return tenant && (tenant->namespace || tenant->budget || tenant->releases);
}

void tenant_mark_status(struct engine *engine, struct tenant *tenant) {
    if (tenant->budget)
        chores_mark(&engine->chores, &tenant->chore);
}

void tenant_mark_lineage(struct engine *engine, struct tenant *tenant) {
    TREE_EACH_UP (at, &tenant->branch) {
        tenant_mark_status(engine, tenant_of(at));
        waiters_stir(&engine->tasks, &tenant_of(at)->on_budget);
    }
}

void tenant_charge(struct engine *engine, struct tenant *tenant, const struct tally *change) {
    engine->recount |= !tree_charge(&tenant->branch, change);
    if (change->count == 0 || engine->weighing)
        return;
    bool fell = false, moved = false;
    for (uint32_t i = 0; i < change->count; i++) {
        fell |= change->items[i].share == SHARE_ALL && change->items[i].milli < 0;
        moved |= change->items[i].share == SHARE_PLACED;
    }
    if (moved)
        meters_mark(engine, tenant);
    TREE_EACH_UP (at, &tenant->branch) {
        tenant_mark_status(engine, tenant_of(at));
        if (fell)
            waiters_stir(&engine->tasks, &tenant_of(at)->on_budget);
    }
}

struct fault tenant_own_fault(const struct tenant *tenant) {
    if (tenant->budget && tenant->budget->spec.flaw)
        return (struct fault){tenant, tenant->budget->spec.flaw, false};
    for (const struct release_record *release = tenant->releases; release; release = release->sibling)
        if (release->quotas.flaw)
            return (struct fault){tenant, release->quotas.flaw, false};
    if (tenant->parent_error || tenant->limits_error)
        return (struct fault){tenant, str_or(tenant->parent_error, tenant->limits_error), true};
    if (tenant->branch.depth > TREE_MAX_DEPTH)
        return (struct fault){tenant, "the tenant tree is more than 64 levels deep", false};
    return (struct fault){0};
}

struct fault tenant_fault(struct tenant *tenant) {
    TREE_EACH_UP (at, &tenant->branch) {
        struct fault fault = tenant_own_fault(tenant_of(at));
        if (fault.tenant)
            return fault;
    }
    return (struct fault){0};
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
static struct tenant *finish_record(struct engine *engine, struct record *record, const struct arrival *arrival) {
    record->labels = decode_labels(json_map(arrival->object, "metadata.labels"), &record->arena);
    record->annotations = decode_labels(json_map(arrival->object, "metadata.annotations"), &record->arena);
    struct tenant *tenant = record->arena.failed ? NULL : tenants_get(engine, arrival->meta.name);
    if (!tenant)
        free_record(record);
    return tenant;
}

static bool same_record(const struct record *a, const struct record *b) {
    return a && b && str_eq(a->uid, b->uid) && labels_equal(a->labels, b->labels) &&
           labels_equal(a->annotations, b->annotations);
}

/* Frees the record that `new` replaces. Either may be NULL. */
static enum intake replaced(struct engine *engine, struct tenant *tenant, enum kind kind, struct record *old,
                            const struct record *new, bool same) {
    engine->objects[kind] += (size_t)((new != NULL) - (old != NULL));
    free_record(old);
    if (same || (!old && !new))
        return INTAKE_SAME;
    rules_mark_tenant(engine, tenant);
    return INTAKE_CONFIG_CHANGED;
}

static enum intake set_namespace(struct engine *engine, struct tenant *tenant, struct record *record) {
    struct record *old = tenant->namespace;
    tenant->namespace = record;
    return replaced(engine, tenant, KIND_NAMESPACE, old, record, same_record(old, record));
}

static enum intake put_namespace(struct engine *engine, const struct arrival *arrival) {
    struct record *record = new_record(arrival, sizeof *record);
    struct tenant *tenant = record ? finish_record(engine, record, arrival) : NULL;
    return tenant ? set_namespace(engine, tenant, record) : INTAKE_NO_MEMORY;
}

static enum intake remove_namespace(struct engine *engine, const struct arrival *arrival) {
    struct tenant *tenant = tenants_find(engine, arrival->meta.name);
    return tenant ? set_namespace(engine, tenant, NULL) : INTAKE_SAME;
}

static void sweep_namespaces(struct engine *engine, const struct arrival *end) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        if (tenant->namespace && tenant->namespace->listing != end->listing)
            set_namespace(engine, tenant, NULL);
}

const struct intake_ops namespace_intake = {put_namespace, remove_namespace, sweep_namespaces};

static enum intake set_budget(struct engine *engine, struct tenant *tenant, struct budget_record *budget) {
    struct budget_record *old = tenant->budget;
    bool same = old && budget && same_record(&old->record, &budget->record) && old->generation == budget->generation &&
                old->spec_digest == budget->spec_digest;
    if (same && old->changed_at < budget->changed_at) /* It can be higher after etcd was restored. */
        budget->changed_at = old->changed_at;
    tenant->budget = budget;
    if (!budget)
        chores_drop(&engine->chores, &tenant->chore);
    tenant_mark_status(engine, tenant);
    return replaced(engine, tenant, KIND_BUDGET, (struct record *)old, (struct record *)budget, same);
}

static enum intake put_budget(struct engine *engine, const struct arrival *arrival) {
    struct budget_record *budget = new_record(arrival, sizeof *budget);
    if (!budget)
        return INTAKE_NO_MEMORY;
    budget_decode(arrival->object, &budget->record.arena, &budget->spec);
    budget->generation = arrival->meta.generation;
    budget->spec_digest = decode_spec_digest(arrival->object, &budget->record.arena);
    budget->rv = budget->changed_at = arrival->meta.rv;
    budget->published = published_decode(arrival->object);
    struct tenant *tenant = finish_record(engine, &budget->record, arrival);
    return tenant ? set_budget(engine, tenant, budget) : INTAKE_NO_MEMORY;
}

static enum intake remove_budget(struct engine *engine, const struct arrival *arrival) {
    struct tenant *tenant = tenants_find(engine, arrival->meta.name);
    return tenant ? set_budget(engine, tenant, NULL) : INTAKE_SAME;
}

static void sweep_budgets(struct engine *engine, const struct arrival *end) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        if (tenant->budget && tenant->budget->record.listing != end->listing)
            set_budget(engine, tenant, NULL);
}

const struct intake_ops budget_intake = {put_budget, remove_budget, sweep_budgets};

static struct release_record *find_release(const struct engine *engine, const struct meta *meta) {
    char key[2 * (SUBDOMAIN_MAX + 1)];
    snprintf(key, sizeof key, "%s/%s", meta->namespace, meta->name);
    struct release_record *release = NULL;
    HASH_FIND_STR(engine->releases, key, release);
    return release;
}

static enum intake drop_release(struct engine *engine, struct release_record *release) {
    if (!release)
        return INTAKE_SAME;
    HASH_DEL(engine->releases, release);
    LL_DELETE2(release->tenant->releases, release, sibling);
    return replaced(engine, release->tenant, KIND_RELEASE, &release->record, NULL, false);
}

static bool same_quotas(const struct release *a, const struct release *b) {
    return limits_equal(a->limits, b->limits) && str_eq(a->flaw, b->flaw) && str_eq(a->ignored, b->ignored);
}

static bool add_release(struct engine *engine, struct release_record *release, const char *tenant_name) {
    release->tenant = tenants_get(engine, tenant_name);
    if (release->tenant)
        HASH_ADD_KEYPTR(hh, engine->releases, release->key, strlen(release->key), release);
    if (!release->tenant || !HASH_ADDED(release))
        return false;
    LL_PREPEND2(release->tenant->releases, release, sibling);
    replaced(engine, release->tenant, KIND_RELEASE, NULL, &release->record, false);
    return true;
}

/* Only releases that say something of GPUs are kept. */
static enum intake put_release(struct engine *engine, const struct arrival *arrival) {
    struct release_record *old = find_release(engine, &arrival->meta), *release = new_record(arrival, sizeof *release);
    if (!release)
        return INTAKE_NO_MEMORY;
    struct arena *arena = &release->record.arena;
    const char *tenant_name = release_tenant(arrival->meta.namespace, arrival->meta.name, arena);
    if (tenant_name)
        release_decode(arrival->object, engine->settings->resource_prefixes, arena, &release->quotas);
    release->namespace = arena_strdup(arena, arrival->meta.namespace);
    release->name = arena_strdup(arena, arrival->meta.name);
    release->key = arena_printf(arena, "%s/%s", arrival->meta.namespace, arrival->meta.name);
    enum intake intake = INTAKE_NO_MEMORY;
    if (!arena->failed && old && str_eq(old->record.uid, release->record.uid) &&
        same_quotas(&old->quotas, &release->quotas)) {
        old->record.listing = arrival->listing;
        intake = INTAKE_SAME;
    } else if (!arena->failed) {
        intake = drop_release(engine, old);
        if (tenant_name && !same_quotas(&release->quotas, &(struct release){0})) {
            if (add_release(engine, release, tenant_name))
                return INTAKE_CONFIG_CHANGED;
            intake = INTAKE_NO_MEMORY;
        }
    }
    free_release(release);
    return intake;
}

static enum intake remove_release(struct engine *engine, const struct arrival *arrival) {
    return drop_release(engine, find_release(engine, &arrival->meta));
}

static void sweep_releases(struct engine *engine, const struct arrival *end) {
    struct release_record *release, *next;
    HASH_ITER (hh, engine->releases, release, next)
        if (release->record.listing != end->listing)
            drop_release(engine, release);
}

const struct intake_ops release_intake = {put_release, remove_release, sweep_releases};
