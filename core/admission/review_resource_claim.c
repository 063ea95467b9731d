/* The check of a ResourceClaim. */
#include "admission/budget_check.h"
#include "admission/deletions.h"
#include "admission/other_devices.h"
#include "admission/private.h"
#include "admission/users.h"
#include "cluster/device_classes.h"
#include "cluster/pods.h"
#include "cluster/resource_claims.h"
#include "codec/gate.h"
#include "codec/owners.h"
#include "codec/resource_claim.h"

static const char *uid_of(const cJSON *owner, struct arena *arena) {
    (void)arena;
    return str_or(json_text(owner, "uid"), "");
}

/* A pod can use a claim only once the claim is reserved for it. */
static bool is_reserved_for_another(const cJSON *claim, const char *uid) {
    const cJSON *consumer;
    cJSON_ArrayForEach (consumer, json_list(claim, "status.reservedFor"))
        if (!str_eq(json_text(consumer, "uid"), uid))
            return true;
    return false;
}

/* Kubernetes lets a pod use a claim that it owns, so a new owner would keep the devices after the paying pod ends. */
static void guard_schedulers_claim(struct admission *admission, const struct asked *asked, struct review *review) {
    if (!review->of_status &&
        strings_have(admission->settings->scheduler_users, json_text(review->user_info, "username")))
        return;
    if (!review->old_object) {
        OBJECT(admission, asked, review, admission->settings->enforcement, "ReservedRequestNames",
               "reserved_request_names", VALUE_NIL(NULL));
        return;
    }
    bool passes_on = review->of_status
                         ? is_reserved_for_another(review->object, json_text(decode_owner(review->object), "uid"))
                         : owners_gained(review->object, review->old_object, uid_of, &review->verdict.arena);
    if (review->verdict.arena.failed)
        review_busy(admission, review, "out of memory");
    else if (passes_on)
        OBJECT(admission, asked, review, admission->settings->enforcement, "SchedulersClaim", "schedulers_claim",
               VALUE_TEXT("claim", asked->name));
}

/* The API server sends no review of a pod whose resource is outside the prefixes. Such a pod is charged already, so its
 * claim is judged as if the pod came now. Every replica that sees a pod also sees those before it. */
static void judge_unguarded_pod(struct admission *admission, struct asked asked, const struct facts *pod,
                                struct review *review) {
    struct tally price = {0};
    asked.facts = pod;
    if (!explain_knows_use(admission->explainer, asked.tenant)) {
        review_busy(admission, review, "the tenant's use is not known yet");
    } else if (accounts_price_facts(admission->cluster, pod, &price)) {
        struct decision decision = tenant_decide(admission->cluster, &asked.tenant->branch,
                                                 (struct charges){price, .remove = price, .user = pod->user});
        explain_decision(admission->explainer, &asked, &decision, &review->verdict);
    } else {
        review_busy(admission, review, "out of memory");
    }
    tally_free(&price);
}

/* Gives a scheduler's claim the facts of what its pod does not pay for, as the init containers of Kubernetes 1.34. */
static void settle_with_pod(struct admission *admission, const struct asked *asked, struct resource_claim *claim,
                            struct review *review) {
    struct facts pod;
    if (!resource_claims_payer(asked->tenant, claim->pod, &review->verdict.arena, &pod)) {
        if (cluster_may_lag(admission->cluster))
            review_busy(admission, review, "the claim's pod has not been seen yet");
        return;
    }
    if (!pods_are_guarded(admission->cluster, pod.amounts))
        judge_unguarded_pod(admission, *asked, &pod, review);
    claim->facts = claim->for_pod;
    resource_claims_deduct(admission->cluster, &pod, &claim->facts);
}

/* Returns whether the update gives the claim devices that no released pod pays for, which is then judged. */
static bool guard_waiting_claim(struct admission *admission, const struct asked *asked,
                                const struct resource_claim *claim, struct review *review) {
    const struct account *account = accounts_find(asked->tenant, KIND_RESOURCE_CLAIM, asked->name);
    if (!str_eq(decode_annotation(review->object, WAITS_WITH_ANNOTATION),
                decode_annotation(review->old_object, WAITS_WITH_ANNOTATION)))
        REFUSE(admission, asked, review, "Forbidden", "queue_forbidden", VALUE_TEXT("key", WAITS_WITH_ANNOTATION));
    else if (claim->waits_with &&
             is_reserved_for_another(review->object, str_or(strchr(claim->waits_with, '/'), "/") + 1))
        OBJECT(admission, asked, review, admission->settings->enforcement, "Forbidden", "claim_waits_with_pod",
               VALUE_TEXT("claim", asked->name));
    if (!claim->waits_with || !claim->allocated || json_map(review->old_object, "status.allocation") ||
        review->verdict.outcome != OUTCOME_ADMITTED)
        return false;
    if (resource_claims_pod_is_gated(account))
        review_busy(admission, review, "the release of the claim's pod has not been seen yet");
    return !resource_claims_pod_is_gated(account) &&
           !(resource_claims_is_paid(account) && str_eq(account->object->uid, decode_meta(review->object).uid));
}

bool review_resource_claim(struct admission *admission, struct review *review) {
    if (review_is_exempt(admission, review))
        return false;
    struct arena *arena = &review->verdict.arena;
    struct resource_claim claim;
    if (!resource_claim_decode(review->object, arena, &claim)) {
        review_busy(admission, review, "out of memory");
        return false;
    }
    if (!device_classes_guard_any(admission->cluster, claim.classes))
        return false;
    struct asked asked = asked_in(admission, KIND_RESOURCE_CLAIM, review, &claim.facts);
    if (claim.schedulers)
        guard_schedulers_claim(admission, &asked, review);
    if (review->verdict.outcome == OUTCOME_ADMITTED)
        deletions_check_claim(admission, &asked, review);
    /* Its spec cannot change, so unless it waits with its pod only its creation raises a price. */
    if (review->old_object && !guard_waiting_claim(admission, &asked, &claim, review))
        return false;
    if (claim.schedulers && claim.pod && review->verdict.outcome == OUTCOME_ADMITTED)
        settle_with_pod(admission, &asked, &claim, review);
    if (review->verdict.outcome != OUTCOME_ADMITTED)
        return false;
    if (claim.unknown)
        OBJECT(admission, &asked, review, ENFORCE_WARN, "UnknownRequest", "unknown_request",
               VALUE_TEXT("request", claim.unknown));
    if (!claim.facts.request_count || user_turns_away(admission, review))
        return false;
    struct buf note = {0};
    if (claim.unbounded && !other_devices_only(admission, review))
        EXPLAIN(admission->explainer, &asked, "counts_as_most", &note, VALUE_TEXT("request", claim.unbounded),
                VALUE_INTEGER("count", RESOURCE_CLAIM_MAX_DEVICES));
    struct charge_request request = {KIND_RESOURCE_CLAIM, claim.facts, .note = arena_strdup(arena, note.data),
                                     .gated = claim.waits_with && !claim.allocated};
    buf_free(&note);
    return budget_check_start(admission, review, &request);
}
