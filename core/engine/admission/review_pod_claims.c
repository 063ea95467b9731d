/* The check of a pod that will use ResourceClaims, or have them made from templates. It takes no hold. */
#include "base/text.h"
#include "codec/pod.h"
#include "engine/admission/advice.h"
#include "engine/admission/deletions.h"
#include "engine/admission/hours_check.h"
#include "engine/admission/reviews.h"
#include "engine/admission/trial.h"
#include "engine/admission/visible_devices.h"
#include "engine/cache/accounts.h"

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
        if (!template || tried++ >= POD_MAX_TEMPLATES)
            continue;
        const struct account *shared = advice_shared_claim(trial.tenant, review->object, entry);
        if (shared)
            check_hours(engine, asked, account_name(shared), review);
        else
            fits = try_template(&trial, *asked, name, template, review);
    }
    trial_end(&trial);
}

void review_pod_claims(struct engine *engine, struct review *review) {
    visible_devices_check(engine, review);
    if (review->old_object || review_is_exempt(engine, review) || review->verdict.outcome != OUTCOME_ADMITTED)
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
        deletions_check_new_pod(engine, review);
    if (entries && review->verdict.outcome == OUTCOME_ADMITTED)
        check_entries(engine, &asked, entries, review);
}
