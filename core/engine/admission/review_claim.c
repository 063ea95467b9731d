/* Orders. A Pending claim is not charged, so this takes no hold: of two that each fit alone, the binder binds one. */
#include "engine/admission/deletions.h"
#include "engine/admission/opinion.h"
#include "engine/admission/orders.h"
#include "engine/admission/reviews.h"
#include "engine/cache/claims.h"
#include "engine/cache/classes.h"

/* It lives in its verdict's arena. */
struct order_review {
    struct queued queued;
    struct review *review;
    struct claim_record *record;
    const char *reason; /* Of the refusal; NULL if there is none. */
    struct order_verdict checked;
    struct policy_opinion opinion;
};

/* False if it refused. */
static bool guard(struct engine *engine, const struct asked *asked, struct review *review) {
    const char *mark = claim_mark(review->object, review->old_object), *finalizer = kind_info[asked->kind].finalizer;
    if (!review->old_object && !engine->settings->claims)
        REFUSE(engine, asked, review, "Disabled", "claims_off", VALUE_NIL(NULL));
    else if (review_is_trusted(engine, review))
        return true;
    else if (review->of_status)
        REFUSE(engine, asked, review, "Forbidden", "status_forbidden", VALUE_NIL(NULL));
    else if (mark)
        REFUSE(engine, asked, review, "Forbidden", "mark_forbidden", VALUE_TEXT("key", mark));
    else if (deletions_drops_finalizer(review, finalizer))
        REFUSE(engine, asked, review, "Forbidden", "finalizer_forbidden", VALUE_TEXT("key", finalizer));
    return review->verdict.outcome == OUTCOME_ADMITTED;
}

/* By what the class has published, which is what the tenant can see too. */
static bool has_free_units(struct engine *engine, const struct asked *asked, const struct claim *claim,
                           struct buf *text) {
    const struct class_record *class = class_record_of(classes_find(engine->tariff.classes, claim->class));
    bool full = class->published_free >= 0 && class->published_free < claim->count;
    bool split = class->published_max_free >= 0 && class->published_max_free < claim->count;
    if (full || split) {
        buf_clear(text);
        explain_order(engine, asked, full ? "class_full" : "no_node_has", &class->class, claim->count,
                      full ? class->published_free : class->published_max_free, text);
    }
    return !full && !split;
}

static const char *find_refusal(struct engine *engine, struct order_review *order, const struct asked *asked) {
    const struct claim *claim = &order->record->claim;
    enum kind other = asked->kind == KIND_CLAIM ? KIND_DEVICE : KIND_CLAIM;
    if (claim_of(accounts_find(asked->tenant, other, asked->name))) {
        EXPLAIN(engine, asked, "name_shared", &order->checked.text, VALUE_TEXT("claim_kind", kind_info[other].name),
                VALUE_TEXT("claim", asked->name));
        return "NameTaken";
    }
    if (claim->marked) /* The binder checks it before it binds. */
        return NULL;
    enum waiting waiting = orders_check(engine, asked, &claim, 1, &order->checked);
    if (order->checked.hours.enforcement == ENFORCE_DENY)
        return order->checked.hours.reason;
    if (waiting)
        return waiting == WAITING_BUDGET ? "OverBudget" : waiting_name(waiting);
    return has_free_units(engine, asked, claim, &order->checked.text) ? NULL : "Capacity";
}

static enum judgement judge(struct engine *engine, struct queued *queued, const char **cause) {
    struct order_review *order = CONTAINER_OF(queued, struct order_review, queued);
    struct asked asked = asked_in(engine, order->record->kind, order->review, &order->checked.facts);
    if (!asked.tenant || !asked.tenant->namespace)
        return review_wait(cause, NAMESPACE_NOT_SEEN);
    order_verdict_free(&order->checked);
    order->reason = find_refusal(engine, order, &asked);
    bool ask = !order->reason && !order->record->claim.marked;
    if (order->checked.no_memory || (ask && !opinion_ask(engine, &asked, &order->checked.price, &order->opinion)))
        return review_wait(cause, "out of memory");
    if (str_eq(order->reason, "OverBudget") && !order->checked.excess.lasting)
        return JUDGED_NO_SOON;
    return order->reason || opinion_refuses(engine, &order->opinion) ? JUDGED_NO : JUDGED_FIT;
}

/* With no hold to store, an answer follows its judgement at once. */
static void answer(struct engine *engine, struct queued *queued, enum answer answer, const char *cause) {
    struct order_review *order = CONTAINER_OF(queued, struct order_review, queued);
    struct review *review = order->review;
    const struct order_verdict *checked = &order->checked;
    if (answer == ANSWER_BUSY) {
        review_busy(engine, review, cause);
    } else {
        if (order->reason)
            verdict_deny(&review->verdict, OUTCOME_REFUSED, order->reason, buf_text(&checked->text));
        else if (checked->faulty || checked->excess.branch)
            verdict_object(&review->verdict,
                           checked->faulty ? engine->settings->enforcement : checked->excess.branch->enforcement,
                           checked->faulty ? "BudgetsUnavailable" : "OverBudget", buf_text(&checked->text));
        if (!order->reason && checked->hours.enforcement != ENFORCE_UNSET)
            verdict_object(&review->verdict, checked->hours.enforcement, checked->hours.reason,
                           buf_text(&checked->hours_text));
        opinion_state(engine, &order->opinion, &review->verdict);
        opinion_note_charge(engine, &checked->facts, &checked->price, &review->verdict);
        struct asked asked = asked_in(engine, order->record->kind, review, NULL);
        explain_dry_run(engine, &asked, &checked->price, &review->verdict);
    }
    order_verdict_free(&order->checked);
    buf_free(&order->opinion.text);
    claim_free(order->record);
    review->done(review, engine->now);
}

void review_claim(struct engine *engine, enum kind kind, struct review *review) {
    struct asked asked = asked_in(engine, kind, review, NULL);
    if (guard(engine, &asked, review) && !review->old_object) {
        struct order_review *order = ARENA_NEW(&review->verdict.arena, struct order_review, 1);
        struct claim_record *record = order ? claim_decode(kind, review->object) : NULL;
        if (record) {
            *order = (struct order_review){
                {{.deadline_ms = review->deadline_ms, .dry_run = true}, judge, answer}, review, .record = record};
            engine_submit(engine, &order->queued);
            return;
        }
        review_busy(engine, review, "out of memory");
    }
    review->done(review, engine->now);
}
