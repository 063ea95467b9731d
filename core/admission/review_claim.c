/* A new GPUClaim. A Pending one is not charged, so this takes no hold: of two that each fit alone, the binder binds
 * one. */
#include "admission/deletions.h"
#include "admission/private.h"
#include "admission/users.h"
#include "cluster/claims.h"
#include "cluster/classes.h"
#include "explain/claim_check.h"
#include "explain/policy_review.h"

/* It lives in its verdict's arena. */
struct claim_review {
    struct queued queued;
    struct review *review;
    struct claim_record *record;
    const char *reason; /* Of the refusal; NULL if there is none. */
    struct claim_check checked;
    struct policy_review lua;
};

/* False if it refused. */
static bool guard(struct admission *admission, const struct asked *asked, struct review *review) {
    const char *mark = claim_mark(review->object, review->old_object), *finalizer = kind_info[asked->kind].finalizer;
    if (!review->old_object && !admission->settings->claims)
        REFUSE(admission, asked, review, "Disabled", "claims_off", VALUE_NIL(NULL));
    else if (review_is_trusted(admission, review))
        return true;
    else if (review->of_status)
        REFUSE(admission, asked, review, "Forbidden", "status_forbidden", VALUE_NIL(NULL));
    else if (mark)
        REFUSE(admission, asked, review, "Forbidden", "mark_forbidden", VALUE_TEXT("key", mark));
    else if (deletions_drops_finalizer(review, finalizer))
        REFUSE(admission, asked, review, "Forbidden", "finalizer_forbidden", VALUE_TEXT("key", finalizer));
    return review->verdict.outcome == OUTCOME_ADMITTED;
}

/* By what the class has published, which is what the tenant can see too. */
static bool has_free_units(struct admission *admission, const struct asked *asked, const struct claim *claim,
                           struct buf *text) {
    const struct class_record *class = class_record_of(classes_find(admission->pricing->classes, claim->class));
    bool full = class->published_free >= 0 && class->published_free < claim->count;
    bool split = class->published_max_free >= 0 && class->published_max_free < claim->count;
    if (full || split) {
        buf_clear(text);
        explain_units(admission->explainer, asked, full ? "class_full" : "no_node_has", &class->class, claim->count,
                      full ? class->published_free : class->published_max_free, text);
    }
    return !full && !split;
}

static const char *find_refusal(struct admission *admission, struct claim_review *pending, const struct asked *asked) {
    const struct claim *claim = &pending->record->claim;
    enum kind other = asked->kind == KIND_CLAIM ? KIND_DEVICE : KIND_CLAIM;
    if (claim_of(accounts_find(asked->tenant, other, asked->name))) {
        EXPLAIN(admission->explainer, asked, "name_shared", &pending->checked.text,
                VALUE_TEXT("claim_kind", kind_info[other].name), VALUE_TEXT("claim", asked->name));
        return "NameTaken";
    }
    if (claim->marked) /* The binder checks it before it binds. */
        return NULL;
    enum waiting waiting = claims_check(admission->explainer, asked, &claim, 1, &pending->checked);
    const struct objection *refusal = decision_refusal(&pending->checked.decision);
    if (waiting)
        return refusal ? refusal->reason : waiting_name(waiting);
    return has_free_units(admission, asked, claim, &pending->checked.text) ? NULL : "Capacity";
}

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct admission *admission = caller;
    struct claim_review *pending = CONTAINER_OF(queued, struct claim_review, queued);
    struct asked asked = asked_in(admission, pending->record->kind, pending->review, &pending->checked.facts);
    if (!asked.tenant || !asked.tenant->namespace)
        return queued_wait(cause, NAMESPACE_NOT_SEEN);
    claim_check_free(&pending->checked);
    pending->reason = find_refusal(admission, pending, &asked);
    bool ask = !pending->reason && !pending->record->claim.marked;
    if (pending->checked.no_memory ||
        (ask && !policy_review_ask(admission->explainer, &asked, &pending->checked.price, &pending->lua)))
        return queued_wait(cause, "out of memory");
    const struct objection *refusal = decision_refusal(&pending->checked.decision);
    if (refusal && refusal->passing)
        return JUDGED_NO_SOON;
    return pending->reason || policy_review_refuses(admission->explainer, &pending->lua) ? JUDGED_NO : JUDGED_FIT;
}

/* With no hold to store, an answer follows its judgement at once. */
static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    struct admission *admission = caller;
    struct claim_review *pending = CONTAINER_OF(queued, struct claim_review, queued);
    struct review *review = pending->review;
    const struct claim_check *checked = &pending->checked;
    if (answer == ANSWER_BUSY) {
        review_busy(admission, review, cause);
    } else {
        struct asked asked = asked_in(admission, pending->record->kind, review, &checked->facts);
        if (pending->reason)
            verdict_deny(&review->verdict, OUTCOME_REFUSED, pending->reason, buf_text(&checked->text));
        else
            explain_decision(admission->explainer, &asked, &checked->decision, &review->verdict);
        policy_review_state(admission->explainer, &pending->lua, &review->verdict);
        policy_review_note_charge(admission->explainer, &checked->facts, &checked->price, &review->verdict);
        explain_dry_run(admission->explainer, &asked, &checked->price, &review->verdict);
    }
    claim_check_free(&pending->checked);
    buf_free(&pending->lua.text);
    claim_free(pending->record);
    review->done(review, cluster_now(admission->cluster));
}

bool review_claim(struct admission *admission, struct review *review) {
    enum kind kind = review->route->kind;
    struct asked asked = asked_in(admission, kind, review, NULL);
    if (guard(admission, &asked, review) && !review->old_object && !user_turns_away(admission, review)) {
        struct claim_review *pending = ARENA_NEW(&review->verdict.arena, struct claim_review, 1);
        struct claim_record *record = pending ? claim_decode(kind, review->object) : NULL;
        if (record) {
            *pending =
                (struct claim_review){{{.deadline_ms = review->deadline_ms, .dry_run = true}, admission, judge, answer},
                                      review,
                                      .record = record};
            queued_submit(admission->cluster, &pending->queued);
            return true;
        }
        review_busy(admission, review, "out of memory");
    }
    return false;
}
