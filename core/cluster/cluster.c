#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/private.h"

static const struct intake_ops *const intakes[KIND_COUNT] = {
    [KIND_POD] = &pod_intake,
    [KIND_NAMESPACE] = &namespace_intake,
    [KIND_NODE] = &node_intake,
    [KIND_CLASS] = &class_intake,
    [KIND_CONFIGMAP] = &prices_intake,
    [KIND_BUDGET] = &budget_intake,
    [KIND_RELEASE] = &release_intake,
    [KIND_CLAIM] = &claim_intake,
    [KIND_DEVICE] = &claim_intake,
    [KIND_VMI] = &vmi_intake,
    [KIND_VM] = &vm_intake,
    [KIND_KUBEVIRT] = &kubevirt_intake,
    [KIND_RESOURCE_CLAIM] = &resource_claim_intake,
    [KIND_DEVICE_CLASS] = &device_class_intake,
    [KIND_CLAIM_TEMPLATE] = &resource_claim_intake,
};

bool settings_watch(const struct settings *settings, enum kind kind) {
    return (kind != KIND_RELEASE || settings->cozystack) && (!kind_is_dra(kind) || settings->dra);
}

struct cluster *cluster_new(const struct settings *settings, bool may_lag, const struct cluster_questions *questions) {
    struct cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster && (cluster->budgets = budgets_new(settings->enforcement)))
        cluster->queue = queue_new(
            cluster->budgets,
            (struct queue_owner){cluster, waiting_may_start, running_each, running_nodes_for, running_each_end},
            settings->queue_starve_after_ms, settings->min_runtime_ms);
    if (!cluster || !cluster->queue) {
        cluster_free(cluster);
        return NULL;
    }
    cluster->settings = settings;
    cluster->questions = *questions;
    cluster->may_lag = may_lag;
    cluster->pricing.resource_prefixes = settings->resource_prefixes;
    if (settings->dra)
        cluster->pricing.device_class_suffixes = settings->device_class_suffixes;
    cluster->next_resume_ms = cluster->next_overdue_ms = cluster->next_group_ms = cluster->tasks.next_timer_ms = NEVER;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const struct kind_info *info = &kind_info[kind];
        if (settings_watch(settings, kind))
            cluster->caches[kind] =
                (struct ledger_kind){info->resource, .config = info->role == ROLE_CONFIG,
                                     .advisory = info->role == ROLE_ADVISORY || info->role == ROLE_REPORTED,
                                     .ignored = info->role == ROLE_REPORTED, .binds = kind_is_claim(kind)};
    }
    return cluster;
}

void cluster_free(struct cluster *cluster) {
    if (!cluster)
        return;
    accounts_free(cluster);
    gangs_free(cluster);
    queue_free(cluster->queue);
    vmi_groups_free(cluster);
    kubevirt_free(cluster);
    classes_free(cluster);
    prices_free(cluster);
    device_classes_free(cluster);
    nodes_free(cluster);
    tenants_free(cluster);
    index_free(&cluster->capacities);
    counters_free(&cluster->pricing.counters);
    tally_free(&cluster->late_end.charge);
    budgets_free(cluster->budgets);
    free(cluster);
}

int64_t cluster_step(struct cluster *cluster) {
    int64_t wake = accounts_step(cluster);
    wake = min64(wake, classes_step(cluster));
    wake = min64(wake, prices_step(cluster));
    return min64(wake, vmi_groups_step(cluster));
}

enum intake cluster_take(struct cluster *cluster, struct arrival *arrival) {
    struct ledger_kind *cache = &cluster->caches[arrival->kind];
    const struct intake_ops *ops = intakes[arrival->kind];
    cluster->now = arrival->now;
    cluster->capacity_changed |=
        arrival->kind == KIND_SLICE || arrival->kind == KIND_DEVICE_CLASS || arrival->kind == KIND_CLASS;
    arrival->listing = cluster->listings[arrival->kind];
    cache->highest = rv_max(cache->highest, arrival->meta.rv);
    cluster->highest_listed[arrival->kind] = rv_max(cluster->highest_listed[arrival->kind], arrival->meta.rv);
    if (arrival->event != EVENT_SWEEP)
        return !ops ? INTAKE_SAME : (arrival->event == EVENT_PUT ? ops->put : ops->remove)(cluster, arrival);
    if (ops)
        ops->sweep(cluster, arrival);
    cache->changed = cache->highest;
    return INTAKE_CONFIG_CHANGED;
}

bool cluster_note_intake(struct cluster *cluster, const struct arrival *arrival, enum intake intake) {
    struct ledger_kind *cache = &cluster->caches[arrival->kind];
    if (intake == INTAKE_CONFIG_CHANGED) {
        cache->changed = rv_max(cache->changed, arrival->meta.rv);
        cluster->revision++;
    }
    return intake != INTAKE_NO_MEMORY;
}

