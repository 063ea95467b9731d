/* The pod check. */
#include "admission/budget_check.h"
#include "admission/deletions.h"
#include "admission/pod_guards.h"
#include "admission/private.h"
#include "admission/users.h"
#include "cluster/pods.h"
#include "codec/gate.h"

/* Whatever the budget's default seems to be here. */
static bool may_turn_firm(const struct review *review, const struct pod *pod) {
    const char *label = decode_label(review->object, PREEMPTIBLE_LABEL);
    return review->old_object && pod->matters && pod_is_charged(pod) && !pod_is_gated(review->old_object) &&
           !str_eq(label, "true") && !str_eq(label, decode_label(review->old_object, PREEMPTIBLE_LABEL));
}

/* An eviction relies on this when the pod changes too often for a write to name its version. */
static void object_if_disrupted(struct admission *admission, const struct asked *asked, struct review *review) {
    struct objection budget = pod_firmest_budget(admission, asked->tenant);
    const cJSON *old = review->old_object;
    if (budget.tenant && (pod_is_disrupted(old) || json_text(old, "metadata.deletionTimestamp")))
        verdict_object(&review->verdict, budget.enforcement, "Forbidden",
                       "the pod is being evicted or deleted, so its label " PREEMPTIBLE_LABEL " cannot make it firm");
}

/* L2: only a create without gates, and the update that lifts the last gate, can raise a pod's price. A hold is taken
 * even where no budget applies, since this replica may not have seen a new one yet. */
static bool needs_hold(const struct admission *admission, const struct review *review, const struct pod *pod) {
    if (!pods_are_guarded(admission->cluster, pod->facts.amounts) && !pod->flaw)
        return false;
    if (gate_index(review->old_object, BUDGET_GATE) >= 0 &&
        str_eq(json_text(review->user_info, "username"), admission->settings->operator_user))
        return false; /* A release has its hold already. */
    return review->old_object ? pod_is_gated(review->old_object) && pod_is_charged(pod) : !pod->gated;
}

/* Refused, since a pod that was merely not looked into could take held units. The binder adds to a launcher's terms as
 * it lifts the gate. */
static bool object_to_constraints(const struct admission *admission, struct review *review, const struct pod *pod) {
    if (!pods_are_guarded(admission->cluster, pod->facts.amounts) || !pod_is_overconstrained(review->object))
        return false;
    struct error text;
    error_set(&text,
              "the pod's node selector, required node affinity and tolerations are too long: together they may have "
              "%d rules, with %d values",
              POD_MAX_NODE_RULES, POD_MAX_NODE_VALUES);
    if (!review->old_object || (needs_hold(admission, review, pod) && !review_is_trusted(admission, review)))
        verdict_object(&review->verdict, admission->settings->enforcement, "TooManyConstraints", text.text);
    return true;
}

/* Whether it was queued. */
static bool start(struct admission *admission, struct review *review) {
    struct pod pod;
    arena_reserve(&review->verdict.arena, 2048);
    if (!pod_decode(review->object, &review->verdict.arena, &pod)) {
        review_busy(admission, review, "out of memory");
        return false;
    }
    struct asked asked = asked_in(admission, KIND_POD, review, &pod.facts);
    if (!pod_guards_pass(admission, &asked, review, &pod) || gate_turns_away(admission, review) ||
        user_turns_away(admission, review) || !max_runtime_check(admission, review))
        return false;
    deletions_check_new_pod(admission, review);
    bool seeks_node =
        !object_to_constraints(admission, review, &pod) && !pod_was_gated_by_us(review) && !pod.facts.fraction;
    bool gated = !review->old_object && gate_index(review->object, BUDGET_GATE) >= 0;
    if (gated && gang_flaw(review->object))
        verdict_deny(&review->verdict, OUTCOME_REFUSED, "Malformed", gang_flaw(review->object));
    bool firm = may_turn_firm(review, &pod);
    if (firm) {
        object_if_disrupted(admission, &asked, review);
        gate_add_recorded(review->object, &review->verdict.arena, &pod.facts); /* The claims that it pays for. */
        pod.facts.gang = pod.facts.room = NULL;
    }
    struct charge_request request = {KIND_POD, pod.facts, pod.flaw, .seeks_node = seeks_node && !firm, gated};
    return review->verdict.outcome == OUTCOME_ADMITTED &&
           (gated ? pods_are_guarded(admission->cluster, pod.facts.amounts) || pod.flaw
                  : firm || needs_hold(admission, review, &pod)) &&
           budget_check_start(admission, review, &request);
}

bool review_pod(struct admission *admission, struct review *review) {
    if (review->by_force)
        return deletions_review(admission, review);
    return !review_is_exempt(admission, review) && !pod_is_mirror(review) && start(admission, review);
}
