#include "codec/pod.h"
#include "engine/accounts.h"
#include "engine/fit.h"
#include "engine/reviews.h"
#include "engine/rules.h"
#include "engine/views.h"
#include "model/key.h"

/* Argo Workflows, and so Kubeflow Pipelines, retries a 403 that has these words and fails on any other. */
#define QUOTA_PREFIX "exceeded quota: "

enum { MAX_HOLDS_PER_NAME = 4 };

/* A pod that waits for its hold. It lives in its verdict's arena. */
struct pod_review {
    struct ledger_review queued;
    struct review *review;
    struct pod pod;
    struct hold *hold;

    /* From the last judgement. */
    struct tally price, raise;
    struct excess excess;
    struct buf excess_text, fault_text; /* Worded at once if they do not refuse: by the answer, use has moved on. */
    enum enforcement excess_enforcement;
    bool exists;

    /* From admission.lua, which is asked once. */
    bool asked_policy, policy_failed;
    enum opinion opinion;
    struct buf opinion_text;
};

void review_busy(const struct engine *engine, struct review *review, const char *cause) {
    struct error text;
    if (engine->settings->fail_open || engine->settings->enforcement != ENFORCE_DENY) {
        error_set(&text, "bursar admitted this without checking its GPU budget: %s", cause);
        verdict_object(&review->verdict, ENFORCE_WARN, "Busy", text.text);
    } else {
        error_set(&text, "bursar cannot check GPU budgets just now: %s; try again", cause);
        verdict_deny(&review->verdict, OUTCOME_BUSY, "Busy", text.text);
    }
}

static struct asked asked_by(const struct engine *engine, const struct pod_review *waiting) {
    return (struct asked){waiting->review, KIND_POD, tenants_find(engine, waiting->review->namespace),
                          &waiting->pod.facts};
}

/* The resource names are there whether or not anything counts them. */
static struct value view_charge(const struct engine *engine, const struct pod_review *waiting, struct arena *arena) {
    struct amounts amounts = waiting->pod.facts.amounts;
    struct value charge = view_tally(engine, &waiting->price, (struct amounts){0}, arena);
    for (size_t i = 0; i < amounts.count; i++)
        view_append(&charge, VALUE_AMOUNT(amounts.items[i].name, amounts.items[i].milli), arena);
    return view_named("charge", charge);
}

static struct value view_groups(const cJSON *user_info, struct arena *arena) {
    struct value groups = VALUE_ITEMS("groups", NULL, 0);
    const cJSON *group;
    cJSON_ArrayForEach (group, json_list(user_info, "groups"))
        view_append(&groups, VALUE_TEXT(NULL, str_or(cJSON_GetStringValue(group), "")), arena);
    return groups;
}

/* False when out of memory. */
static bool ask_policy(struct engine *engine, struct pod_review *waiting, const struct asked *asked,
                       struct instant now) {
    const struct review *review = waiting->review;
    struct arena arena = {0};
    arena_reserve(&arena, 4096);
    struct value request = VALUE_TABLE(
        NULL, VALUE_TEXT("kind", "Pod"), VALUE_TEXT("namespace", review->namespace), VALUE_TEXT("name", review->name),
        VALUE_TEXT("operation", review->old_object ? "UPDATE" : "CREATE"), VALUE_FLAG("dry_run", review->dry_run),
        VALUE_TEXT("user", str_or(json_text(review->user_info, "username"), "")),
        view_groups(review->user_info, &arena), view_tenant(asked->tenant, VIEW_LINEAGE, &arena),
        view_charge(engine, waiting, &arena),
        view_named("usage", view_tally(engine, &asked->tenant->branch.used, asked->facts->amounts, &arena)),
        view_time(engine, now, &arena), VALUE_JSON("object", review->object));
    struct error err;
    waiting->asked_policy = !arena.failed;
    if (!arena.failed && !policy_review(engine->policy, &request, &waiting->opinion, &waiting->opinion_text, &err)) {
        engine->policy_errors++;
        waiting->policy_failed = true;
        waiting->opinion = OPINION_REFUSE;
        explain(engine, asked, "policy_failed", VALUE_TABLE(NULL, VALUE_TEXT("cause", err.text)),
                &waiting->opinion_text);
    }
    arena_free(&arena);
    return waiting->asked_policy;
}

static bool is_crowded(const struct account *account) {
    size_t holds = 0;
    for (const struct hold *hold = account ? account->holds : NULL; hold; hold = hold->sibling)
        holds++;
    return holds >= MAX_HOLDS_PER_NAME;
}

/* From the facts that were priced, which are fewer than the pod's if its hold is abridged. */
static void word_excess(struct engine *engine, struct pod_review *waiting, struct asked asked) {
    struct facts priced;
    if (facts_parse(waiting->hold->facts, &waiting->review->verdict.arena, &priced, NULL))
        asked.facts = &priced;
    explain_excess(engine, &asked, &waiting->excess, &waiting->raise, &waiting->excess_text);
}

static enum judgement wait_for(const char **cause, const char *text) {
    *cause = text;
    return JUDGED_WAIT;
}

