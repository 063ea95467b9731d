#include "engine/pod_guards.h"

#include "codec/launcher.h"
#include "engine/claims.h"
#include "engine/guests.h"
#include "engine/hosts.h"
#include "engine/reviews.h"

/* Whether `object` has a reference to a VMI that `other` lacks; with `controllers`, only those that control count. */
static bool has_other_owner(const cJSON *object, const cJSON *other, bool controllers) {
    const cJSON *owner, *candidate;
    cJSON_ArrayForEach (owner, json_list(object, "metadata.ownerReferences")) {
        bool kept = !owner_is_vmi(owner) || (controllers && !json_true(owner, "controller"));
        const cJSON *others = kept ? NULL : json_list(other, "metadata.ownerReferences");
        cJSON_ArrayForEach (candidate, others)
            kept |= owner_is_vmi(candidate) && str_eq(json_text(owner, "uid"), json_text(candidate, "uid")) &&
                    str_eq(json_text(owner, "name"), json_text(candidate, "name")) &&
                    json_true(owner, "controller") == json_true(candidate, "controller");
        if (!kept)
            return true;
    }
    return false;
}

static bool forges_owner(const struct engine *engine, const struct review *review, const struct pod *pod) {
    if (review_is_by_kubevirt(engine, review) || (review->old_object && pod->finished))
        return false;
    bool trusted = review_is_trusted(engine, review);
    return has_other_owner(review->object, review->old_object, trusted) ||
           has_other_owner(review->old_object, review->object, trusted);
}

/* The owner is known to be genuine by now. */
static bool goes_through_claims(const struct asked *asked, const struct class *class) {
    const cJSON *object = asked->review->object, *owner = decode_vmi_owner(object);
    if (!json_true(owner, "controller"))
        return false;
    const struct guest *guest = guests_find(asked->tenant, json_text(owner, "name"));
    uint64_t incarnation = incarnation_of(str_or(json_text(owner, "uid"), ""));
    if (guest && decode_label(object, MIGRATION_LABEL))
        for (const struct account *account = guest->accounts; account; account = account->guest_next)
            if (account->incarnation == incarnation && claim_of(account) &&
                str_eq(claim_of(account)->claim.class, class->name))
                return true;
    return pod_gate_index(object) >= 0;
}

static void check_direct_requests(struct engine *engine, const struct asked *asked, struct review *review) {
    const struct facts *facts = asked->facts;
    for (size_t i = 0; i < engine->tariff.classes.count; i++) {
        const struct class *class = engine->tariff.classes.items[i];
        const struct amount *amount = class->forbids_direct ? amounts_find(facts->amounts, class->resource) : NULL;
        if (!amount || !class_charges(class, amount->name, facts, hosts_labels(engine, facts->node)) ||
            goes_through_claims(asked, class))
            continue;
        struct buf text = {0};
        explain_order(engine, asked, "direct_forbidden", class, amount->milli / MILLI, 0, &text);
        verdict_object(&review->verdict, engine->settings->enforcement, "DirectRequest", buf_text(&text));
        buf_free(&text);
        return;
    }
}

bool pod_guards_pass(struct engine *engine, const struct asked *asked, struct review *review, const struct pod *pod) {
    if (forges_owner(engine, review, pod))
        REFUSE(engine, asked, review, "Forbidden", "owner_forbidden", VALUE_NIL(NULL));
    else if (pod_gate_index(review->old_object) >= 0 && pod_gate_index(review->object) < 0 &&
             !review_is_trusted(engine, review))
        REFUSE(engine, asked, review, "Forbidden", "gate_forbidden", VALUE_NIL(NULL));
    else if (!review->old_object)
        check_direct_requests(engine, asked, review);
    return review->verdict.outcome == OUTCOME_ADMITTED;
}

/* Another gate may be the last to lift. The label counts only together with the owner, which is guarded. */
bool pod_was_gated_by_us(const struct review *review) {
    const cJSON *old = review->old_object;
    return json_true(decode_vmi_owner(old), "controller") &&
           (pod_gate_index(old) >= 0 || str_eq(decode_label(old, REFERENCE_LABEL), "true"));
}
