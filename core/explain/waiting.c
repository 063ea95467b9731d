#include "explain/waiting.h"

#include "explain/fit.h"
#include "explain/private.h"

struct objection explain_wait_cause_of(struct branch *tenant, const char *user, const struct tally *price,
                                       const struct objection *refusal) {
    struct objection small = budget_too_small(tenant, user, price);
    small.reason = REASON_TOO_LARGE;
    return small.tenant ? small : refusal ? *refusal : (struct objection){.reason = REASON_ITS_TURN};
}

struct objection explain_wait_cause(const struct explainer *explainer, const struct job *job) {
    struct decision decision = job_decide(cluster_queue(explainer->cluster), job);
    const struct objection *refusal = job_price(job)->count ? decision_refusal(&decision) : NULL;
    if (job->reclaiming_ms && (refusal || job->awaits == AWAITS_NODES))
        return (struct objection){.reason = REASON_EVICTING};
    if (!refusal && !waiting_may_start(explainer->cluster, job))
        return (struct objection){.reason = REASON_NODES};
    return explain_wait_cause_of(job_tenant(job), job->user, job_price(job), refusal);
}

void explain_wait(struct explainer *explainer, const struct asked *asked, const struct objection *cause,
                  const char *gang, int64_t pods, struct buf *text) {
    const struct branch *tenant = cause->tenant;
    const struct bound *bound = cause->bound;
    struct scope scope = tenant ? objection_scope(cause) : (struct scope){0};
    EXPLAIN(explainer, asked, "job_waits", text, VALUE_TEXT("reason", cause->reason), VALUE_TEXT("gang", gang),
            VALUE_INTEGER("pods", pods), VALUE_TEXT("tenant", tenant ? tenant->name : NULL),
            VALUE_TEXT("key", bound ? bound->key : NULL), VALUE_AMOUNT("limit", bound ? bound->milli : 0),
            VALUE_TEXT("user", cause->user), VALUE_FLAG("new", asked->object != NULL),
            VALUE_AMOUNT("planned", bound ? tally_get(scope.used, bound->counter, SHARE_PLANNED) : 0),
            VALUE_AMOUNT("used", cause->used), VALUE_AMOUNT("requested", cause->requested),
            tenant && cause->of_hours ? VALUE_RENEWS(explainer, scope.hours->period) : VALUE_NIL("renews"),
            VALUE_CURRENCY(explainer, bound), VALUE_TEXT("cause", tenant && !bound ? budget_own_fault(tenant) : NULL));
}

static struct asked asked_of(const struct account *pod) {
    return (struct asked){KIND_POD, pod->tenant->name, account_name(pod), .tenant = pod->tenant};
}

const char *explain_job(struct explainer *explainer, const struct job *job, struct buf *text) {
    const struct waiting_pod *waiting = waiting_of_job(job);
    struct objection cause = explain_wait_cause(explainer, job);
    struct asked asked = asked_of(waiting->account);
    explain_wait(explainer, &asked, &cause, job->gang ? waiting->pod.gang : NULL, job->pods, text);
    return cause.reason;
}

const char *eviction_reason(enum eviction_cause cause) {
    static const char *const reasons[] = {
        [EVICT_FOR_GUARANTEE] = "Guarantee", [EVICT_FOR_PRIORITY] = "Priority", [EVICT_FOR_KEPT_ROOM] = "RoomKept"};
    return reasons[cause];
}

bool explain_would_reclaim(const struct explainer *explainer, struct branch *tenant, const struct charges *charges,
                           const cJSON *pod) {
    int64_t priority =
        str_eq(json_text(pod, "spec.preemptionPolicy"), "Never") ? INT32_MIN : json_integer(pod, "spec.priority", 0);
    return queue_would_reclaim(cluster_queue(explainer->cluster), tenant, charges,
                               (int32_t)max64(INT32_MIN, min64(priority, INT32_MAX)),
                               cluster_now(explainer->cluster).unix_ms);
}

bool explain_only_on_held(struct explainer *explainer, const struct account *pod, struct buf *text) {
    struct arena arena = {0};
    struct facts facts;
    struct asked asked = asked_of(pod);
    asked.facts = &facts;
    asked.tolerations = &waiting_of(pod)->pod.tolerations;
    bool held = facts_parse(pod->object->facts, &arena, &facts, NULL) && !facts.fraction &&
                fit_only_on_held(explainer, &asked, text);
    arena_free(&arena);
    return held;
}
