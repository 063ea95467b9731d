/* A change of a workload, or of its scale: warns if its pods will not fit. */
#include "admission/private.h"
#include "cluster/client.h"
#include "explain/advice.h"

/* Reads for advice must leave the binder most of its share of requests. */
enum { MAX_CALLS_FOR_ADVICE = 4 };

static bool is_active(const struct workload *workload) {
    return workload->kind && !workload->flaw && !workload->suspended && workload->group_count == 1;
}

static void advise(struct admission *admission, struct review *review, struct demand demand) {
    struct advice advice;
    struct buf of_nodes = {0};
    bool advised = advice_on(admission->explainer, &demand, &advice);
    if (advised && advice.enforcement)
        verdict_object(&review->verdict, min64(advice.enforcement, ENFORCE_WARN), advice.reason,
                       buf_text(&advice.text));
    if (advised)
        advice_on_nodes(admission->explainer, &demand, &advice, &of_nodes);
    if (of_nodes.length)
        verdict_object(&review->verdict, ENFORCE_WARN, "NoNodeFits", buf_text(&of_nodes));
    buf_free(&of_nodes);
    buf_free(&advice.text);
}

static bool read_for_advice(struct admission *admission, struct review *review, const struct workload_kind *kind,
                            struct call_request request) {
    request.resource = kind->resource;
    request.api_version = kind->versions[0];
    request.namespace = review->namespace;
    request.timeout_ms = review_time_left(admission, review);
    request.context = review;
    return client_in_flight(admission->cluster) < MAX_CALLS_FOR_ADVICE && client_send(admission->cluster, &request);
}

static void on_replica_sets(void *caller, const struct call_request *request, const struct call_result *result) {
    struct admission *admission = caller;
    struct review *review = request->context;
    struct workload workload;
    if (result->object && workload_decode(review->object, &review->verdict.arena, &workload)) {
        workload.namespace = review->namespace;
        struct demand demand = {&workload, workload.groups->count, .renews = true};
        const cJSON *set;
        cJSON_ArrayForEach (set, json_list(result->object, "items"))
            if (workload_returns_to(&workload, set))
                demand.returns_to = decode_meta(set).name;
        advise(admission, review, demand);
    }
    review->done(review, cluster_now(admission->cluster));
}

static bool read_replica_sets(struct admission *admission, struct review *review) {
    struct buf labels = {0};
    const cJSON *label;
    cJSON_ArrayForEach (label, json_map(review->object, "spec.selector.matchLabels"))
        buf_printf(&labels, "%s%s=%s", labels.length ? "," : "", label->string,
                   str_or(cJSON_GetStringValue(label), ""));
    bool reads = !labels.failed && read_for_advice(admission, review, workload_kind_named("ReplicaSet"),
                                                   (struct call_request){"GET", .labels = labels.data,
                                                                         .done = on_replica_sets, .caller = admission});
    buf_free(&labels);
    return reads;
}

/* Returns whether something is being read first. */
static bool advise_on_change(struct admission *admission, struct review *review) {
    struct workload now, old;
    struct arena *arena = &review->verdict.arena;
    if (!workload_decode(review->object, arena, &now) || !workload_decode(review->old_object, arena, &old) ||
        !is_active(&now))
        return false;
    now.namespace = review->namespace;
    bool renews = !is_active(&old) || !workload_keeps_pods(&now, &old);
    if (renews && now.rolls && workload_is_midway(review->old_object))
        return read_replica_sets(admission, review);
    if (renews || now.groups->count > old.groups->count)
        advise(admission, review, (struct demand){&now, now.groups->count, .renews = renews});
    return false;
}

static void on_scaled_read(void *caller, const struct call_request *request, const struct call_result *result) {
    struct admission *admission = caller;
    struct review *review = request->context;
    struct workload workload;
    if (workload_decode(result->object, &review->verdict.arena, &workload) && is_active(&workload))
        advise(admission, review,
               (struct demand){&workload, .count = min64(json_integer(review->object, "spec.replicas", 0), INT32_MAX)});
    review->done(review, cluster_now(admission->cluster));
}

static bool is_limited(struct tenant *tenant) {
    TREE_EACH_UP (at, &tenant->branch)
        if (at->bound_count || at->hours.limits.count || at->spend.limits.count || at->per_user.given)
            return true;
    return false;
}

/* A Scale shows nothing of the pods. Returns whether the workload is being read. */
static bool read_scaled(struct admission *admission, struct review *review) {
    const struct workload_kind *kind = workload_kind_named(review->scaled);
    struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    return kind && tenant && is_limited(tenant) &&
           json_integer(review->object, "spec.replicas", 0) > json_integer(review->old_object, "spec.replicas", 0) &&
           read_for_advice(
               admission, review, kind,
               (struct call_request){"GET", .name = review->name, .done = on_scaled_read, .caller = admission});
}

/* The roles of a kind of workloads.lua, which are advised on together. */
static void advise_on_roles(struct workload_reading *reading) {
    struct admission *admission = reading->admission;
    struct review *review = reading->review;
    struct workload workload;
    bool ok = !reading->failure &&
              workloads_decode(workloads_running(admission), &reading->question, &review->verdict.arena, &workload);
    if (ok && reading->question.wanted) {
        workload_read_wanted(reading, MAX_CALLS_FOR_ADVICE);
        return;
    }
    struct advice advice = {0};
    workload.namespace = review->namespace;
    if (ok && workload.kind && !workload.flaw && !workload.suspended &&
        advice_on_roles(admission->explainer, &workload, &advice) && advice.enforcement)
        verdict_object(&review->verdict, min64(advice.enforcement, ENFORCE_WARN), advice.reason,
                       buf_text(&advice.text));
    buf_free(&advice.text);
    review->done(review, cluster_now(admission->cluster));
}

static bool read_roles(struct admission *admission, struct review *review) {
    struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    struct workload_reading *reading =
        tenant && is_limited(tenant) ? ARENA_NEW(&review->verdict.arena, struct workload_reading, 1) : NULL;
    if (!reading)
        return false;
    *reading = (struct workload_reading){admission, review, advise_on_roles,
                                         .question = {review->object, .old = review->old_object}};
    advise_on_roles(reading);
    return true;
}

bool review_workload(struct admission *admission, struct review *review) {
    const struct workloads *workloads = workloads_running(admission);
    const struct workload_kind *kind = workloads ? workloads_kind_of(workloads, review->object) : NULL;
    return !review_is_exempt(admission, review) && (review->scaled      ? read_scaled
                                                    : kind && kind->key ? read_roles
                                                                        : advise_on_change)(admission, review);
}
