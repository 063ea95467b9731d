/* The check of a ResourceClaim. */
#include "codec/owners.h"
#include "codec/resource_claim.h"
#include "engine/admission/budget_check.h"
#include "engine/admission/deletions.h"
#include "engine/admission/hours_check.h"
#include "engine/admission/other_devices.h"
#include "engine/admission/trial.h"
#include "engine/cache/device_classes.h"
#include "engine/cache/pods.h"
#include "engine/cache/resource_claims.h"

static const char *uid_of(const cJSON *owner, struct arena *arena) {
    (void)arena;
    return str_or(json_text(owner, "uid"), "");
}

/* A pod can use a claim only once the claim is reserved for it. */
static bool is_reserved_for_another(const cJSON *claim) {
    const cJSON *consumer;
    cJSON_ArrayForEach (consumer, json_list(claim, "status.reservedFor"))
        if (!str_eq(json_text(consumer, "uid"), json_text(decode_owner(claim), "uid")))
            return true;
    return false;
}

/* Kubernetes lets a pod use a claim that it owns, so a new owner would keep the devices after the paying pod ends. */
static void guard_schedulers_claim(struct engine *engine, const struct asked *asked, struct review *review) {
    if (!review->of_status && strings_have(engine->settings->scheduler_users, json_text(review->user_info, "username")))
        return;
    if (!review->old_object) {
        OBJECT(engine, asked, review, engine->settings->enforcement, "ReservedRequestNames", "reserved_request_names",
               VALUE_NIL(NULL));
        return;
    }
    bool passes_on = review->of_status
                         ? is_reserved_for_another(review->object)
                         : owners_gained(review->object, review->old_object, uid_of, &review->verdict.arena);
    if (review->verdict.arena.failed)
        review_busy(engine, review, "out of memory");
    else if (passes_on)
        OBJECT(engine, asked, review, engine->settings->enforcement, "SchedulersClaim", "schedulers_claim",
               VALUE_TEXT("claim", asked->name));
}

/* The API server sends no review of a pod whose resource is outside the prefixes. Such a pod is charged already, so its
 * claim is judged as if the pod came now. Every replica that sees a pod also sees those before it. */
static void judge_unguarded_pod(struct engine *engine, struct asked asked, const struct facts *pod,
                                struct review *review) {
    struct trial trial;
    if (!trial_begin(&trial, engine, asked.namespace)) {
        review_busy(engine, review, "the tenant's use is not known yet");
        return;
    }
    asked.facts = pod;
    struct tally price = {0}, refund = {0};
    struct buf text = {0};
    if (accounts_price_facts(engine, pod, &price) && tally_merge(&refund, &price, -1) && trial_add(&trial, &refund)) {
        struct hours_objection hours = hours_object(engine, &asked, &price, &text);
        if (hours.enforcement != ENFORCE_UNSET)
            verdict_object(&review->verdict, hours.enforcement, hours.reason, buf_text(&text));
        struct excess excess = tree_excess(&trial.tenant->branch, &price);
        if (excess.branch && review->verdict.outcome == OUTCOME_ADMITTED) {
            buf_truncate(&text, 0);
            explain_excess(engine, &asked, &excess, &price, &text);
            verdict_object(&review->verdict, excess.branch->enforcement, "OverBudget", buf_text(&text));
        }
    } else {
        review_busy(engine, review, "out of memory");
    }
    trial_end(&trial);
    tally_free(&price);
    tally_free(&refund);
    buf_free(&text);
}

/* Gives a scheduler's claim the facts of what its pod does not pay for, as the init containers of Kubernetes 1.34. */
static void settle_with_pod(struct engine *engine, const struct asked *asked, struct resource_claim *claim,
                            struct review *review) {
    struct facts pod;
    if (!resource_claims_payer(asked->tenant, claim->pod, &review->verdict.arena, &pod)) {
        if (engine->ledger)
            review_busy(engine, review, "the claim's pod has not been seen yet");
        return;
    }
    if (!pods_are_guarded(engine, pod.amounts))
        judge_unguarded_pod(engine, *asked, &pod, review);
    claim->facts = claim->for_pod;
    resource_claims_deduct(engine, &pod, &claim->facts);
}

/* Whether it was queued. */
static bool start(struct engine *engine, struct review *review) {
    struct arena *arena = &review->verdict.arena;
    struct resource_claim claim;
    if (!resource_claim_decode(review->object, arena, &claim)) {
        review_busy(engine, review, "out of memory");
        return false;
    }
    if (!device_classes_guard_any(engine, claim.classes))
        return false;
    struct asked asked = asked_in(engine, KIND_RESOURCE_CLAIM, review, &claim.facts);
    if (claim.schedulers)
        guard_schedulers_claim(engine, &asked, review);
    if (review->verdict.outcome == OUTCOME_ADMITTED)
        deletions_check_claim(engine, &asked, review);
    if (review->old_object) /* Its spec cannot change, so only its creation raises a price. */
        return false;
    if (claim.schedulers && claim.pod && review->verdict.outcome == OUTCOME_ADMITTED)
        settle_with_pod(engine, &asked, &claim, review);
    if (review->verdict.outcome != OUTCOME_ADMITTED)
        return false;
    if (claim.unknown)
        OBJECT(engine, &asked, review, ENFORCE_WARN, "UnknownRequest", "unknown_request",
               VALUE_TEXT("request", claim.unknown));
    if (!claim.facts.request_count)
        return false;
    struct buf note = {0};
    if (claim.unbounded && !other_devices_only(engine, review))
        EXPLAIN(engine, &asked, "counts_as_most", &note, VALUE_TEXT("request", claim.unbounded),
                VALUE_INTEGER("count", RESOURCE_CLAIM_MAX_DEVICES));
    struct charge_request request = {KIND_RESOURCE_CLAIM, claim.facts, .note = arena_strdup(arena, note.data)};
    buf_free(&note);
    return budget_check_start(engine, review, &request);
}

void review_resource_claim(struct engine *engine, struct review *review) {
    if (review_is_exempt(engine, review) || !start(engine, review))
        review->done(review, engine->now);
}
