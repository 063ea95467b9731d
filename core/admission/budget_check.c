#include "admission/budget_check.h"

#include "admission/cover.h"
#include "admission/private.h"
#include "cluster/accounts.h"
#include "cluster/nodes.h"
#include "explain/fit.h"
#include "explain/policy_review.h"
#include "policy/rules.h"

/* A request that waits for its hold. It lives in its verdict's arena. What does not refuse it is worded at each
 * judgement, since by the answer use has moved on. */
struct budget_check {
    struct queued queued;
    struct review *review;
    struct verdict before; /* As it was before the first judgement. */
    struct charge_request request;
    struct hold *hold;
    struct tally price, raise;
    struct decision decision;
    bool exists, on_held;
    struct policy_review lua;
};

static bool is_crowded(const struct account *account) {
    size_t holds = 0;
    for (const struct hold *hold = account ? account->holds : NULL; hold; hold = hold->sibling)
        holds++;
    return holds >= MAX_HOLDS_PER_NAME;
}

/* A name's cached object may be gone, and another replica may have given its room away. Use then looks over the limit
 * here, and a newcomer of that name would seem to add nothing. */
static bool may_be_stale(const struct account *account, const struct hold *hold, const struct tally *price) {
    const struct stored *object = account ? account->object : NULL;
    return object && object->charged && !str_eq(object->uid, hold->subject.uid) &&
           budget_is_over(&account->tenant->branch, price);
}

/* The same doubt for a launcher that seems to add nothing. But a VM must start and migrate over a limit that was
 * lowered, so it is not refused. */
static bool awaits_cover(struct admission *admission, const struct budget_check *waiting, struct tenant *tenant) {
    return waiting->request.facts.vmi && !waiting->review->dry_run &&
           budget_is_over(&tenant->branch, &waiting->price) &&
           !cover_is_confirmed(admission, tenant, &waiting->request.facts);
}

/* From the facts that were priced, which are fewer than the object's if its hold is abridged. */
static void word_decision(struct admission *admission, struct budget_check *waiting, struct asked asked) {
    struct facts priced;
    if (waiting->decision.count && facts_parse(waiting->hold->facts, &waiting->review->verdict.arena, &priced, NULL))
        asked.facts = &priced;
    explain_decision(admission->explainer, &asked, &waiting->decision, &waiting->review->verdict);
}

/* Memory that cannot be priced fits no limit on it. */
static bool raise_unknown_memory(const struct admission *admission, const struct facts *facts, struct tally *raise) {
    bool ok = true;
    for (size_t i = 0; ok && i < facts->amounts.count; i++) {
        const char *memory = price_unknown_memory(admission->pricing, facts->amounts.items[i], facts,
                                                  nodes_labels(admission->cluster, facts->node));
        ok = !memory || tally_add(raise, counters_find(&admission->pricing->counters, memory), SHARE_ALL, INT64_MAX);
    }
    return ok;
}

static enum judgement judge_rules(struct admission *admission, struct budget_check *waiting,
                                  const struct asked *asked) {
    /* If this is ever stored, whatever had its name is gone, and it is new work. */
    bool all_new = cluster_may_lag(admission->cluster) && !asked->facts->vmi;
    struct charges charges = {waiting->raise, .start = all_new ? waiting->price : waiting->raise};
    waiting->decision = tenant_decide(admission->cluster, &asked->tenant->branch, charges);
    const struct objection *refusal = decision_refusal(&waiting->decision);
    if (refusal)
        return refusal->passing ? JUDGED_NO_SOON : JUDGED_NO;
    word_decision(admission, waiting, *asked);
    struct buf text = {0};
    waiting->on_held = waiting->request.seeks_node && fit_only_on_held(admission->explainer, asked, &text);
    if (waiting->on_held)
        verdict_object(&waiting->review->verdict, admission->settings->enforcement, "HeldByClaims", buf_text(&text));
    buf_free(&text);
    return waiting->review->verdict.outcome == OUTCOME_ADMITTED ? JUDGED_FIT : JUDGED_NO;
}

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct admission *admission = caller;
    struct budget_check *waiting = CONTAINER_OF(queued, struct budget_check, queued);
    struct review *review = waiting->review;
    struct asked asked = asked_in(admission, waiting->request.kind, review, &waiting->request.facts);
    if (!asked.tenant || !asked.tenant->namespace)
        return queued_wait(cause, NAMESPACE_NOT_SEEN);
    /* Some API server has the kind, or there would be no review. So its empty cache proves nothing. */
    if (cluster_lacks_kind(admission->cluster, waiting->request.kind))
        return queued_give_up(cause, "the API server that bursar reads does not serve this kind yet");
    verdict_rewind(&review->verdict, &waiting->before);
    waiting->price.count = waiting->raise.count = 0;
    waiting->decision.count = 0;
    if (!rules_prepare(admission->policies, asked.tenant, cluster_now(admission->cluster)) ||
        !accounts_price(admission->cluster, waiting->hold->facts, &waiting->price) ||
        !accounts_raise(admission->cluster, asked.tenant, waiting->hold, &waiting->raise) ||
        !raise_unknown_memory(admission, asked.facts, &waiting->raise))
        return queued_wait(cause, "out of memory");
    const struct account *account = accounts_find(asked.tenant, waiting->request.kind, asked.name);
    bool crowded = !review->dry_run && is_crowded(account);
    waiting->exists = crowded && account->object && !review->old_object;
    if (crowded) /* So many holds of one name are retries of what a later check refuses, and stay until they expire. */
        return waiting->exists ? JUDGED_NO
                               : queued_give_up(cause, "earlier requests for this name are not settled yet");
    enum judgement judgement = judge_rules(admission, waiting, &asked);
    if (judgement != JUDGED_FIT)
        return judgement;
    if (cluster_may_lag(admission->cluster) && may_be_stale(account, waiting->hold, &waiting->price)) {
        waiting->exists = !review->old_object; /* As the API server would say, if the cache is right. */
        return waiting->exists ? JUDGED_NO_SOON : queued_wait(cause, "an earlier object of this name is still cached");
    }
    if (cluster_may_lag(admission->cluster) && awaits_cover(admission, waiting, asked.tenant))
        return queued_wait(cause, "use is over a limit, and what this launcher shares its charge with is being read");
    if (!policy_review_ask(admission->explainer, &asked, &waiting->price, &waiting->lua))
        return queued_wait(cause, "out of memory");
    return policy_review_refuses(admission->explainer, &waiting->lua) ? JUDGED_NO : JUDGED_FIT;
}

