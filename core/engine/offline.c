#include "engine/offline.h"

#include "engine/policies.h"
#include "engine/rules.h"
#include "engine/statuses.h"

struct offline {
    struct engine *engine;
    struct instant now;
    uint64_t version;
};

struct offline *offline_new(const struct settings *settings, struct labels files, int64_t unix_ms, struct error *err) {
    struct offline *cluster = calloc(1, sizeof *cluster);
    if (!cluster) {
        error_no_memory(err);
        return NULL;
    }
    cluster->now = (struct instant){1, unix_ms};
    cluster->engine = engine_new(settings, NULL, 0, err);
    if (!cluster->engine || !policies_run(cluster->engine, files, err)) {
        offline_free(cluster);
        return NULL;
    }
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        engine_set_cache(cluster->engine, kind, true, 0);
    return cluster;
}

void offline_free(struct offline *cluster) {
    if (cluster)
        engine_free(cluster->engine);
    free(cluster);
}

static void settle(struct offline *cluster) {
    while (engine_step(cluster->engine, cluster->now) <= cluster->now.ms) {
    }
}

void offline_set_time(struct offline *cluster, int64_t unix_ms) {
    settle(cluster); /* So that a grace runs from when its cause came about. */
    cluster->now = (struct instant){cluster->now.ms + max64(0, unix_ms - cluster->now.unix_ms), unix_ms};
    rules_mark_all_limits(cluster->engine);
}

static bool read_kind(const struct offline *cluster, const cJSON *object, enum kind *kind, struct error *err) {
    const char *name = str_or(json_text(object, "kind"), "");
    struct meta meta = decode_meta(object);
    *kind = kind_named(name);
    if (*kind == KIND_COUNT || *kind == KIND_CONFIGMAP)
        return error_set(err, "kind \"%.64s\" is none of Namespace, Node, Pod, GPUClass, GPUBudget and HelmRelease",
                         name);
    if (!engine_watches(cluster->engine, *kind))
        return error_set(err, "a %s counts only with the cozystack setting", name);
    if (!name_is_subdomain(meta.name))
        return error_set(err, "%s: \"%.64s\" is not a valid metadata.name", name, meta.name);
    if ((*kind == KIND_POD || *kind == KIND_RELEASE) && !*meta.namespace)
        return error_set(err, "%s %s has no metadata.namespace", name, meta.name);
    return true;
}

static bool take(struct offline *cluster, const cJSON *object, bool removed, struct error *err) {
    enum kind kind;
    if (!read_kind(cluster, object, &kind, err))
        return false;
    struct arrival arrival = {.meta = decode_meta(object), .object = object, .now = cluster->now};
    const struct class *class = classes_find(cluster->engine->tariff.classes, arrival.meta.name);
    arrival.meta.rv = ++cluster->version;
    arrival.meta.generation = (int64_t)cluster->version;
    if (!arrival.meta.created_ms)
        arrival.meta.created_ms = kind == KIND_CLASS && class ? class->created_ms : (int64_t)cluster->version;
    return engine_take(cluster->engine, kind, &arrival, removed) || error_no_memory(err);
}

bool offline_put(struct offline *cluster, const cJSON *object, struct error *err) {
    return take(cluster, object, false, err);
}

bool offline_remove(struct offline *cluster, const cJSON *object, struct error *err) {
    return take(cluster, object, true, err);
}

static void ignore(struct review *review, struct instant now) {
    (void)review;
    (void)now;
}

bool offline_submit(struct offline *cluster, const struct submission *submission, struct verdict *verdict,
                    struct error *err) {
    *verdict = (struct verdict){0};
    enum kind kind;
    if (!read_kind(cluster, submission->object, &kind, err))
        return false;
    settle(cluster);
    struct meta meta = decode_meta(submission->object);
    const struct tenant *tenant = tenants_find(cluster->engine, meta.namespace);
    if (kind == KIND_POD && (!tenant || !tenant->namespace))
        return error_set(err, "namespace %s does not exist", meta.namespace);
    struct review review = {meta.namespace,
                            meta.name,
                            submission->object,
                            submission->old_object,
                            submission->user_info,
                            submission->dry_run,
                            NEVER,
                            ignore,
                            {0}};
    engine_review(cluster->engine, kind, &review, cluster->now);
    if (review.verdict.outcome == OUTCOME_ADMITTED && !submission->dry_run &&
        !offline_put(cluster, submission->object, err)) {
        verdict_free(&review.verdict);
        return false;
    }
    *verdict = review.verdict;
    return true;
}

bool offline_status(struct offline *cluster, const char *kind, const char *name, struct buf *out, struct error *err) {
    struct engine *engine = cluster->engine;
    settle(cluster);
    struct tenant *tenant = tenants_find(engine, name);
    const struct class *class = classes_find(engine->tariff.classes, name);
    if (!engine_settled(engine))
        return error_no_memory(err);
    if (kind_named(kind) == KIND_BUDGET && tenant_exists(tenant))
        status_of_tenant(engine, tenant, cluster->now, out);
    else if (kind_named(kind) == KIND_CLASS && class)
        status_of_class(engine, class_record_of(class), cluster->now, out);
    else
        return error_set(err, "there is no %.64s named %.253s", kind_named(kind) == KIND_BUDGET ? "tenant" : kind,
                         name);
    return !out->failed || error_no_memory(err);
}
