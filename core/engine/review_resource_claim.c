/* The check of a ResourceClaim, and of the pod that will use or make some. */
#include "base/text.h"
#include "codec/owners.h"
#include "codec/pod.h"
#include "codec/resource_claim.h"
#include "engine/accounts.h"
#include "engine/budget_check.h"
#include "engine/device_classes.h"
#include "engine/hours.h"
#include "engine/trial.h"

static const char *uid_of(const cJSON *owner, struct arena *arena) {
    (void)arena;
    return str_or(json_text(owner, "uid"), "");
}

/* Kubernetes lets a pod use a claim that it owns, so a new owner would keep the devices after the paying pod ends. */
static void guard_schedulers_claim(struct engine *engine, const struct asked *asked, struct review *review) {
    if (strings_have(engine->settings->scheduler_users, json_text(review->user_info, "username")))
        return;
    bool gains_owner = owners_gained(review->object, review->old_object, uid_of, &review->verdict.arena);
    if (review->verdict.arena.failed)
        review_busy(engine, review, "out of memory");
    else if (!review->old_object)
        OBJECT(engine, asked, review, engine->settings->enforcement, "ReservedRequestNames", "reserved_request_names",
               VALUE_NIL(NULL));
    else if (gains_owner)
        OBJECT(engine, asked, review, engine->settings->enforcement, "SchedulersClaim", "schedulers_claim",
               VALUE_TEXT("claim", asked->name));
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
    if (review->old_object) /* Its spec cannot change, so only its creation raises a price. */
        return false;
    if (claim.unknown)
        OBJECT(engine, &asked, review, ENFORCE_WARN, "UnknownRequest", "unknown_request",
               VALUE_TEXT("request", claim.unknown));
    if (!claim.facts.request_count)
        return false;
    struct buf note = {0};
    if (claim.unbounded)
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

static const struct stored *find_named(const struct asked *asked, enum kind kind, const char *name) {
    const struct account *account = name ? accounts_find(asked->tenant, kind, name) : NULL;
    return account ? account->object : NULL;
}

/* The pod check runs beside this one, and may or may not have charged the pod's hold by now. */
static bool add_own_price(struct trial *trial, const struct asked *asked, struct arena *arena) {
    const struct account *account = accounts_find(asked->tenant, KIND_POD, asked->name);
    struct pod pod;
    struct tally price = {0};
    bool ok = pod_decode(asked->review->object, arena, &pod) &&
              (pod.gated || accounts_price_facts(trial->engine, &pod.facts, &price)) &&
              (!account || (tally_raise(&price, &account->charge) && tally_merge(&price, &account->charge, -1))) &&
              trial_add(trial, &price);
    tally_free(&price);
    return ok;
}

/* A claim that is not allocated uses no hours, so the pod that will have it allocated is new work. */
static void check_hours(struct engine *engine, const struct asked *asked, const char *name, struct review *review) {
    const struct account *claim = name ? accounts_find(asked->tenant, KIND_RESOURCE_CLAIM, name) : NULL;
    if (!claim || (claim->object && claim->object->placed_at) || review->verdict.reason)
        return;
    struct buf text = {0};
    struct hours_objection hours = hours_object(engine, asked, &claim->charge, &text);
    if (hours.enforcement != ENFORCE_UNSET)
        verdict_object(&review->verdict, hours.enforcement, hours.reason, buf_text(&text));
    buf_free(&text);
}

/* Returns whether the claim would be admitted without a word, and then adds it to the trial. */
static bool try_template(struct trial *trial, struct asked asked, const char *name, const struct stored *template,
                         struct review *review) {
    struct engine *engine = trial->engine;
    struct arena arena = {0};
    struct facts facts;
    struct tally price = {0};
    bool ok = facts_parse(template->facts, &arena, &facts, NULL) && accounts_price_facts(engine, &facts, &price);
    struct excess excess = ok ? tree_excess(&trial->tenant->branch, &price) : (struct excess){0};
    struct buf spent = {0};
    struct hours_objection hours = hours_object(engine, &asked, &price, &spent);
    enum enforcement enforcement = hours.enforcement == ENFORCE_DENY ? ENFORCE_DENY
                                   : template->schedulers            ? engine->settings->enforcement
                                   : excess.branch                   ? excess.branch->enforcement
                                                                     : ENFORCE_UNSET;
    if (enforcement >= ENFORCE_WARN) {
        struct buf cause = {0};
        struct asked of_claim = asked;
        of_claim.kind = KIND_RESOURCE_CLAIM;
        of_claim.facts = &facts;
        if (hours.enforcement == ENFORCE_DENY)
            buf_puts(&cause, buf_text(&spent));
        else if (template->schedulers)
            EXPLAIN(engine, &of_claim, "reserved_request_names", &cause, VALUE_NIL(NULL));
        else
            explain_excess(engine, &of_claim, &excess, &price, &cause);
        buf_truncate(&cause, text_first_sentence(buf_text(&cause)));
        OBJECT(engine, &asked, review, ENFORCE_WARN, "TemplateOverBudget", "template_over_budget",
               VALUE_TEXT("template", name), VALUE_TEXT("enforcement", enforcement_name(enforcement)),
               VALUE_TEXT("cause", buf_text(&cause)));
        buf_free(&cause);
    }
    ok = ok && enforcement < ENFORCE_WARN && trial_add(trial, &price);
    tally_free(&price);
    buf_free(&spent);
    arena_free(&arena);
    return ok;
}

static void check_entries(struct engine *engine, const struct asked *asked, const cJSON *entries,
                          struct review *review) {
    struct trial trial;
    if (!trial_begin(&trial, engine, asked->namespace))
        return;
    bool fits = add_own_price(&trial, asked, &review->verdict.arena);
    size_t tried = 0;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        const char *name = json_text(entry, "resourceClaimTemplateName");
        const struct stored *template = fits ? find_named(asked, KIND_CLAIM_TEMPLATE, name) : NULL;
        check_hours(engine, asked, json_text(entry, "resourceClaimName"), review);
        if (template && tried++ < POD_MAX_TEMPLATES)
            fits = try_template(&trial, *asked, name, template, review);
    }
    trial_end(&trial);
}

void review_pod_claims(struct engine *engine, struct review *review) {
    if (review->old_object || review_is_exempt(engine, review))
        return;
    struct asked asked = asked_in(engine, KIND_POD, review, NULL);
    const cJSON *entries = json_list(review->object, "spec.resourceClaims"), *entry;
    cJSON_ArrayForEach (entry, entries) {
        const char *name = json_text(entry, "resourceClaimName");
        const struct stored *claim = find_named(&asked, KIND_RESOURCE_CLAIM, name);
        if (!claim || !claim->schedulers)
            continue;
        OBJECT(engine, &asked, review, engine->settings->enforcement, "SchedulersClaim", "schedulers_claim",
               VALUE_TEXT("claim", name));
        return;
    }
    if (entries)
        check_entries(engine, &asked, entries, review);
}
