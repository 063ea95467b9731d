/* A change of a workload, or of its scale: warns if its pods will not fit. */
#include "engine/admission/advice.h"
#include "engine/admission/reviews.h"
#include "engine/calls.h"

/* Reads for advice must leave the binder most of its share of requests. */
enum { MAX_CALLS_FOR_ADVICE = 4 };

static bool is_active(const struct workload *workload) {
    return workload->kind && !workload->flaw && !workload->suspended && workload->group_count == 1;
}

static void advise(struct engine *engine, struct review *review, struct demand demand) {
    struct advice advice;
    if (advice_on(engine, &demand, &advice) && advice.enforcement)
        verdict_object(&review->verdict, min64(advice.enforcement, ENFORCE_WARN),
                       advice.of_hours     ? "HoursSpent"
                       : advice.of_rollout ? "SurgeOverBudget"
                                           : "WorkloadOverBudget",
                       buf_text(&advice.text));
    buf_free(&advice.text);
}

static void advise_on_change(struct engine *engine, struct review *review) {
    struct workload now, old;
    struct arena *arena = &review->verdict.arena;
    if (!workload_decode(review->object, arena, &now) || !workload_decode(review->old_object, arena, &old) ||
        !is_active(&now))
        return;
    now.namespace = review->namespace;
    bool renews = !is_active(&old) || !workload_keeps_pods(&now, &old);
    if (renews || now.groups->count > old.groups->count)
        advise(engine, review, (struct demand){&now, now.groups->count, .renews = renews});
}

static void on_scaled_read(struct engine *engine, const struct call_request *request,
                           const struct call_result *result) {
    struct review *review = request->context;
    struct workload workload;
    if (workload_decode(result->object, &review->verdict.arena, &workload) && is_active(&workload))
        advise(engine, review,
               (struct demand){&workload, .count = min64(json_integer(review->object, "spec.replicas", 0), INT32_MAX)});
    review->done(review, engine->now);
}

static bool is_limited(struct tenant *tenant) {
    TREE_EACH_UP (at, &tenant->branch)
        if (at->bound_count || tenant_of(at)->hours.limits.count)
            return true;
    return false;
}

/* A Scale shows nothing of the pods. Returns whether the workload is being read. */
static bool read_scaled(struct engine *engine, struct review *review) {
    const struct workload_kind *kind = workload_kind_named(review->scaled);
    struct tenant *tenant = tenants_find(engine, review->namespace);
    return kind && tenant && is_limited(tenant) && engine->call_count < MAX_CALLS_FOR_ADVICE &&
           json_integer(review->object, "spec.replicas", 0) > json_integer(review->old_object, "spec.replicas", 0) &&
           calls_send(engine,
                      &(struct call_request){"GET", .resource = kind->resource, .api_version = kind->api_version,
                                             .namespace = review->namespace, .name = review->name,
                                             .timeout_ms = review_time_left(engine, review), .done = on_scaled_read,
                                             .context = review});
}

void review_workload(struct engine *engine, struct review *review) {
    bool judged = engine->policy && !review->of_status && !review_is_exempt(engine, review);
    if (judged && review->scaled && read_scaled(engine, review))
        return;
    if (judged && !review->scaled)
        advise_on_change(engine, review);
    review->done(review, engine->now);
}
