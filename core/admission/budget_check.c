#include "admission/budget_check.h"

#include "admission/private.h"
#include "budget/guarantees.h"
#include "budget/room.h"
#include "cluster/accounts.h"
#include "cluster/gangs.h"
#include "cluster/nodes.h"
#include "cluster/vmis.h"
#include "codec/pod.h"
#include "explain/figures.h"
#include "explain/fit.h"
#include "explain/policy_review.h"
#include "explain/waiting.h"
#include "model/room.h"
#include "policy/rules.h"

/* A request that waits for its hold. It lives in its verdict's arena. What does not refuse it is worded at each
 * judgement, since by the answer use has moved on. */
struct budget_check {
    struct queued queued;
    struct review *review;
    struct verdict before; /* As it was before the first judgement. */
    struct charge_request request;
    struct hold *hold;
    struct tally price, raise, user_raise;
    struct decision decision;
    bool exists, only_on_held;
    struct policy_review lua;
};

static bool is_crowded(const struct account *account) {
    size_t holds = 0;
    for (const struct hold *hold = account ? account->holds : NULL; hold; hold = hold->sibling)
        holds++;
    return holds >= MAX_HOLDS_PER_NAME;
}

/* A name's cached object may be gone, and another replica may have given its room away. Use then looks over the limit
 * here, and a newcomer of that name would seem to add nothing. It would also take over the room of an evicted pod. */
static bool may_be_stale(const struct budgets *budgets, const struct account *account, const struct hold *hold,
                         const char *user, const struct tally *price) {
    const struct stored *object = account ? account->object : NULL;
    return object && object->charged && !str_eq(object->uid, hold->subject.uid) &&
           (budget_is_over(&account->tenant->branch, user, price) ||
            (charge_is_preemptible(&account->charge) && room_is_owed(budgets, &account->tenant->branch)));
}

static bool is_shared(const struct account *account) {
    return account->vmi_hash && account->object && account->object->charged;
}

/* The same doubt for a launcher that seems to add nothing. But a VM must start and migrate over a limit that was
 * lowered, so it is not refused. */
static bool awaits_cover(struct admission *admission, const struct budget_check *check, struct tenant *tenant) {
    const struct facts *facts = &check->request.facts;
    struct vmi_group *group =
        facts->vmi && !check->queued.review.dry_run ? vmi_groups_find(tenant, facts->vmi_name) : NULL;
    bool shares = false;
    for (const struct account *account = group ? group->accounts : NULL; account; account = account->group_next)
        shares |= is_shared(account) && account->vmi_hash == uid_hash(facts->vmi);
    return shares && budget_is_over(&tenant->branch, facts->user, &check->price) &&
           !cover_is_confirmed(admission->cluster, &group->cover, group->accounts, is_shared);
}

/* And for a pod that is made firm, and seems to be so already: by an older version, or by a member of its gang. */
static bool may_have_been_lent(struct admission *admission, const struct budget_check *check,
                               const struct account *account) {
    if (!account || !((account->object && account->object->charged) || account_is_in_gang(account)) ||
        !check->hold->subject.base || check->request.kind != KIND_POD ||
        !budget_is_over(&account->tenant->branch, NULL, &check->price))
        return false;
    struct gang *gang = account->gang;
    return !account->object || account->object->rv < check->hold->subject.base ||
           (gang && gang->firm &&
            !cover_is_confirmed(admission->cluster, &gang->cover, gang->accounts, gang_shares_charge));
}

