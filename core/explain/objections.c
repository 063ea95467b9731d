/* The words of a budget's objections, with the ways out that there are. */
#include "cluster/nodes.h"
#include "explain/explain.h"
#include "explain/private.h"
#include "model/key.h"
#include "policy/views.h"

/* Argo Workflows, and so Kubeflow Pipelines, retries a 403 that has these words and fails on any other. */
#define QUOTA_PREFIX "exceeded quota: "

enum { HOLDERS_NAMED = 3, HOLDERS_SEARCHED = 512, CLASSES_SUGGESTED = 3 };

static int64_t real_use(const struct tally *use, uint32_t counter) {
    return tally_get(use, counter, SHARE_ALL) - tally_get(use, counter, SHARE_PLANNED);
}

/* The largest users of a counter in the requester's own namespace: a refusal names no one else's objects. */
static struct value view_holders(const struct tenant *tenant, uint32_t counter, struct arena *arena) {
    struct {
        const struct account *account;
        int64_t milli;
    } top[HOLDERS_NAMED + 1] = {0};
    size_t searched = 0;
    for (const struct account *each = tenant->accounts; each && searched++ < HOLDERS_SEARCHED; each = each->hh.next) {
        int64_t milli = each->object ? real_use(&each->charge, counter) : 0;
        size_t place = HOLDERS_NAMED;
        for (; place > 0 && milli > top[place - 1].milli; place--)
            top[place] = top[place - 1];
        top[place].account = each;
        top[place].milli = milli;
    }
    struct value holders = VALUE_ITEMS("holders", NULL, 0);
    for (size_t i = 0; i < HOLDERS_NAMED && top[i].milli; i++)
        view_append(&holders,
                    view_keep(VALUE_TABLE(NULL, VALUE_TEXT("kind", kind_info[account_kind(top[i].account)].name),
                                          VALUE_TEXT("name", account_name(top[i].account)),
                                          VALUE_AMOUNT("amount", top[i].milli)),
                              arena),
                    arena);
    return holders;
}

/* The part of a request that a counter counts, and the price of one unit of it. */
struct part {
    struct amount amount;
    struct tally unit;
    const struct labels *node_labels;
    const struct class *class; /* The one that the counter counts, or the only one that it is charged to. */
    size_t class_count;
    const char *device_class; /* For a ResourceClaim. */
};

/* Of a ResourceClaim: the alternative that adds most to the counter. */
static struct part find_alternative(const struct explainer *explainer, const struct facts *facts, uint32_t counter,
                                    struct arena *arena) {
    struct part part = {.amount = facts->requests->items[0]};
    int64_t most = 0;
    for (const struct amounts *request = facts->requests; request != facts->requests + facts->request_count;
         request++) {
        for (const struct amount *each = request->items; each != request->items + request->count; each++) {
            price_devices(explainer->pricing, each->name, each->milli, &part.unit);
            if (tally_get(&part.unit, counter, SHARE_ALL) > most)
                part.amount = *each;
            most = max64(most, tally_get(&part.unit, counter, SHARE_ALL));
            part.unit.count = 0;
        }
    }
    part.device_class = part.amount.name;
    part.class = classes_of_device_class(explainer->pricing->classes, part.device_class);
    part.amount.name = str_or(arena_strdup(arena, key_of_device_class(part.device_class).name), "");
    price_devices(explainer->pricing, part.device_class, MILLI, &part.unit);
    return part;
}

static struct part find_part(const struct explainer *explainer, const struct facts *facts, uint32_t counter) {
    const struct pricing *pricing = explainer->pricing;
    struct part part = {.node_labels = nodes_labels(explainer->cluster, facts->node)};
    const struct amount *named = amounts_find(facts->amounts, counters_name(&pricing->counters, counter));
    for (size_t i = 0; i < facts->amounts.count && !tally_get(&part.unit, counter, SHARE_ALL); i++) {
        struct facts one = *facts;
        part.amount = named ? *named : facts->amounts.items[i];
        one.amounts = (struct amounts){&(struct amount){part.amount.name, MILLI}, 1};
        part.unit.count = 0;
        price_facts(pricing, &one, part.node_labels, &part.unit);
    }
    const struct class *counted = NULL,
                       *backing = classes_of_device_class(pricing->classes,
                                                          price_backing(pricing, str_or(part.amount.name, ""), facts));
    for (size_t i = 0; i < pricing->classes.count; i++) {
        const struct class *class = pricing->classes.items[i];
        if (!class_charges(class, part.amount.name, facts, part.node_labels))
            continue;
        part.class = part.class_count++ ? NULL : class;
        if (counters_find(&pricing->counters, class->name) == counter)
            counted = class;
    }
    if (backing && (!part.class_count || counters_find(&pricing->counters, backing->name) == counter))
        counted = backing;
    part.class = counted ? counted : part.class;
    return part;
}

