#include "engine/admission/orders.h"

#include "engine/admission/reviews.h"
#include "engine/cache/classes.h"
#include "engine/policy/rules.h"

static enum waiting check_class(struct engine *engine, const struct asked *asked, const char *name, bool for_order,
                                const struct class **found, struct buf *text) {
    const struct class *class = classes_find(engine->tariff.classes, name);
    *found = NULL;
    if (!class) {
        EXPLAIN(engine, asked, "class_missing", text, VALUE_TEXT("class", name));
        return WAITING_CLASS_NOT_FOUND;
    }
    if (for_order && class_record_of(class)->deleting) {
        EXPLAIN(engine, asked, "class_deleted", text, VALUE_TEXT("class", name));
        return WAITING_CLASS_DELETED;
    }
    if (!class->resource) {
        EXPLAIN(engine, asked, "class_is_dra", text, VALUE_TEXT("class", name));
        return WAITING_CLASS_UNUSABLE;
    }
    if (for_order && class->conflict) {
        EXPLAIN(engine, asked, "class_in_conflict", text, VALUE_TEXT("class", name),
                VALUE_TEXT("earlier", class->conflict->name));
        return WAITING_CLASS_UNUSABLE;
    }
    *found = class;
    return WAITING_NOT;
}

enum waiting order_check_source(struct engine *engine, const struct asked *asked, const char *name,
                                const struct class **class, struct buf *text) {
    return check_class(engine, asked, name, false, class, text);
}

enum waiting order_check_class(struct engine *engine, const struct asked *asked, const char *name,
                               const struct class **class, struct buf *text) {
    return check_class(engine, asked, name, true, class, text);
}

enum waiting order_check_count(struct engine *engine, const struct asked *asked, const struct class *class,
                               int64_t count, struct buf *text) {
    int64_t most = 0;
    if (!class_max_count(class, &most) || count <= most)
        return WAITING_NOT;
    explain_order(engine, asked, "over_max_count", class, count, most, text);
    return WAITING_CLASS_UNUSABLE;
}

enum waiting order_check_entitlement(struct engine *engine, const struct asked *asked, const struct class *class,
                                     int64_t count, struct buf *text) {
    const struct record *namespace = asked->tenant ? asked->tenant->namespace : NULL;
    if (!class->vgpu || (namespace && str_eq(labels_get(namespace->labels, ENTITLEMENT_LABEL), "true")))
        return WAITING_NOT;
    explain_order(engine, asked, "not_entitled", class, count, 0, text);
    return WAITING_NOT_ENTITLED;
}

static enum waiting check_offer(struct engine *engine, const struct asked *asked, const struct claim *const *orders,
                                size_t index, struct buf *text) {
    const struct class *class = NULL;
    int64_t count = 0;
    for (size_t i = 0; i <= index; i++)
        count += str_eq(orders[i]->class, orders[index]->class) ? orders[i]->count : 0;
    enum waiting waiting = order_check_class(engine, asked, orders[index]->class, &class, text);
    waiting = waiting ? waiting : order_check_count(engine, asked, class, count, text);
    return waiting ? waiting : order_check_entitlement(engine, asked, class, count, text);
}

static enum waiting check_budgets(struct engine *engine, struct asked asked, const struct claim *const *orders,
                                  size_t count, struct order_verdict *verdict) {
    /* An order takes no hold, so the binder can see it before its namespace, which says whose budgets it is under. */
    if (!asked.tenant->namespace) {
        EXPLAIN(engine, &asked, "budgets_unavailable", &verdict->text, VALUE_TEXT("tenant", asked.tenant->name),
                VALUE_TEXT("cause", NAMESPACE_NOT_SEEN));
        return WAITING_BUDGETS_UNAVAILABLE;
    }
    verdict->no_memory = !rules_prepare(engine, asked.tenant, engine->now);
    verdict->faulty = explain_fault(engine, &asked, &verdict->text);
    if (verdict->faulty && engine->settings->enforcement == ENFORCE_DENY)
        return WAITING_BUDGETS_UNAVAILABLE;
    asked.facts = &verdict->facts;
    for (size_t i = 0; i < count; i++) {
        const struct class *class = classes_find(engine->tariff.classes, orders[i]->class);
        verdict->amount = (struct amount){class->resource, orders[i]->count * MILLI};
        verdict->facts = (struct facts){.amounts = {&verdict->amount, 1}, .affinity.selector = class->node_selector};
        verdict->no_memory |= !price_class(&engine->tariff, class, verdict->amount.milli, &verdict->price);
        verdict->excess = tree_excess(&asked.tenant->branch, &verdict->price);
        if (verdict->excess.branch && verdict->excess.branch->enforcement == ENFORCE_DENY)
            break;
    }
    verdict->hours = hours_object(engine, &asked, &verdict->price, &verdict->hours_text);
    if (verdict->hours.enforcement == ENFORCE_DENY) {
        buf_puts(&verdict->text, buf_text(&verdict->hours_text));
        return WAITING_BUDGET;
    }
    if (verdict->excess.branch && !verdict->faulty)
        explain_excess(engine, &asked, &verdict->excess, &verdict->price, &verdict->text);
    if (verdict->excess.branch && verdict->excess.branch->enforcement == ENFORCE_DENY)
        return WAITING_BUDGET;
    return verdict->no_memory ? WAITING_BUDGETS_UNAVAILABLE : WAITING_NOT;
}

enum waiting orders_check(struct engine *engine, const struct asked *asked, const struct claim *const *orders,
                          size_t count, struct order_verdict *verdict) {
    for (size_t i = 0; i < count; i++) {
        enum waiting waiting = check_offer(engine, asked, orders, i, &verdict->text);
        if (waiting)
            return waiting;
    }
    return count ? check_budgets(engine, *asked, orders, count, verdict) : WAITING_NOT;
}

void order_verdict_free(struct order_verdict *verdict) {
    buf_free(&verdict->text);
    buf_free(&verdict->hours_text);
    tally_free(&verdict->price);
    *verdict = (struct order_verdict){0};
}