static void add_advice(struct admission *admission, struct budget_check *waiting, const struct asked *asked) {
    struct verdict *verdict = &waiting->review->verdict;
    policy_review_state(admission->explainer, &waiting->lua, verdict);
    struct buf text = {0};
    if (verdict->outcome == OUTCOME_ADMITTED && !waiting->on_held && waiting->request.seeks_node)
        fit_explain(admission->explainer, asked, &text);
    if (text.length)
        verdict_object(verdict, ENFORCE_WARN, "NoNodeFits", buf_text(&text));
    buf_free(&text);
    if (waiting->request.note)
        verdict_remark(verdict, waiting->request.note);
    explain_dry_run(admission->explainer, asked, &waiting->price, verdict);
}

/* A hold that was stored stands, whatever a later judgement made of the review. */
static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    struct admission *admission = caller;
    struct budget_check *waiting = CONTAINER_OF(queued, struct budget_check, queued);
    struct review *review = waiting->review;
    struct asked asked = asked_in(admission, waiting->request.kind, review, &waiting->request.facts);
    if (answer == ANSWER_BUSY || (answer == ANSWER_YES ? review->verdict.outcome != OUTCOME_ADMITTED : waiting->exists))
        verdict_rewind(&review->verdict, &waiting->before);
    if (answer == ANSWER_BUSY) {
        review_busy(admission, review, cause);
    } else if (answer == ANSWER_NO && waiting->exists) {
        struct error text;
        error_set(&text, "%s \"%s\" already exists", kind_info[asked.kind].resource, review->name);
        verdict_deny(&review->verdict, OUTCOME_EXISTS, "AlreadyExists", text.text);
    } else if (asked.tenant) {
        if (answer == ANSWER_NO && decision_refusal(&waiting->decision))
            word_decision(admission, waiting, asked);
        add_advice(admission, waiting, &asked);
    }
    policy_review_note_charge(admission->explainer, asked.facts, &waiting->price, &review->verdict);
    tally_free(&waiting->price);
    tally_free(&waiting->raise);
    free(waiting->hold);
    buf_free(&waiting->lua.text);
    review->done(review, cluster_now(admission->cluster));
}

/* False if the verdict is final without one. */
static bool propose_hold(struct admission *admission, struct budget_check *waiting) {
    struct review *review = waiting->review;
    struct hold_subject subject = {kind_info[waiting->request.kind].resource, review->namespace, review->name,
                                   cluster_may_lag(admission->cluster) ? decode_meta(review->object).uid : "none",
                                   decode_meta(review->old_object).rv};
    if (!*subject.namespace || !*subject.name || !*subject.uid ||
        (cluster_may_lag(admission->cluster) && review->old_object && !subject.base)) {
        verdict_deny(&review->verdict, OUTCOME_MALFORMED, "Malformed",
                     "the object needs a namespace, a name and a uid, and its old version a resourceVersion");
        return false;
    }
    struct error err;
    bool no_memory = false;
    struct hold_id id = ledger_next_id(cluster_ledger(admission->cluster));
    if (waiting->request.flaw)
        error_set(&err, "%s", waiting->request.flaw);
    else
        waiting->hold = hold_new(id.text, &subject, &waiting->request.facts, &no_memory, &err);
    if (no_memory) {
        review_busy(admission, review, err.text);
    } else if (!waiting->hold) {
        error_wrap(&err, "the %s's devices cannot be counted", waiting->request.kind == KIND_POD ? "pod" : "claim");
        verdict_object(&review->verdict, admission->settings->enforcement, "Uncountable", err.text);
    }
    return waiting->hold != NULL;
}

bool budget_check_start(struct admission *admission, struct review *review, const struct charge_request *request) {
    struct budget_check *waiting = ARENA_NEW(&review->verdict.arena, struct budget_check, 1);
    if (!waiting) {
        review_busy(admission, review, "out of memory");
        return false;
    }
    waiting->review = review;
    waiting->before = review->verdict;
    waiting->request = *request;
    waiting->queued =
        (struct queued){{&waiting->hold, 1, review->deadline_ms, .dry_run = review->dry_run}, admission, judge, answer};
    if (!propose_hold(admission, waiting))
        return false;
    queued_submit(admission->cluster, &waiting->queued);
    return true;
}
