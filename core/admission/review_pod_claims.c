/* The check of a pod that will use ResourceClaims, or have them made from templates. It takes no hold. */
#include "admission/deletions.h"
#include "admission/pod_guards.h"
#include "admission/private.h"
#include "base/text.h"
#include "cluster/accounts.h"
#include "codec/gate.h"
#include "codec/pod.h"
#include "explain/advice.h"

static const struct stored *find_named(const struct asked *asked, enum kind kind, const char *name) {
    const struct account *account = name ? accounts_find(asked->tenant, kind, name) : NULL;
    return account ? account->object : NULL;
}

/* The pod check runs beside this one, and may or may not have charged the pod's hold by now. */
static bool count_own_price(struct admission *admission, const struct asked *asked, struct arena *arena,
                            struct tally *remove) {
    const struct account *account = accounts_find(asked->tenant, KIND_POD, asked->name);
    struct pod pod;
    struct tally price = {0};
    bool ok = pod_decode(asked->object, arena, &pod) &&
              (pod.gated || accounts_price_facts(admission->cluster, &pod.facts, &price)) &&
              (!account || (tally_raise(&price, &account->charge) && tally_merge(&price, &account->charge, -1))) &&
              tally_merge(remove, &price, -1);
    tally_free(&price);
    return ok;
}

/* A claim that is not allocated uses no hours, so the pod that will have it allocated is new work. */
static void check_claim(struct admission *admission, const struct asked *asked, const char *name,
                        struct review *review) {
    const struct account *claim = name ? accounts_find(asked->tenant, KIND_RESOURCE_CLAIM, name) : NULL;
    if (!claim || !claim->charge.count || (claim->object && claim->object->placed_at) || review->verdict.reason)
        return;
    struct charges charges = {.start = claim->charge, .user = claim->portions ? claim->portions->user : NULL};
    struct decision decision = tenant_decide(admission->cluster, &asked->tenant->branch, charges);
    explain_decision(admission->explainer, asked, &decision, &review->verdict);
}

/* Returns whether the claim would be admitted without a word, and then counts it for those that follow. */
static bool try_template(struct admission *admission, struct asked asked, const char *name,
                         const struct stored *template, struct tally *remove, struct review *review) {
    struct arena arena = {0};
    struct facts facts;
    struct tally price = {0};
    bool ok =
        facts_parse(template->facts, &arena, &facts, NULL) && accounts_price_facts(admission->cluster, &facts, &price);
    struct charges charges = {price, .remove = *remove, .user = decode_user(asked.object, &arena)};
    struct decision decision = tenant_decide(admission->cluster, &asked.tenant->branch, charges);
    const struct objection *gravest = ok ? decision_gravest(&decision) : NULL;
    bool reserved = template->schedulers && !(gravest && gravest->of_hours && gravest->enforcement == ENFORCE_DENY);
    enum enforcement enforcement = reserved  ? admission->settings->enforcement
                                   : gravest ? gravest->enforcement
                                             : ENFORCE_UNSET;
    if (enforcement >= ENFORCE_WARN) {
        struct buf cause = {0};
        struct asked of_claim = asked;
        of_claim.kind = KIND_RESOURCE_CLAIM;
        of_claim.facts = &facts;
        if (reserved)
            EXPLAIN(admission->explainer, &of_claim, "reserved_request_names", &cause, VALUE_NIL(NULL));
        else
            explain_objection(admission->explainer, gravest->of_hours ? &asked : &of_claim, &decision, gravest, &cause);
        buf_truncate(&cause, text_first_sentence(buf_text(&cause)));
        OBJECT(admission, &asked, review, ENFORCE_WARN, "TemplateOverBudget", "template_over_budget",
               VALUE_TEXT("template", name), VALUE_TEXT("enforcement", enforcement_name(enforcement)),
               VALUE_TEXT("cause", buf_text(&cause)));
        buf_free(&cause);
    }
    ok = ok && enforcement < ENFORCE_WARN && tally_merge(remove, &price, -1);
    tally_free(&price);
    arena_free(&arena);
    return ok;
}

static void check_entries(struct admission *admission, const struct asked *asked, const cJSON *entries,
                          struct review *review) {
    struct tally remove = {0};
    bool fits = gate_index(review->object, BUDGET_GATE) < 0 &&
                count_own_price(admission, asked, &review->verdict.arena, &remove);
    size_t tried = 0;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries) {
        const char *name = json_text(entry, "resourceClaimTemplateName");
        const struct stored *template = fits ? find_named(asked, KIND_CLAIM_TEMPLATE, name) : NULL;
        check_claim(admission, asked, json_text(entry, "resourceClaimName"), review);
        if (!template || tried++ >= POD_MAX_TEMPLATES)
            continue;
        const struct account *shared = advice_shared_claim(asked->tenant, review->object, entry);
        if (shared)
            check_claim(admission, asked, account_name(shared), review);
        else
            fits = try_template(admission, *asked, name, template, &remove, review);
    }
    tally_free(&remove);
}

/* A container can take GPUs past the scheduler, by a variable that the vendor's runtime acts on. The kubelet puts a
 * container's own variables after the device plugin's, so that also widens a request for one GPU. */
static void check_visible_devices(struct admission *admission, const struct asked *asked, struct review *review) {
    struct visible_devices found = pod_visible_devices(review->object, review->old_object);
    if (!found.variable || pod_is_mirror(review))
        return;
    struct objection budget = pod_firmest_budget(admission, asked->tenant);
    if (budget.tenant)
        OBJECT(admission, asked, review, budget.enforcement, "VisibleDevices", "visible_devices",
               VALUE_TEXT("container", found.container), VALUE_TEXT("variable", found.variable),
               VALUE_TEXT("resource", found.resource), VALUE_TEXT("tenant", budget.tenant->name));
}

bool review_pod_claims(struct admission *admission, struct review *review) {
    if (review_is_exempt(admission, review))
        return false;
    struct asked asked = asked_in(admission, KIND_POD, review, NULL);
    check_visible_devices(admission, &asked, review);
    const cJSON *entries = json_list(review->object, "spec.resourceClaims"), *entry;
    if (!entries || review->old_object || review->verdict.outcome != OUTCOME_ADMITTED ||
        gate_turns_away(admission, review) || (!review->verdict.reason && !max_runtime_check(admission, review)))
        return false;
    cJSON_ArrayForEach (entry, entries) {
        const char *name = json_text(entry, "resourceClaimName");
        const struct stored *claim = find_named(&asked, KIND_RESOURCE_CLAIM, name);
        if (claim && claim->waits_with_pod)
            OBJECT(admission, &asked, review, admission->settings->enforcement, "Forbidden", "claim_waits_with_pod",
                   VALUE_TEXT("claim", name));
        if (!claim || !claim->schedulers)
            continue;
        OBJECT(admission, &asked, review, admission->settings->enforcement, "SchedulersClaim", "schedulers_claim",
               VALUE_TEXT("claim", name));
        return false;
    }
    deletions_check_new_pod(admission, review);
    if (review->verdict.outcome == OUTCOME_ADMITTED && explain_knows_use(admission->explainer, asked.tenant))
        check_entries(admission, &asked, entries, review);
    return false;
}
