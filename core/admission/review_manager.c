/* The review of a manager's write of a GPUBudget. Only managers' writes come here: the webhook's conditions see to it.
 * Each takes a hold, so that two writes which are allowed one by one cannot pass each other. */
#include "admission/delegation.h"
#include "admission/private.h"
#include "cluster/budget_holds.h"

struct manager_check {
    struct queued queued;
    struct review *review;
    struct hold *hold;
    struct error refusal;
    bool exists;
};

static bool has_seen(const struct tenant *tenant, const cJSON *old_object) {
    struct meta old = decode_meta(old_object);
    return tenant && tenant->budget && str_eq(tenant->budget->record.uid, old.uid) && tenant->budget->rv >= old.rv;
}

/* The ledger may have stored the first one, so a review keeps its hold, and with that its subtree. */
static enum judgement propose_hold(struct admission *admission, struct manager_check *check, const struct tenant *top,
                                   const char **cause) {
    const struct review *review = check->review;
    if (check->hold)
        return str_eq(check->hold->subject.namespace, top->name)
                   ? JUDGED_FIT
                   : queued_give_up(cause, "the managers have just changed");
    struct hold_subject subject = {kind_info[KIND_BUDGET].resource, top->name, review->name,
                                   decode_meta(review->object ? review->object : review->old_object).uid,
                                   decode_meta(review->old_object).rv};
    bool no_memory = false;
    check->hold = hold_new(ledger_next_id(cluster_ledger(admission->cluster)).text, &subject, &(struct facts){0},
                           &no_memory, &check->refusal);
    check->queued.review.hold_count = check->hold != NULL;
    return check->hold ? JUDGED_FIT : no_memory ? queued_wait(cause, "out of memory") : JUDGED_NO;
}

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct admission *admission = caller;
    struct manager_check *check = CONTAINER_OF(queued, struct manager_check, queued);
    const struct review *review = check->review;
    const struct tenant *tenant = tenants_find(admission->cluster, review->name);
    if (review->old_object && !has_seen(tenant, review->old_object))
        return queued_wait(cause, "this version of the budget has not been seen yet");
    struct tenant *top = delegation_top(admission, review);
    if (top && budget_holds_overlap(admission->cluster, top))
        return queued_wait(cause, "an earlier change of these budgets is not stored yet");
    /* The API server would refuse it only after its hold was stored, which would then stand until it expires. */
    check->exists = top && !review->old_object && tenant && tenant->budget;
    if (check->exists)
        return JUDGED_NO_SOON;
    if (!delegation_allows(admission, review, top, &check->refusal))
        return error_is_shortage(&check->refusal) ? queued_wait(cause, "out of memory")
               : top                              ? JUDGED_NO
                                                  : JUDGED_NO_SOON;
    return !top || queued->review.dry_run ? JUDGED_FIT : propose_hold(admission, check, top, cause);
}

static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    struct admission *admission = caller;
    struct manager_check *check = CONTAINER_OF(queued, struct manager_check, queued);
    struct review *review = check->review;
    if (answer == ANSWER_BUSY) {
        review_deny_busy(review, cause);
    } else if (answer == ANSWER_NO && check->exists) {
        error_set(&check->refusal, "%s \"%s\" already exists", kind_info[KIND_BUDGET].resource, review->name);
        verdict_deny(&review->verdict, OUTCOME_EXISTS, "AlreadyExists", check->refusal.text);
    } else if (answer == ANSWER_NO) {
        verdict_deny(&review->verdict, OUTCOME_REFUSED, "NotDelegated", check->refusal.text);
    } else if (review->object) {
        review_budget(admission, review);
    }
    free(check->hold);
    review->done(review, cluster_now(admission->cluster));
}

/* An update that changes nothing is not stored, so nothing would settle its hold. */
static bool keeps_spec(const struct review *review) {
    return cJSON_Compare(json_get(review->object, "spec"), json_get(review->old_object, "spec"), true);
}

bool review_manager(struct admission *admission, struct review *review) {
    struct manager_check *check = ARENA_NEW(&review->verdict.arena, struct manager_check, 1);
    if (!check) {
        review_deny_busy(review, "out of memory");
        return false;
    }
    check->review = review;
    check->queued =
        (struct queued){{&check->hold, 0, review->deadline_ms, .dry_run = review->dry_run || keeps_spec(review)},
                        admission,
                        judge,
                        answer};
    queued_submit(admission->cluster, &check->queued);
    return true;
}
