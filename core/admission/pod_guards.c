#include "admission/pod_guards.h"

#include "admission/private.h"
#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/vmis.h"
#include "codec/gate.h"
#include "codec/launcher.h"
#include "codec/owners.h"
#include "policy/rules.h"

static const char *vmi_owner(const cJSON *owner, struct arena *arena) {
    if (!owner_is_vmi(owner))
        return NULL;
    const char *uid = str_or(json_text(owner, "uid"), "");
    return arena_printf(arena, "%d %zu %s%s", json_true(owner, "controller"), strlen(uid), uid,
                        json_text(owner, "name"));
}

static const char *vmi_controller(const cJSON *owner, struct arena *arena) {
    return json_true(owner, "controller") ? vmi_owner(owner, arena) : NULL;
}

static bool forges_owner(const struct admission *admission, struct review *review, const struct pod *pod) {
    if (review_is_by_kubevirt(admission, review) || (review->old_object && pod->finished))
        return false;
    owner_identity *identify = review_is_trusted(admission, review) ? vmi_controller : vmi_owner;
    return owners_gained(review->object, review->old_object, identify, &review->verdict.arena) ||
           owners_gained(review->old_object, review->object, identify, &review->verdict.arena);
}

/* The owner is known to be genuine by now. */
static bool goes_through_claims(const struct asked *asked, const struct class *class) {
    const cJSON *object = asked->object, *owner = decode_vmi_owner(object);
    if (!json_true(owner, "controller"))
        return false;
    const struct vmi_group *group = vmi_groups_find(asked->tenant, json_text(owner, "name"));
    uint64_t vmi_hash = uid_hash(str_or(json_text(owner, "uid"), ""));
    if (group && decode_label(object, MIGRATION_LABEL))
        for (const struct account *account = group->accounts; account; account = account->group_next)
            if (account->vmi_hash == vmi_hash && claim_of(account) &&
                str_eq(claim_of(account)->claim.class, class->name))
                return true;
    return pod_gate_index(object) >= 0;
}

static void check_direct_requests(struct admission *admission, const struct asked *asked, struct review *review) {
    const struct facts *facts = asked->facts;
    for (size_t i = 0; i < admission->pricing->classes.count; i++) {
        const struct class *class = admission->pricing->classes.items[i];
        const struct amount *amount = class->forbids_direct ? amounts_find(facts->amounts, class->resource) : NULL;
        if (!amount || !class_charges(class, amount->name, facts, nodes_labels(admission->cluster, facts->node)) ||
            goes_through_claims(asked, class))
            continue;
        struct buf text = {0};
        explain_units(admission->explainer, asked, "direct_forbidden", class, amount->milli / MILLI, 0, &text);
        verdict_object(&review->verdict, admission->settings->enforcement, "DirectRequest", buf_text(&text));
        buf_free(&text);
        return;
    }
}

bool pod_guards_pass(struct admission *admission, const struct asked *asked, struct review *review,
                     const struct pod *pod) {
    bool forges = forges_owner(admission, review, pod);
    if (review->verdict.arena.failed) {
        review_busy(admission, review, "out of memory");
        return false;
    }
    if (forges)
        REFUSE(admission, asked, review, "Forbidden", "owner_forbidden", VALUE_NIL(NULL));
    else if (pod_gate_index(review->old_object) >= 0 && pod_gate_index(review->object) < 0 &&
             !review_is_trusted(admission, review))
        REFUSE(admission, asked, review, "Forbidden", "gate_forbidden", VALUE_NIL(NULL));
    else if (gate_index(review->old_object, BUDGET_GATE) >= 0 && gate_index(review->object, BUDGET_GATE) < 0 &&
             !pod->finished && !review_is_trusted(admission, review))
        REFUSE(admission, asked, review, "Forbidden", "queue_forbidden", VALUE_TEXT("key", BUDGET_GATE));
    else if (!str_eq(decode_annotation(review->object, ROOM_ANNOTATION),
                     decode_annotation(review->old_object, ROOM_ANNOTATION)) &&
             !str_eq(json_text(review->user_info, "username"), admission->settings->operator_user))
        REFUSE(admission, asked, review, "Forbidden", "queue_forbidden", VALUE_TEXT("key", ROOM_ANNOTATION));
    else if (!review->old_object)
        check_direct_requests(admission, asked, review);
    else if (!pod_is_gated(review->old_object) && pod_changed_fraction(review->object, review->old_object))
        OBJECT(admission, asked, review, admission->settings->enforcement, "Forbidden", "fraction_changed",
               VALUE_TEXT("key", pod_changed_fraction(review->object, review->old_object)));
    return review->verdict.outcome == OUTCOME_ADMITTED;
}

struct objection pod_firmest_budget(struct admission *admission, struct tenant *tenant) {
    bool known = tenant && rules_prepare(admission->policies, tenant);
    return known ? budget_firmest(cluster_budgets(admission->cluster), &tenant->branch) : (struct objection){0};
}

bool pod_is_mirror(const struct review *review) {
    const char *user = str_or(json_text(review->user_info, "username"), ""), *prefix = "system:node:";
    return !review->old_object && str_starts(user, prefix) &&
           str_eq(user + strlen(prefix), json_text(review->object, "spec.nodeName")) &&
           decode_annotation(review->object, "kubernetes.io/config.mirror");
}

/* Another gate may be the last to lift. The label counts only together with the owner, which is guarded. */
bool pod_was_gated_by_us(const struct review *review) {
    const cJSON *old = review->old_object;
    return json_true(decode_vmi_owner(old), "controller") &&
           (pod_gate_index(old) >= 0 || str_eq(decode_label(old, REFERENCE_LABEL), "true"));
}