static enum judgement judge_budgets(struct engine *engine, struct pod_review *waiting, const struct asked *asked) {
    struct fault fault = tenant_fault(asked->tenant);
    if (fault.tenant) {
        explain(engine, asked, "budgets_unavailable",
                VALUE_TABLE(NULL, VALUE_TEXT("tenant", fault.tenant->name), VALUE_TEXT("cause", fault.text)),
                &waiting->fault_text);
        if (engine->settings->enforcement == ENFORCE_DENY)
            return JUDGED_NO;
    }
    waiting->excess = tree_excess(&asked->tenant->branch, &waiting->raise);
    if (!waiting->excess.branch)
        return JUDGED_FIT;
    waiting->excess_enforcement = waiting->excess.branch->enforcement;
    if (waiting->excess_enforcement == ENFORCE_DENY)
        return waiting->excess.lasting ? JUDGED_NO : JUDGED_NO_SOON;
    word_excess(engine, waiting, *asked);
    return JUDGED_FIT;
}

enum judgement review_pod_judge(void *context, struct ledger_review *queued, struct instant now, const char **cause) {
    struct engine *engine = context;
    struct pod_review *waiting = CONTAINER_OF(queued, struct pod_review, queued);
    struct asked asked = asked_by(engine, waiting);
    if (!asked.tenant || !asked.tenant->namespace)
        return wait_for(cause, "its namespace has not been seen yet");
    const struct account *account = accounts_find(asked.tenant, KIND_POD, waiting->review->name);
    buf_clear(&waiting->fault_text);
    buf_clear(&waiting->excess_text);
    waiting->excess_enforcement = ENFORCE_UNSET;
    waiting->price.count = waiting->raise.count = 0;
    if (!rules_prepare(engine, asked.tenant, now) || !accounts_price(engine, waiting->hold->facts, &waiting->price) ||
        !account_raise(account, &waiting->price, &waiting->raise))
        return wait_for(cause, "out of memory");
    bool crowded = !queued->dry_run && is_crowded(account);
    waiting->exists = crowded && account->object && !waiting->review->old_object;
    if (crowded)
        return waiting->exists ? JUDGED_NO : wait_for(cause, "earlier requests for this name are not settled yet");
    enum judgement judgement = judge_budgets(engine, waiting, &asked);
    if (judgement != JUDGED_FIT)
        return judgement;
    if (!waiting->asked_policy && !ask_policy(engine, waiting, &asked, now))
        return wait_for(cause, "out of memory");
    return waiting->opinion == OPINION_REFUSE && engine->settings->enforcement == ENFORCE_DENY ? JUDGED_NO : JUDGED_FIT;
}

static void state_objections(struct engine *engine, struct pod_review *waiting, const struct asked *asked) {
    struct verdict *verdict = &waiting->review->verdict;
    enum enforcement cap = engine->settings->enforcement;
    if (waiting->fault_text.length)
        verdict_object(verdict, cap, "BudgetsUnavailable", buf_text(&waiting->fault_text));
    if (waiting->excess_enforcement == ENFORCE_DENY) {
        buf_puts(&waiting->excess_text, QUOTA_PREFIX);
        word_excess(engine, waiting, *asked);
    }
    if (waiting->excess_enforcement != ENFORCE_UNSET)
        verdict_object(verdict, waiting->excess_enforcement, "OverBudget", buf_text(&waiting->excess_text));
    if (waiting->opinion != OPINION_NONE && verdict->outcome == OUTCOME_ADMITTED)
        verdict_object(verdict, waiting->opinion == OPINION_WARN ? ENFORCE_WARN : cap,
                       waiting->policy_failed ? "PolicyError" : "Policy", buf_text(&waiting->opinion_text));
}

static void advise(struct engine *engine, struct pod_review *waiting, const struct asked *asked, struct instant now) {
    struct verdict *verdict = &waiting->review->verdict;
    struct buf text = {0};
    if (verdict->outcome == OUTCOME_ADMITTED)
        fit_explain(engine, asked, &text, now);
    if (text.length)
        verdict_object(verdict, ENFORCE_WARN, "NoNodeFits", buf_text(&text));
    TREE_EACH_UP (at, &asked->tenant->branch) {
        if (!waiting->review->dry_run || at->bound_count == 0)
            continue;
        buf_clear(&text);
        explain_left(engine, asked, at, &text);
        verdict_inform(verdict, buf_text(&text));
    }
    buf_free(&text);
}

static void note_charge(const struct engine *engine, struct pod_review *waiting) {
    struct arena *arena = &waiting->review->verdict.arena;
    struct value charge = view_charge(engine, waiting, arena);
    struct buf text = {0};
    for (size_t i = 0; i < charge.table.count; i++)
        buf_printf(&text, "%s%s=%s", i ? " " : "", charge.table.items[i].key,
                   quantity_format(charge.table.items[i].number).text);
    waiting->review->verdict.charge = arena_strdup(arena, buf_text(&text));
    buf_free(&text);
}