/* From the facts that were priced, which are fewer than the object's if its hold is abridged. */
static void word_decision(struct admission *admission, struct budget_check *check, struct asked asked) {
    struct facts priced;
    if (check->decision.count && facts_parse(check->hold->facts, &check->review->verdict.arena, &priced, NULL))
        asked.facts = &priced;
    explain_decision(admission->explainer, &asked, &check->decision, &check->review->verdict);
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

/* A job that is too large is told so at once. Any other wait is ordinary, and only a dry run hears of it. */
static void tell_of_wait(struct admission *admission, struct budget_check *check, const struct asked *asked) {
    struct verdict *verdict = &check->review->verdict;
    struct gated_pod pod = {0};
    if (asked->kind == KIND_POD)
        gated_pod_decode(asked->object, &verdict->arena, &pod);
    const struct gang *gang = pod.gang ? gangs_find(asked->tenant, pod.gang, pod.user) : NULL;
    bool joins = gang && gang->started;
    if (joins && gang->unfilled.count)
        return;
    struct gang_room room = room_parse(joins ? NULL : pod.roles, &verdict->arena);
    if (!room.pods)
        room_add(&room, asked->facts, pod.at_most || joins ? 1 : max64(1, pod.size), &verdict->arena);
    struct tally price = {0};
    room_price(admission->pricing, &room, &price);
    if (asked_is_preemptible(admission->explainer, asked, true))
        price_mark_preemptible(&price);
    struct decision decision = tenant_decide(admission->cluster, &asked->tenant->branch,
                                             (struct charges){.add = price, .user = asked->facts->user});
    struct objection cause =
        explain_wait_cause_of(&asked->tenant->branch, asked->facts->user, &price, decision_refusal(&decision));
    check->request.seeks_node &= !cause.tenant;
    bool adds_up = figures_add_up(cause.reason) && decode_annotation(asked->object, CHECK_ANNOTATION);
    bool tries = cause.tenant && (asked->dry_run || check->review->of_command);
    if (tries && !cause.user &&
        explain_would_reclaim(admission->explainer, &asked->tenant->branch, &decision.charges, asked->object)) {
        struct buf text = {0};
        explain_wait(admission->explainer, asked, &(struct objection){.reason = REASON_EVICTING},
                     room.pods > 1 ? pod.gang : NULL, room.pods, &text);
        verdict_object(verdict, ENFORCE_WARN, REASON_EVICTING, buf_text(&text));
        buf_free(&text);
    } else if (str_eq(cause.reason, REASON_TOO_LARGE) || (tries && !adds_up)) {
        struct buf text = {0};
        explain_wait(admission->explainer, asked, &cause, room.pods > 1 ? pod.gang : NULL, room.pods, &text);
        verdict_object(verdict, ENFORCE_WARN, str_eq(cause.reason, REASON_TOO_LARGE) ? cause.reason : REASON_WAITING,
                       buf_text(&text));
        verdict->wait_reason = cause.reason;
        verdict->wait_room = room.pods > 1 ? room_format(&room, &verdict->arena) : NULL;
        verdict->wait_text = str_or(arena_strdup(&verdict->arena, buf_text(&text)), "");
        buf_free(&text);
    }
    tally_free(&price);
}

static enum judgement judge_rules(struct admission *admission, struct budget_check *check, const struct asked *asked) {
    if (check->request.gated && tenant_waits(admission->cluster, asked->tenant) &&
        !budget_faulty(&asked->tenant->branch)) {
        tell_of_wait(admission, check, asked);
        return JUDGED_FIT;
    }
    /* If this is ever stored, whatever had its name is gone, and it is new work. */
    bool all_new = cluster_may_lag(admission->cluster) && !asked->facts->vmi &&
                   !(asked->kind == KIND_POD && check->review->old_object && !pod_is_gated(check->review->old_object));
    struct charges charges = {check->raise, .start = all_new ? check->price : check->raise, .user = asked->facts->user,
                              &check->user_raise};
    check->decision = tenant_decide(admission->cluster, &asked->tenant->branch, charges);
    const struct objection *refusal = decision_refusal(&check->decision);
    if (refusal)
        return refusal->passing ? JUDGED_NO_SOON : JUDGED_NO;
    word_decision(admission, check, *asked);
    struct buf text = {0};
    check->only_on_held = check->request.seeks_node && fit_only_on_held(admission->explainer, asked, &text);
    if (check->only_on_held)
        verdict_object(&check->review->verdict, admission->settings->enforcement, "HeldByClaims", buf_text(&text));
    buf_free(&text);
    return check->review->verdict.outcome == OUTCOME_ADMITTED ? JUDGED_FIT : JUDGED_NO;
}

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct admission *admission = caller;
    struct budget_check *check = CONTAINER_OF(queued, struct budget_check, queued);
    struct review *review = check->review;
    struct asked asked = asked_in(admission, check->request.kind, review, &check->request.facts);
    if (!asked.tenant || !asked.tenant->namespace)
        return queued_wait(cause, NAMESPACE_NOT_SEEN);
    /* Some API server has the kind, or there would be no review. So its empty cache proves nothing. */
    if (cluster_lacks_kind(admission->cluster, check->request.kind))
        return queued_give_up(cause, "the API server that bursar reads does not serve this kind yet");
    verdict_rewind(&review->verdict, &check->before);
    check->price.count = check->raise.count = check->user_raise.count = 0;
    const char *user = asked.facts->user;
    check->decision.count = 0;
    if (!rules_prepare(admission->policies, asked.tenant) ||
        !accounts_price(admission->cluster, check->hold->facts, &check->price) ||
        !accounts_raise(admission->cluster, asked.tenant, check->hold, NULL, &check->raise) ||
        !raise_unknown_memory(admission, asked.facts, &check->raise) ||
        (user && !(accounts_raise(admission->cluster, asked.tenant, check->hold, user, &check->user_raise) &&
                   raise_unknown_memory(admission, asked.facts, &check->user_raise))))
        return queued_wait(cause, "out of memory");
    const struct account *account = accounts_find(asked.tenant, check->request.kind, asked.name);
    bool crowded = !queued->review.dry_run && is_crowded(account);
    check->exists = crowded && account->object && !review->old_object;
    if (crowded) /* So many holds of one name are retries of what a later check refuses, and stay until they expire. */
        return check->exists ? JUDGED_NO : queued_give_up(cause, "earlier requests for this name are not settled yet");
    enum judgement judgement = judge_rules(admission, check, &asked);
    if (judgement != JUDGED_FIT)
        return judgement;
    if (cluster_may_lag(admission->cluster) && !check->request.gated &&
        may_be_stale(cluster_budgets(admission->cluster), account, check->hold, user, &check->price)) {
        check->exists = !review->old_object; /* As the API server would say, if the cache is right. */
        return check->exists ? JUDGED_NO_SOON : queued_wait(cause, "an earlier object of this name is still cached");
    }
    if (cluster_may_lag(admission->cluster) && awaits_cover(admission, check, asked.tenant))
        return queued_wait(cause, "use is over a limit, and what this launcher shares its charge with is being read");
    if (cluster_may_lag(admission->cluster) && may_have_been_lent(admission, check, account))
        return queued_wait(cause, "use is over a limit, and whether the pod is firm already is not known yet");
    if (!policy_review_ask(admission->explainer, &asked, &check->price, &check->lua))
        return queued_wait(cause, "out of memory");
    return policy_review_refuses(admission->explainer, &check->lua) ? JUDGED_NO : JUDGED_FIT;
}