/* Marks the unit as preemptible if the request is. */
static int64_t room_for(const struct explainer *explainer, const struct asked *asked, struct tally *unit,
                        const struct tally *remove, enum enforcement least) {
    if (asked_is_preemptible(explainer, asked, false) && !price_mark_preemptible(unit))
        return 0;
    return budget_room(cluster_budgets(explainer->cluster), &asked->tenant->branch, unit, remove, least);
}

struct ways_out {
    struct value selectors;    /* Classes that it is charged to in doubt, and that alone would have room. */
    struct value alternatives; /* Other classes with something left. */
};

static struct ways_out find_ways_out(const struct explainer *explainer, const struct asked *asked,
                                     const struct part *part, const struct tally *remove, enum enforcement least,
                                     struct arena *arena) {
    const struct pricing *pricing = explainer->pricing;
    struct ways_out ways = {VALUE_ITEMS("selectors", NULL, 0), VALUE_ITEMS("alternatives", NULL, 0)};
    struct tally unit = {0};
    for (size_t i = 0; i < pricing->classes.count; i++) {
        const struct class *class = pricing->classes.items[i];
        unit.count = 0;
        if (class->conflict || !class->device_class != !part->device_class ||
            !(class->device_class ? price_devices(pricing, class->device_class, MILLI, &unit)
                                  : price_class(pricing, class, MILLI, &unit)))
            continue;
        int64_t room = room_for(explainer, asked, &unit, remove, least);
        bool charged = class == part->class || class_charges(class, part->amount.name, asked->facts, part->node_labels);
        if (charged && part->class_count > 1 && room >= part->amount.milli / MILLI &&
            ways.selectors.table.count < CLASSES_SUGGESTED)
            view_append(&ways.selectors,
                        view_keep(VALUE_TABLE(NULL, VALUE_TEXT("class", class->name),
                                              VALUE_LABELS("nodeSelector", class->node_selector)),
                                  arena),
                        arena);
        else if (!charged && room > 0 && room < INT64_MAX && ways.alternatives.table.count < CLASSES_SUGGESTED)
            view_append(
                &ways.alternatives,
                view_keep(VALUE_TABLE(NULL, VALUE_TEXT("class", class->name), VALUE_INTEGER("left", room)), arena),
                arena);
    }
    tally_free(&unit);
    return ways;
}

/* Whether the limit is on memory, and the pod's is not known. */
static bool explain_unknown_memory(struct explainer *explainer, const struct asked *asked,
                                   const struct objection *excess, struct buf *text) {
    const struct facts *facts = asked->facts;
    for (const struct amount *each = facts->amounts.items; each != facts->amounts.items + facts->amounts.count;
         each++) {
        const char *memory =
            price_unknown_memory(explainer->pricing, *each, facts, nodes_labels(explainer->cluster, facts->node));
        if (!str_eq(memory, counters_name(&explainer->pricing->counters, excess->bound->counter)))
            continue;
        EXPLAIN(explainer, asked, "memory_unknown", text, VALUE_TEXT("key", excess->bound->key),
                VALUE_TEXT("tenant", excess->tenant->name), VALUE_TEXT("resource", each->name),
                VALUE_TEXT("memory", memory));
        return true;
    }
    return false;
}

static void explain_excess(struct explainer *explainer, const struct asked *asked, const struct objection *excess,
                           const struct tally *remove, struct buf *text) {
    const struct tally *used = &excess->tenant->used, *own = &asked->tenant->branch.own;
    uint32_t counter = excess->bound->counter;
    if (excess->requested == INT64_MAX && explain_unknown_memory(explainer, asked, excess, text))
        return;
    struct arena arena = {0};
    arena_reserve(&arena, 2048);
    struct part part = asked->facts->request_count ? find_alternative(explainer, asked->facts, counter, &arena)
                                                   : find_part(explainer, asked->facts, counter);
    struct ways_out ways = find_ways_out(explainer, asked, &part, remove, excess->enforcement, &arena);
    EXPLAIN(
        explainer, asked, excess->message, text, VALUE_TEXT("key", excess->bound->key),
        VALUE_TEXT("tenant", excess->tenant->name), VALUE_TEXT("enforcement", enforcement_name(excess->enforcement)),
        VALUE_AMOUNT("limit", excess->bound->milli), VALUE_AMOUNT("used", excess->used),
        VALUE_AMOUNT("terminating", budget_use(used, remove, counter, SHARE_TERMINATING)),
        VALUE_AMOUNT("held", budget_use(used, remove, counter, SHARE_HELD)),
        VALUE_AMOUNT("planned", budget_use(used, remove, counter, SHARE_PLANNED)),
        VALUE_AMOUNT("used_here", budget_use(own, remove, counter, SHARE_ALL) - tally_get(own, counter, SHARE_PLANNED)),
        VALUE_AMOUNT("requested", excess->requested), VALUE_AMOUNT("count", part.amount.milli),
        VALUE_TEXT("resource", part.amount.name), VALUE_TEXT("class", part.class ? part.class->name : NULL),
        VALUE_TEXT("device_class", part.device_class),
        VALUE_FLAG("class_missing", counter == counters_find(&explainer->pricing->counters, UNCLASSED_COUNTER)),
        VALUE_INTEGER("fits", room_for(explainer, asked, &part.unit, remove, excess->enforcement)),
        view_holders(asked->tenant, counter, &arena), ways.selectors, ways.alternatives);
    tally_free(&part.unit);
    arena_free(&arena);
}