void review_pod_answer(void *context, struct ledger_review *queued, enum answer answer, const char *cause,
                       struct instant now) {
    struct engine *engine = context;
    struct pod_review *waiting = CONTAINER_OF(queued, struct pod_review, queued);
    struct review *review = waiting->review;
    struct asked asked = asked_by(engine, waiting);
    if (answer == ANSWER_BUSY) {
        review_busy(engine, review, cause);
    } else if (answer == ANSWER_NO && waiting->exists) {
        struct error text;
        error_set(&text, "pods \"%s\" already exists", review->name);
        verdict_deny(&review->verdict, OUTCOME_EXISTS, "AlreadyExists", text.text);
    } else if (asked.tenant) {
        /* A hold that was stored stands, whatever a later judgement made of the review. */
        if (answer == ANSWER_YES && waiting->excess_enforcement == ENFORCE_DENY)
            waiting->excess_enforcement = ENFORCE_UNSET;
        state_objections(engine, waiting, &asked);
        advise(engine, waiting, &asked, now);
    }
    if (answer == ANSWER_NO &&
        review->verdict.outcome == OUTCOME_ADMITTED) /* Its words were lost for want of memory. */
        verdict_deny(&review->verdict, OUTCOME_REFUSED, "BudgetsUnavailable", "out of memory");
    note_charge(engine, waiting);
    free(waiting->hold);
    tally_free(&waiting->price);
    tally_free(&waiting->raise);
    buf_free(&waiting->excess_text);
    buf_free(&waiting->fault_text);
    buf_free(&waiting->opinion_text);
    review->done(review, now);
}

static bool has_guarded_amount(const struct engine *engine, struct amounts amounts) {
    for (size_t i = 0; i < amounts.count; i++)
        if (resource_is_guarded(amounts.items[i].name, engine->settings->resource_prefixes))
            return true;
    return false;
}

/* L2: only a create without gates, and the update that lifts the last gate, can raise a pod's price. A hold is taken
 * even where no budget applies, since this replica may not have seen a new one yet. */
static bool needs_hold(const struct engine *engine, const struct review *review, const struct pod *pod,
                       struct instant now) {
    if (!has_guarded_amount(engine, pod->facts.amounts) && !pod->flaw)
        return false;
    return review->old_object ? pod_is_gated(review->old_object) && pod_is_charged(pod, now.unix_ms) : !pod->gated;
}

/* False if the verdict is final without one. */
static bool propose_hold(struct engine *engine, struct pod_review *waiting) {
    struct review *review = waiting->review;
    struct hold_subject subject = {kind_info[KIND_POD].resource, review->namespace, review->name,
                                   engine->ledger ? decode_meta(review->object).uid : "none",
                                   decode_meta(review->old_object).rv};
    if (!*subject.namespace || !*subject.name || !*subject.uid ||
        (engine->ledger && review->old_object && !subject.base)) {
        verdict_deny(&review->verdict, OUTCOME_MALFORMED, "Malformed",
                     "the pod needs a namespace, a name and a uid, and its old version a resourceVersion");
        return false;
    }
    struct error err;
    bool no_memory = false;
    struct hold_id id = engine->ledger ? ledger_next_id(engine->ledger) : (struct hold_id){"none"};
    if (waiting->pod.flaw)
        error_set(&err, "%s", waiting->pod.flaw);
    else
        waiting->hold = hold_new(id.text, &subject, &waiting->pod.facts, &no_memory, &err);
    if (no_memory) {
        review_busy(engine, review, err.text);
    } else if (!waiting->hold) {
        error_wrap(&err, "the pod's devices cannot be counted");
        verdict_object(&review->verdict, engine->settings->enforcement, "Uncountable", err.text);
    }
    return waiting->hold != NULL;
}

static void answer_without_ledger(struct engine *engine, struct pod_review *waiting, struct instant now) {
    const char *cause = NULL;
    enum judgement judgement = review_pod_judge(engine, &waiting->queued, now, &cause);
    enum answer answer = judgement == JUDGED_FIT ? ANSWER_YES : judgement == JUDGED_WAIT ? ANSWER_BUSY : ANSWER_NO;
    review_pod_answer(engine, &waiting->queued, answer, cause, now);
}

void review_pod(struct engine *engine, struct review *review, struct instant now) {
    struct arena *arena = &review->verdict.arena;
    arena_reserve(arena, 2048);
    struct pod_review *waiting = ARENA_NEW(arena, struct pod_review, 1);
    bool exempt = str_eq(review->namespace, "kube-system") || str_eq(review->namespace, engine->settings->namespace);
    if (!exempt && (!waiting || !pod_decode(review->object, arena, &waiting->pod))) {
        review_busy(engine, review, "out of memory");
    } else if (!exempt && needs_hold(engine, review, &waiting->pod, now)) {
        waiting->review = review;
        waiting->queued = (struct ledger_review){
            .holds = &waiting->hold, .hold_count = 1, .deadline_ms = review->deadline_ms, .dry_run = review->dry_run};
        if (propose_hold(engine, waiting)) {
            if (engine->ledger)
                ledger_submit(engine->ledger, &waiting->queued);
            else
                answer_without_ledger(engine, waiting, now);
            return;
        }
    }
    review->done(review, now);
}
