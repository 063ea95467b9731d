/* The way of an object through the modules, and the order of their steps. */
#include "cluster/nodes.h"
#include "cluster/prices.h"
#include "engine/private.h"
#include "policy/gaps.h"

/* Work that can wait is cut into slices, so that the loop keeps turning under a slow policy or a large change. */
enum { SLICE_POLICY_US = 2000, SLICE_ITEMS = 1024 };

static void hand_on_changes(struct engine *engine) {
    if (cluster_take_selection_change(engine->cluster))
        pools_reconsider(engine->pools);
    meters_take_changes(engine->meters);
}

bool engine_take(struct engine *engine, struct arrival *arrival) {
    bool ok = cluster_note_intake(engine->cluster, arrival, cluster_take(engine->cluster, arrival));
    enum intake intake = arrival->kind == KIND_CONFIGMAP ? policies_take(engine->policies, arrival)
                         : arrival->kind == KIND_USAGE   ? meters_take(engine->meters, arrival)
                                                         : pools_take(engine->pools, arrival);
    ok &= balances_take(engine->balances, arrival);
    hand_on_changes(engine);
    return cluster_note_intake(engine->cluster, arrival, intake) && ok;
}

bool engine_put(struct engine *engine, enum kind kind, const cJSON *object, struct instant now, struct error *err) {
    return engine_take(engine, &(struct arrival){decode_meta(object), object, .now = now, kind, EVENT_PUT}) ||
           error_no_memory(err);
}

void engine_remove(struct engine *engine, enum kind kind, const cJSON *object, struct instant now) {
    engine_take(engine, &(struct arrival){decode_meta(object), object, .now = now, kind, EVENT_REMOVE});
}

void engine_list_end(struct engine *engine, enum kind kind, struct instant now) {
    engine_take(engine, &(struct arrival){.now = now, kind, EVENT_SWEEP});
}

void engine_review(struct engine *engine, struct review *review, struct instant now) {
    cluster_set_time(engine->cluster, now);
    admission_review(engine->admission, review);
}

void engine_abandon(struct engine *engine, struct instant now) {
    cluster_set_time(engine->cluster, now);
    client_abandon(engine->cluster);
    ledger_abandon(engine->ledger, "this replica is shutting down", now);
}

bool engine_settled(const struct engine *engine) {
    const struct cluster *cluster = engine->cluster;
    return cluster_all_live(cluster) && policies_are_current(engine->policies) && !tenants_due(cluster, DUE_PARENT) &&
           !nodes_are_due(cluster) && meters_are_sighted(engine->meters) && !cluster_doubts_sums(cluster);
}

/* Whether it is settled, and knows all that any replica has admitted. */
static bool may_write(const struct engine *engine) {
    struct ledger_state ledger = ledger_state(engine->ledger);
    return engine_settled(engine) && ledger.sealed && !ledger.behind;
}

static int64_t work(struct engine *engine, struct instant now) {
    struct cluster *cluster = engine->cluster;
    if (now.unix_ms / MINUTE_MS != engine->minute) {
        engine->minute = now.unix_ms / MINUTE_MS;
        tenants_mark_all(cluster, DUE_LIMITS);
    }
    rules_follow_grants(engine->policies);
    const struct policy *policy = policies_running(engine->policies);
    int64_t until_us = policy_spent_us(policy) + SLICE_POLICY_US;
    bool progress = true;
    for (int done = 0; progress && done < SLICE_ITEMS && policy_spent_us(policy) < until_us; done++)
        progress = tenants_due(cluster, DUE_PARENT) || !nodes_are_due(cluster) ? rules_work(engine->policies)
                                                                               : nodes_work(cluster);
    if (progress)
        return now.ms;
    if (!accounts_recount(cluster) || tenants_due(cluster, DUE_PARENT) || nodes_are_due(cluster) ||
        tenants_due(cluster, DUE_LIMITS))
        return now.ms + RETRY_SHORTAGE_MS;
    return now.ms + min64(MINUTE_MS - now.unix_ms % MINUTE_MS, rules_follow_grants(engine->policies) - now.unix_ms);
}

int64_t engine_step(struct engine *engine, struct instant now) {
    struct cluster *cluster = engine->cluster;
    cluster_set_time(cluster, now);
    int64_t wake = policies_catch_up(engine->policies) ? NEVER : now.ms + RETRY_SHORTAGE_MS;
    cluster_step(cluster);
    hand_on_changes(engine);
    wake = min64(wake, pools_step(engine->pools, now));
    bool working = cluster_has_policy(cluster) && cluster_all_live(cluster);
    if (working)
        wake = min64(wake, work(engine, now));
    wake = min64(wake, meters_step(engine->meters, now));
    wake = min64(wake, ledger_step(engine->ledger, now));
    /* Holds that came and went leave nodes to be counted again, and VMIs' groups and tenants to be freed. */
    wake = min64(wake, cluster_step(cluster));
    if (working && !tenants_due(cluster, DUE_PARENT))
        wake = min64(wake, waiting_step(cluster));
    hand_on_changes(engine);
    return working && (tenants_due(cluster, DUE_PARENT) || !nodes_catch_up(cluster)) ? min64(wake, now.ms + 1) : wake;
}

int64_t engine_lead(struct engine *engine, struct instant now) {
    cluster_set_time(engine->cluster, now);
    int64_t wake = NEVER;
    for (bool submitted = true; submitted && may_write(engine);) {
        wake = min64(wake, binder_step(engine->binder, &submitted, now));
        wake = min64(wake, releases_step(engine->releases, &submitted));
        if (submitted) /* Its hold goes out now, and not a turn later. */
            wake = min64(wake, engine_step(engine, now));
    }
    if (may_write(engine))
        wake = min64(wake, min64(deadlines_step(engine->releases), spent_hours_step(engine->releases, engine->meters)));
    wake = min64(wake, pools_answer_requests(engine->pools, now));
    if (!may_write(engine))
        return wake;
    wake = min64(wake, meters_store(engine->meters, now));
    return min64(wake, balances_step(engine->balances, now));
}

bool engine_next_write(struct engine *engine, struct write *write, int64_t *wake, struct instant now) {
    cluster_set_time(engine->cluster, now);
    write->method = NULL;
    buf_clear(&write->path);
    buf_clear(&write->body);
    return policies_next_write(engine->policies, write, wake, now) ||
           (engine_settled(engine) && gaps_next_write(engine->policies, write, wake, now)) ||
           (engine_settled(engine) && prices_next_write(engine->cluster, write, wake)) ||
           (may_write(engine) && statuses_next_write(engine->cluster, engine->explainer, write, wake, now));
}

struct engine_stats engine_stats(const struct engine *engine) {
    struct policies_state policy = policies_state(engine->policies);
    struct engine_stats stats = {policy.hash,
                                 policy.error,
                                 policy.load_failures,
                                 policy.errors,
                                 binder_task_count(engine->binder),
                                 cluster_revision(engine->cluster),
                                 .settled = engine_settled(engine)};
    stats.evictions = releases_evictions(engine->releases);
    stats.releases = releases_count(engine->releases);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        stats.objects[kind] = cluster_count(engine->cluster, kind);
    return stats;
}
