/* Builds the modules, and connects the lower ones to what they must ask of higher ones. */
#include "cluster/claims.h"
#include "cluster/queued.h"
#include "engine/private.h"

static bool tolerates(void *context, const struct class *class, const struct taint *taint,
                      const struct taint_place *place, bool *tolerated, int64_t *took_us, struct error *err) {
    const struct engine *engine = context;
    return policies_tolerate(engine->policies, class, taint, place, tolerated, took_us, err);
}

static bool price_allocation(void *context, const char *namespace, const char *name, struct tally *price) {
    const struct engine *engine = context;
    return allocations_price(engine->pools, namespace, name, price);
}

static bool awaits_slices(void *context) {
    const struct engine *engine = context;
    return allocations_await_slices(engine->pools);
}

static void keep_free(void *wanted, const struct capacity *capacity) {
    if (str_eq(capacity->class, ((struct capacity *)wanted)->class))
        *(struct capacity *)wanted = *capacity;
}

static int64_t free_devices(void *context, const struct class *class) {
    struct capacity capacity = {.class = class->name};
    pools_each_capacity(((struct engine *)context)->pools, keep_free, &capacity);
    return capacity.free;
}

static int64_t count_devices(void *context, const struct device_class *class) {
    return pools_count_devices(((struct engine *)context)->pools, class);
}

static double priority(void *context, const struct waiting_pod *job, const struct tally *price) {
    return rules_priority(((struct engine *)context)->policies, job->account->tenant, account_name(job->account),
                          job->pod.priority, &job->job, price);
}

static const char *unready(void *context) {
    const struct engine *engine = context;
    if (!policies_are_current(engine->policies) || tenants_due(engine->cluster, DUE_PARENT))
        return "the policy is being applied to the tenants";
    if (tenants_listed(engine->cluster, WITH_PERCENTAGES) && cluster_pricing(engine->cluster)->device_classes.count &&
        pools_are_loading(engine->pools))
        return "ResourceSlices are being read, for the limits that are percentages";
    return meters_are_sighted(engine->meters) ? NULL : "GPU-hours are being summed";
}

static enum judgement judge(void *cluster, struct ledger_review *review, struct instant now, const char **cause) {
    struct queued *queued = CONTAINER_OF(review, struct queued, review);
    cluster_set_time(cluster, now);
    return queued->judge(queued->caller, queued, cause);
}

static void answer(void *cluster, struct ledger_review *review, enum answer answer, const char *cause,
                   struct instant now) {
    struct queued *queued = CONTAINER_OF(review, struct queued, review);
    cluster_set_time(cluster, now);
    queued->answer(queued->caller, queued, answer, cause);
}

static bool build(struct engine *engine, const struct ledger_store *store, uint64_t seed, struct error *err) {
    struct cluster *cluster = engine->cluster;
    struct ledger_owner owner = {cluster,
                                 cluster_caches(cluster),
                                 KIND_COUNT,
                                 unready,
                                 accounts_add_hold,
                                 accounts_remove_hold,
                                 accounts_look,
                                 judge,
                                 answer,
                                 claims_fence,
                                 claims_fence_all,
                                 .unready_context = engine};
    engine->ledger = cluster_may_lag(cluster) ? ledger_new(&owner, store, seed) : ledger_new_local(&owner);
    cluster_set_ledger(cluster, engine->ledger);
    engine->policies = policies_new(cluster, err);
    engine->meters = meters_new(cluster);
    engine->pools = pools_new(cluster, seed);
    engine->explainer = explainer_new(cluster, engine->policies, engine->meters, engine->pools);
    engine->admission = admission_new(cluster, engine->policies, engine->meters, engine->explainer);
    engine->binder = binder_new(cluster, engine->explainer);
    engine->releases = releases_new(cluster, engine->explainer);
    engine->balances = balances_new(cluster, engine->explainer);
    bool built = engine->balances && engine->releases && engine->ledger && engine->meters && engine->pools &&
                 engine->explainer && engine->admission && engine->binder;
    return engine->policies && (built || error_no_memory(err));
}

static struct engine *new_engine(const struct settings *settings, bool may_lag, const struct ledger_store *store,
                                 uint64_t seed, struct error *err) {
    struct engine *engine = calloc(1, sizeof *engine);
    struct cluster_questions questions = {engine,       tolerates, price_allocation, awaits_slices,
                                          free_devices, priority,  count_devices};
    if (engine)
        engine->cluster = cluster_new(settings, may_lag, &questions);
    if (engine && engine->cluster ? build(engine, store, seed, err) : error_no_memory(err))
        return engine;
    engine_free(engine);
    return NULL;
}

struct engine *engine_new(const struct settings *settings, const struct ledger_store *store, uint64_t seed,
                          struct error *err) {
    return new_engine(settings, true, store, seed, err);
}

struct engine *engine_new_local(const struct settings *settings, struct error *err) {
    return new_engine(settings, false, NULL, 0, err);
}

void engine_free(struct engine *engine) {
    if (!engine)
        return;
    ledger_free(engine->ledger);
    free(engine->binder);
    free(engine->releases);
    balances_free(engine->balances);
    admission_free(engine->admission);
    free(engine->explainer);
    pools_free(engine->pools);
    meters_free(engine->meters);
    policies_free(engine->policies);
    cluster_free(engine->cluster);
    free(engine);
}

struct cluster *engine_cluster(const struct engine *engine) {
    return engine->cluster;
}

struct ledger *engine_ledger(const struct engine *engine) {
    return engine->ledger;
}

struct policies *engine_policies(const struct engine *engine) {
    return engine->policies;
}

struct meters *engine_meters(const struct engine *engine) {
    return engine->meters;
}

struct pools *engine_pools(const struct engine *engine) {
    return engine->pools;
}

struct explainer *engine_explainer(const struct engine *engine) {
    return engine->explainer;
}

struct admission *engine_admission(const struct engine *engine) {
    return engine->admission;
}