static void add_advice(struct admission *admission, struct budget_check *check, const struct asked *asked) {
    struct verdict *verdict = &check->review->verdict;
    policy_review_state(admission->explainer, &check->lua, verdict);
    struct buf text = {0};
    if (verdict->outcome == OUTCOME_ADMITTED && !check->only_on_held && check->request.seeks_node)
        fit_explain(admission->explainer, asked, &text);
    if (text.length)
        verdict_object(verdict, ENFORCE_WARN, "NoNodeFits", buf_text(&text));
    buf_free(&text);
    if (check->request.note)
        verdict_remark(verdict, check->request.note);
    explain_dry_run(admission->explainer, asked, &check->price, verdict);
}

/* A hold that was stored stands, whatever a later judgement made of the review. */
static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    struct admission *admission = caller;
    struct budget_check *check = CONTAINER_OF(queued, struct budget_check, queued);
    struct review *review = check->review;
    struct asked asked = asked_in(admission, check->request.kind, review, &check->request.facts);
    if (answer == ANSWER_BUSY || (answer == ANSWER_YES ? review->verdict.outcome != OUTCOME_ADMITTED : check->exists))
        verdict_rewind(&review->verdict, &check->before);
    if (answer == ANSWER_BUSY) {
        review_busy(admission, review, cause);
    } else if (answer == ANSWER_NO && check->exists) {
        struct error text;
        error_set(&text, "%s \"%s\" already exists", kind_info[asked.kind].resource, review->name);
        verdict_deny(&review->verdict, OUTCOME_EXISTS, "AlreadyExists", text.text);
    } else if (asked.tenant) {
        if (answer == ANSWER_NO && decision_refusal(&check->decision))
            word_decision(admission, check, asked);
        add_advice(admission, check, &asked);
    }
    policy_review_note_charge(admission->explainer, asked.facts, &check->price, &review->verdict);
    tally_free(&check->price);
    tally_free(&check->raise);
    tally_free(&check->user_raise);
    free(check->hold);
    buf_free(&check->lua.text);
    review->done(review, cluster_now(admission->cluster));
}

/* False if the verdict is final without one. */
static bool propose_hold(struct admission *admission, struct budget_check *check) {
    struct review *review = check->review;
    struct hold_subject subject = {kind_info[check->request.kind].resource, review->namespace, review->name,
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
    if (check->request.flaw)
        error_set(&err, "%s", check->request.flaw);
    else
        check->hold = hold_new(id.text, &subject, &check->request.facts, &no_memory, &err);
    if (no_memory) {
        review_busy(admission, review, err.text);
    } else if (!check->hold) {
        error_wrap(&err, "the %s's devices cannot be counted", check->request.kind == KIND_POD ? "pod" : "claim");
        verdict_object(&review->verdict, admission->settings->enforcement, "Uncountable", err.text);
    }
    return check->hold != NULL;
}

bool budget_check_start(struct admission *admission, struct review *review, const struct charge_request *request) {
    struct budget_check *check = ARENA_NEW(&review->verdict.arena, struct budget_check, 1);
    if (!check) {
        review_busy(admission, review, "out of memory");
        return false;
    }
    check->review = review;
    check->before = review->verdict;
    check->request = *request;
    check->queued = (struct queued){
        {&check->hold, 1, review->deadline_ms, .dry_run = review->dry_run || request->gated}, admission, judge, answer};
    if (!propose_hold(admission, check))
        return false;
    queued_submit(admission->cluster, &check->queued);
    return true;
}