/* It says nothing of what others use. */
static void explain_personal_excess(struct explainer *explainer, const struct asked *asked,
                                    const struct objection *excess, const struct tally *remove, struct buf *text) {
    const struct tally *used = scope_of(excess->tenant, excess->user).used;
    uint32_t counter = excess->bound->counter;
    if (excess->requested == INT64_MAX && explain_unknown_memory(explainer, asked, excess, text))
        return;
    EXPLAIN(explainer, asked, excess->message, text, VALUE_TEXT("key", excess->bound->key),
            VALUE_TEXT("tenant", excess->tenant->name), VALUE_TEXT("user", excess->user),
            VALUE_TEXT("enforcement", enforcement_name(excess->enforcement)),
            VALUE_AMOUNT("limit", excess->bound->milli), VALUE_AMOUNT("used", excess->used),
            VALUE_AMOUNT("requested", excess->requested),
            VALUE_AMOUNT("terminating", budget_use(used, remove, counter, SHARE_TERMINATING)),
            VALUE_AMOUNT("held", budget_use(used, remove, counter, SHARE_HELD)),
            VALUE_AMOUNT("planned", budget_use(used, remove, counter, SHARE_PLANNED)));
}

void explain_cause(struct explainer *explainer, const struct asked *asked, const struct decision *decision,
                   const struct objection *objection, struct buf *text) {
    const struct branch *tenant = objection->tenant;
    const struct bound *bound = objection->bound;
    const struct hours *hours = objection_scope(objection).hours;
    struct value name = VALUE_TEXT("tenant", tenant->name);
    if (bound && str_eq(objection->reason, REASON_OVER_BUDGET))
        explain_excess(explainer, asked, objection, &decision->charges.remove, text);
    else if (bound && str_eq(objection->reason, REASON_PERSONAL_LIMIT))
        explain_personal_excess(explainer, asked, objection, &decision->charges.remove, text);
    else if (!bound)
        EXPLAIN(explainer, asked, objection->message, text, name, VALUE_TEXT("cause", budget_own_fault(tenant)));
    else if (objection->of_hours)
        EXPLAIN(explainer, asked, objection->message, text, name, VALUE_TEXT("key", bound->key),
                VALUE_TEXT("period", period_name(hours->period)), VALUE_TEXT("user", objection->user),
                VALUE_TEXT("enforcement", enforcement_name(hours->enforcement)), VALUE_AMOUNT("limit", bound->milli),
                VALUE_AMOUNT("used", objection->used), VALUE_RENEWS(explainer, hours->period),
                VALUE_CURRENCY(explainer, bound), VALUE_TEXT("time_zone", explainer->settings->time_zone),
                VALUE_FLAG("evicts", hours->evicts && hours->enforcement == ENFORCE_DENY));
    else
        EXPLAIN(explainer, asked, objection->message, text, name, VALUE_TEXT("key", bound->key),
                VALUE_AMOUNT("limit", bound->milli), VALUE_AMOUNT("used", objection->used),
                VALUE_AMOUNT("requested", objection->requested));
}

void explain_objection(struct explainer *explainer, const struct asked *asked, const struct decision *decision,
                       const struct objection *objection, struct buf *text) {
    buf_puts(text, objection->bound && objection->enforcement == ENFORCE_DENY ? QUOTA_PREFIX : "");
    explain_cause(explainer, asked, decision, objection, text);
}

static struct audit_count audit_count_of(const struct objection *objection, struct arena *arena) {
    const struct bound *bound = objection->bound;
    int64_t peak = bound ? quantity_add(objection->used, objection->requested) : 0;
    return (struct audit_count){arena_strdup(arena, objection->tenant->name),
                                arena_strdup(arena, bound ? bound->key : NULL), objection->reason,
                                .limit = bound ? bound->milli : 0, .peak = peak < INT64_MAX ? peak : 0};
}

void explain_decision(struct explainer *explainer, const struct asked *asked, const struct decision *decision,
                      struct verdict *verdict) {
    const struct objection *refusal = decision_refusal(decision);
    if (refusal && refusal->user)
        verdict->user = arena_strdup(&verdict->arena, refusal->user);
    for (const struct objection *each = decision->objections; each != decision->objections + decision->count; each++) {
        if (refusal && each != refusal)
            continue;
        struct buf text = {0};
        explain_objection(explainer, asked, decision, each, &text);
        if (each->enforcement == ENFORCE_AUDIT && !each->notice && !verdict->audit.reason)
            verdict->audit = audit_count_of(each, &verdict->arena);
        verdict_object(verdict, each->enforcement, each->reason, buf_text(&text));
        buf_free(&text);
    }
}