void cluster_list_begin(struct cluster *cluster, enum kind kind) {
    cluster->listings[kind]++;
    cluster->highest_listed[kind] = 0;
    cluster->caches[kind].live = false;
}

void cluster_set_cache(struct cluster *cluster, enum kind kind, bool live, rv_t position) {
    struct ledger_kind *cache = &cluster->caches[kind];
    if (position < cache->position) { /* etcd was restored, and what was learned of its old history misleads. */
        cache->highest = cache->changed = 0;
        tombstones_free(&cluster->tombstones);
    } else if (live && position < cache->highest) { /* The same, but it was learned from a list that never ended. */
        cache->highest = cache->changed = cluster->highest_listed[kind];
    }
    cache->live = live;
    cache->position = position;
}

void cluster_set_source(struct cluster *cluster, enum kind kind, bool served, const char *failure) {
    cluster->sources[kind].absent = !served;
    if (failure)
        error_set(&cluster->sources[kind].failure, "%s", failure);
    else
        *cluster->sources[kind].failure.text = '\0';
}

bool cluster_all_live(const struct cluster *cluster) {
    for (const struct ledger_kind *cache = cluster->caches; cache != cluster->caches + KIND_COUNT; cache++)
        if (cache->resource && !cache->ignored && !cache->live)
            return false;
    return true;
}

uint32_t cluster_add_counter(struct cluster *cluster, const char *name, bool in_use) {
    cluster->recount |= in_use && !counters_find(&cluster->pricing.counters, name);
    return counters_add(&cluster->pricing.counters, name);
}

void cluster_note_policy(struct cluster *cluster) {
    cluster->has_policy = cluster->selection_changed = true;
    tenants_mark_all(cluster, DUE_PARENT);
    nodes_withdraw_offers(cluster);
    for (const struct tenant *tenant = queue_length(cluster->queue) ? cluster->tenants : NULL; tenant;
         tenant = tenant->hh.next)
        for (struct account *account = tenant->accounts; account; account = account->hh.next)
            waiting_mark(cluster, account); /* For its priority. */
}

bool cluster_take_selection_change(struct cluster *cluster) {
    bool changed = cluster->selection_changed;
    cluster->selection_changed = false;
    return changed;
}

void cluster_set_ledger(struct cluster *cluster, struct ledger *ledger) {
    cluster->ledger = ledger;
}

void cluster_set_time(struct cluster *cluster, struct instant now) {
    cluster->now = now;
}

void cluster_add_count(struct cluster *cluster, enum kind kind, int64_t more) {
    cluster->objects[kind] += (size_t)more;
}

void cluster_revise(struct cluster *cluster) {
    cluster->revision++;
}

void cluster_doubt_sums(struct cluster *cluster) {
    cluster->recount = true;
}

const struct ledger_kind *cluster_caches(const struct cluster *cluster) {
    return cluster->caches;
}

bool cluster_is_live(const struct cluster *cluster, enum kind kind) {
    return cluster->caches[kind].live;
}

bool cluster_lacks_kind(const struct cluster *cluster, enum kind kind) {
    return cluster->sources[kind].absent;
}

const char *cluster_failure(const struct cluster *cluster, enum kind kind) {
    return cluster->sources[kind].failure.text;
}

const struct settings *cluster_settings(const struct cluster *cluster) {
    return cluster->settings;
}

const struct pricing *cluster_pricing(const struct cluster *cluster) {
    return &cluster->pricing;
}

struct budgets *cluster_budgets(const struct cluster *cluster) {
    return cluster->budgets;
}

struct ledger *cluster_ledger(const struct cluster *cluster) {
    return cluster->ledger;
}

struct tasks *cluster_tasks(struct cluster *cluster) {
    return &cluster->tasks;
}

struct status_updates *cluster_status_updates(struct cluster *cluster) {
    return &cluster->status_updates;
}

struct instant cluster_now(const struct cluster *cluster) {
    return cluster->now;
}

bool cluster_may_lag(const struct cluster *cluster) {
    return cluster->may_lag;
}

size_t cluster_count(const struct cluster *cluster, enum kind kind) {
    return cluster->objects[kind];
}

struct tenant *cluster_tenants(const struct cluster *cluster) {
    return cluster->tenants;
}

struct node_record *cluster_nodes(const struct cluster *cluster) {
    return cluster->nodes;
}

uint64_t cluster_revision(const struct cluster *cluster) {
    return cluster->revision;
}

bool cluster_doubts_sums(const struct cluster *cluster) {
    return cluster->recount;
}

bool cluster_has_policy(const struct cluster *cluster) {
    return cluster->has_policy;
}

const struct cluster_questions *cluster_questions(const struct cluster *cluster) {
    return &cluster->questions;
}
