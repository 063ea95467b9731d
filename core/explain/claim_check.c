#include "explain/claim_check.h"

#include "cluster/classes.h"
#include "cluster/queued.h"
#include "explain/private.h"
#include "policy/rules.h"

enum waiting claim_check_class(struct explainer *explainer, const struct asked *asked, const char *name, bool for_claim,
                               const struct class **found, struct buf *text) {
    const struct class *class = classes_find(explainer->pricing->classes, name);
    *found = NULL;
    if (!class) {
        EXPLAIN(explainer, asked, "class_missing", text, VALUE_TEXT("class", name));
        return WAITING_CLASS_NOT_FOUND;
    }
    if (for_claim && class_record_of(class)->deleting) {
        EXPLAIN(explainer, asked, "class_deleted", text, VALUE_TEXT("class", name));
        return WAITING_CLASS_DELETED;
    }
    if (!class->resource) {
        EXPLAIN(explainer, asked, "class_is_dra", text, VALUE_TEXT("class", name));
        return WAITING_CLASS_UNUSABLE;
    }
    if (for_claim && class->conflict) {
        EXPLAIN(explainer, asked, "class_in_conflict", text, VALUE_TEXT("class", name),
                VALUE_TEXT("earlier", class->conflict->name));
        return WAITING_CLASS_UNUSABLE;
    }
    *found = class;
    return WAITING_NOT;
}

enum waiting claim_check_count(struct explainer *explainer, const struct asked *asked, const struct class *class,
                               int64_t count, struct buf *text) {
    int64_t most = 0;
    if (!class_max_count(class, &most) || count <= most)
        return WAITING_NOT;
    explain_units(explainer, asked, "over_max_count", class, count, most, text);
    return WAITING_CLASS_UNUSABLE;
}

enum waiting claim_check_entitlement(struct explainer *explainer, const struct asked *asked, const struct class *class,
                                     int64_t count, struct buf *text) {
    const struct record *namespace = asked->tenant ? asked->tenant->namespace : NULL;
    if (!class->vgpu || (namespace && str_eq(labels_get(namespace->labels, ENTITLEMENT_LABEL), "true")))
        return WAITING_NOT;
    explain_units(explainer, asked, "not_entitled", class, count, 0, text);
    return WAITING_NOT_ENTITLED;
}

static enum waiting check_offer(struct explainer *explainer, const struct asked *asked,
                                const struct claim *const *pending, size_t index, struct buf *text) {
    const struct class *class = NULL;
    int64_t count = 0;
    for (size_t i = 0; i <= index; i++)
        count += str_eq(pending[i]->class, pending[index]->class) ? pending[i]->count : 0;
    enum waiting waiting = claim_check_class(explainer, asked, pending[index]->class, true, &class, text);
    waiting = waiting ? waiting : claim_check_count(explainer, asked, class, count, text);
    return waiting ? waiting : claim_check_entitlement(explainer, asked, class, count, text);
}

static enum waiting check_budgets(struct explainer *explainer, struct asked asked, const struct claim *const *pending,
                                  size_t count, struct claim_check *check) {
    /* A Pending claim takes no hold, so the binder can see it before its namespace, which says whose budgets it is
     * under. */
    if (!asked.tenant->namespace) {
        EXPLAIN(explainer, &asked, "budgets_unavailable", &check->text, VALUE_TEXT("tenant", asked.tenant->name),
                VALUE_TEXT("cause", NAMESPACE_NOT_SEEN));
        return WAITING_BUDGETS_UNAVAILABLE;
    }
    check->no_memory = !rules_prepare(explainer->policies, asked.tenant);
    asked.facts = &check->facts;
    const struct objection *refusal = NULL;
    for (size_t i = 0; i < count && !refusal; i++) {
        const struct class *class = classes_find(explainer->pricing->classes, pending[i]->class);
        check->amount = (struct amount){class->resource, pending[i]->count * MILLI};
        check->facts = (struct facts){.amounts = {&check->amount, 1}, .affinity.selector = class->node_selector};
        check->no_memory |= !price_class(explainer->pricing, class, check->amount.milli, &check->price);
        struct tally of_person = {0};
        for (size_t j = 0; pending[i]->user && j <= i; j++)
            check->no_memory |=
                str_eq(pending[j]->user, pending[i]->user) &&
                !price_class(explainer->pricing, classes_find(explainer->pricing->classes, pending[j]->class),
                             pending[j]->count * MILLI, &of_person);
        check->decision = tenant_decide(explainer->cluster, &asked.tenant->branch,
                                        (struct charges){.add = check->price, .user = pending[i]->user, &of_person});
        check->decision.charges.user_add = NULL;
        tally_free(&of_person);
        refusal = decision_refusal(&check->decision);
    }
    if (!refusal)
        return check->no_memory ? WAITING_BUDGETS_UNAVAILABLE : WAITING_NOT;
    explain_objection(explainer, &asked, &check->decision, refusal, &check->text);
    return refusal->bound ? WAITING_BUDGET : WAITING_BUDGETS_UNAVAILABLE;
}

enum waiting claims_check(struct explainer *explainer, const struct asked *asked, const struct claim *const *pending,
                          size_t count, struct claim_check *check) {
    for (size_t i = 0; i < count; i++) {
        enum waiting waiting = check_offer(explainer, asked, pending, i, &check->text);
        if (waiting)
            return waiting;
    }
    return count ? check_budgets(explainer, *asked, pending, count, check) : WAITING_NOT;
}

void claim_check_free(struct claim_check *check) {
    buf_free(&check->text);
    tally_free(&check->price);
    *check = (struct claim_check){0};
}
