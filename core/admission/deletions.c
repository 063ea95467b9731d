#include "admission/deletions.h"

#include "admission/pod_guards.h"
#include "admission/private.h"
#include "cluster/client.h"
#include "cluster/nodes.h"
#include "cluster/pods.h"

#define CLAIM_PROTECTION "resource.kubernetes.io/delete-protection"

/* Reads for evictions must leave the binder its share of requests. */
enum { MAX_CALLS_FOR_EVICTIONS = 8 };

/* Other devices, such as network cards, have no price. */
static bool has_price(const struct admission *admission, const struct tenant *tenant, enum kind kind,
                      const char *name) {
    const struct account *account = name ? accounts_find(tenant, kind, name) : NULL;
    struct tally price = {0};
    bool priced = account && (!account->object || !accounts_price(admission->cluster, account->object->facts, &price) ||
                              price.count);
    tally_free(&price);
    return priced;
}

static bool claims_gpus(const struct admission *admission, const struct tenant *tenant, const cJSON *object) {
    static const char *const lists[] = {"spec.resourceClaims", "status.resourceClaimStatuses"};
    const cJSON *entry;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        cJSON_ArrayForEach (entry, json_list(object, lists[i]))
            if (has_price(admission, tenant, KIND_RESOURCE_CLAIM, json_text(entry, "resourceClaimName")) ||
                has_price(admission, tenant, KIND_CLAIM_TEMPLATE, json_text(entry, "resourceClaimTemplateName")))
                return true;
    return false;
}

/* If the pod has GPUs under a budget, objects as firmly as that does. */
static void object_under_budget(struct admission *admission, struct review *review, const cJSON *object,
                                const char *message) {
    struct asked asked = asked_in(admission, KIND_POD, review, NULL);
    struct pod pod;
    if (!pod_decode(object, &review->verdict.arena, &pod)) {
        review_busy(admission, review, "out of memory");
        return;
    }
    if (!pods_are_guarded(admission->cluster, pod.facts.amounts) && !claims_gpus(admission, asked.tenant, object))
        return;
    struct objection budget = pod_firmest_budget(admission, asked.tenant);
    bool terminating = json_text(object, "metadata.deletionTimestamp") != NULL;
    if (budget.tenant)
        OBJECT(admission, &asked, review, budget.enforcement, "ForcedDeletion", message,
               VALUE_TEXT("tenant", budget.tenant->name),
               review->by_force ? VALUE_FLAG("terminating", terminating) : VALUE_NIL(NULL));
}

static bool has_no_grace(const cJSON *object) {
    return json_integer(object, "spec.terminationGracePeriodSeconds", -1) == 0;
}

void deletions_check_new_pod(struct admission *admission, struct review *review) {
    if (!review->old_object && !review->verdict.reason && has_no_grace(review->object) &&
        pod_is_slow_to_stop(review->object))
        object_under_budget(admission, review, review->object, "grace_period_needed");
}

/* A terminating pod does not show the grace period of its first deletion, which a second may have shortened. Nor is an
 * eviction bound to the version that was read, so the pod may be terminating by then. */
static bool may_run_on(const struct review *review, const cJSON *object) {
    if (json_text(object, "metadata.deletionTimestamp"))
        return json_integer(object, "metadata.deletionGracePeriodSeconds", 0) != 0;
    return !review->object || (!has_no_grace(object) && pod_is_slow_to_stop(object));
}

static bool can_judge(const struct admission *admission, struct review *review) {
    bool current = cluster_all_live(admission->cluster) && !tenants_due(admission->cluster, DUE_PARENT);
    if (!current)
        review_busy(admission, review, "its caches are not up to date");
    return current;
}

/* Known without the caches, so that a pod with no devices never waits for them. */
static bool may_have_devices(struct review *review, const cJSON *object) {
    struct pod pod;
    return !pod_decode(object, &review->verdict.arena, &pod) || pod.matters || json_list(object, "spec.resourceClaims");
}

static void judge(struct admission *admission, struct review *review, const cJSON *object) {
    if (!pod_is_finished(object) && may_run_on(review, object) && may_have_devices(review, object) &&
        can_judge(admission, review) &&
        node_is_ready(nodes_find(admission->cluster, json_text(object, "spec.nodeName"))))
        object_under_budget(admission, review, object, "forced_deletion");
}

static void on_pod(void *caller, const struct call_request *request, const struct call_result *result) {
    struct admission *admission = caller;
    struct review *review = request->context;
    if (result->object)
        judge(admission, review, result->object);
    else if (result->status != 404)
        review_busy(admission, review, "the pod could not be read");
    review->done(review, cluster_now(admission->cluster));
}

/* An eviction does not show its pod. */
static bool read_pod(struct admission *admission, struct review *review) {
    struct call_request request = {"GET",
                                   KIND_POD,
                                   .namespace = review->namespace,
                                   .name = review->name,
                                   .timeout_ms = review_time_left(admission, review),
                                   .done = on_pod,
                                   .caller = admission,
                                   .context = review};
    return client_in_flight(admission->cluster) < MAX_CALLS_FOR_EVICTIONS && client_send(admission->cluster, &request);
}

bool deletions_review(struct admission *admission, struct review *review) {
    if (review_is_exempt(admission, review) || review_is_trusted(admission, review))
        return false;
    if (review->object)
        judge(admission, review, review->object);
    else if (read_pod(admission, review))
        return true;
    else
        review_busy(admission, review, "too many pods are being read");
    return false;
}

static bool has_finalizer(const cJSON *object, const char *finalizer) {
    const cJSON *item;
    cJSON_ArrayForEach (item, json_list(object, "metadata.finalizers"))
        if (str_eq(cJSON_GetStringValue(item), finalizer))
            return true;
    return false;
}

bool deletions_drops_finalizer(const struct review *review, const char *finalizer) {
    return has_finalizer(review->old_object, finalizer) && !has_finalizer(review->object, finalizer);
}

void deletions_check_claim(struct admission *admission, const struct asked *asked, struct review *review) {
    if (!deletions_drops_finalizer(review, CLAIM_PROTECTION) || !json_map(review->object, "status.allocation") ||
        review_is_trusted(admission, review) || !can_judge(admission, review))
        return;
    struct objection budget = pod_firmest_budget(admission, asked->tenant);
    if (budget.tenant)
        OBJECT(admission, asked, review, budget.enforcement, "ForcedDeletion", "claim_allocated",
               VALUE_TEXT("tenant", budget.tenant->name));
}
