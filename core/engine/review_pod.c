/* The pod check. */
#include "engine/budget_check.h"
#include "engine/pod_guards.h"
#include "engine/pods.h"

/* L2: only a create without gates, and the update that lifts the last gate, can raise a pod's price. A hold is taken
 * even where no budget applies, since this replica may not have seen a new one yet. */
static bool needs_hold(const struct engine *engine, const struct review *review, const struct pod *pod) {
    if (!pods_are_guarded(engine, pod->facts.amounts) && !pod->flaw)
        return false;
    return review->old_object ? pod_is_gated(review->old_object) && pod_is_charged(pod, engine->now.unix_ms)
                              : !pod->gated;
}

/* Whether it was queued. */
static bool start(struct engine *engine, struct review *review) {
    struct pod pod;
    arena_reserve(&review->verdict.arena, 2048);
    if (!pod_decode(review->object, &review->verdict.arena, &pod)) {
        review_busy(engine, review, "out of memory");
        return false;
    }
    struct asked asked = asked_in(engine, KIND_POD, review, &pod.facts);
    struct charge_request request = {KIND_POD, pod.facts, pod.flaw, .seeks_node = !pod_was_gated_by_us(review)};
    return pod_guards_pass(engine, &asked, review, &pod) && needs_hold(engine, review, &pod) &&
           budget_check_start(engine, review, &request);
}

void review_pod(struct engine *engine, struct review *review) {
    if (review_is_exempt(engine, review) || !start(engine, review))
        review->done(review, engine->now);
}
