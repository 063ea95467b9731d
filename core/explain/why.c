#include "explain/why.h"

#include "budget/room.h"
#include "cluster/waiting.h"
#include "codec/claim.h"
#include "codec/pod.h"
#include "codec/resource_claim.h"
#include "explain/fit.h"
#include "explain/private.h"

bool explain_mark_price(const struct explainer *explainer, const cJSON *object, struct tally *price) {
    struct arena arena = {0};
    struct pod pod;
    struct asked asked = asked_about(explainer, KIND_POD, decode_meta(object).namespace, NULL, object, &pod.facts);
    bool ok = !str_eq(json_text(object, "kind"), "Pod") ||
              (pod_decode(object, &arena, &pod) &&
               (!asked_is_preemptible(explainer, &asked, false) || price_mark_preemptible(price)));
    arena_free(&arena);
    return ok;
}

bool explain_pod_evicts(const struct explainer *explainer, const char *namespace, const char *name) {
    const struct waiting_pod *pod =
        waiting_of(accounts_find(tenants_find(explainer->cluster, namespace), KIND_POD, name));
    return pod && pod->job.reclaiming_ms;
}

static bool price_object(const struct explainer *explainer, const cJSON *object, struct arena *arena,
                         struct tally *price) {
    enum kind kind = kind_named(str_or(json_text(object, "kind"), ""));
    if (kind == KIND_POD) {
        struct pod pod;
        return pod_decode(object, arena, &pod) && accounts_price_facts(explainer->cluster, &pod.facts, price) &&
               explain_mark_price(explainer, object, price);
    }
    if (kind == KIND_RESOURCE_CLAIM) {
        struct resource_claim claim;
        return resource_claim_decode(object, arena, &claim) &&
               accounts_price_facts(explainer->cluster, &claim.facts, price);
    }
    if (!kind_is_claim(kind))
        return true;
    struct claim_record *record = claim_decode(kind, object);
    const struct class *class = record ? classes_find(explainer->pricing->classes, record->claim.class) : NULL;
    bool ok = record && (!class || !class->resource ||
                         price_class(explainer->pricing, class, record->claim.count * MILLI, price));
    claim_free(record);
    return ok;
}

/* No less than the present one. Kept room passes by itself, and plays no part. */
static int64_t least_limit(const struct explainer *explainer, struct branch *tenant, struct branch *at,
                           const struct bound *bound, const struct tally *price) {
    int64_t low = bound->milli, high = INT64_MAX;
    for (int64_t tried = low; low < high; tried = low + (high - low) / 2) {
        if (room_object(cluster_budgets(explainer->cluster), tenant, at,
                        &(struct bound){.counter = bound->counter, .milli = tried}, &(struct charges){.add = *price})
                .tenant)
            low = tried + 1;
        else
            high = tried;
    }
    return low;
}

static void each_personal_shortfall(const struct branch *at, const char *user, const struct tally *price,
                                    void (*each)(void *context, const struct shortfall *shortfall), void *context) {
    struct scope scope = scope_of(at, user);
    for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < scope.bound_count; i++) {
        const struct bound *bound = &scope.bounds[i];
        int64_t used = tally_get(scope.used, bound->counter, SHARE_ALL),
                more = tally_get(price, bound->counter, SHARE_ALL);
        if (use_exceeds(scope.used, bound, &(struct charges){.add = *price}))
            each(context,
                 &(struct shortfall){at->name, bound->key, bound->milli, used, more, quantity_add(used, more), user});
    }
}

void explain_price_shortfalls(struct explainer *explainer, const char *namespace, const char *user,
                              const struct tally *price, void (*each)(void *context, const struct shortfall *shortfall),
                              void *context) {
    struct tenant *tenant = tenants_find(explainer->cluster, namespace);
    TREE_EACH_UP (at, tenant ? &tenant->branch : NULL) {
        if (user)
            each_personal_shortfall(at, user, price, each, context);
        for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < at->bound_count; i++) {
            const struct bound *bound = &at->bounds[i];
            int64_t needed = least_limit(explainer, &tenant->branch, at, bound, price);
            if (needed > bound->milli)
                each(context, &(struct shortfall){at->name, bound->key, bound->milli, bound_use(at, bound),
                                                  tally_get(price, bound->counter, SHARE_ALL), .needed = needed});
        }
    }
}

bool explain_each_shortfall(struct explainer *explainer, const cJSON *object, int64_t count,
                            void (*each)(void *context, const struct shortfall *shortfall), void *context) {
    struct arena arena = {0};
    struct tally price = {0}, all = {0};
    bool ok =
        price_object(explainer, object, &arena, &price) && tally_merge(&all, &price, (int)min64(count, INT32_MAX));
    if (ok)
        explain_price_shortfalls(explainer, decode_meta(object).namespace, decode_user(object, &arena), &all, each,
                                 context);
    tally_free(&all);
    tally_free(&price);
    arena_free(&arena);
    return ok;
}

void explain_each_holder(struct explainer *explainer, const char *tenant, const char *user, const char *key,
                         void (*each)(void *context, const struct holder *holder), void *context) {
    struct tenant *top = tenants_find(explainer->cluster, tenant);
    uint32_t counter = NO_COUNTER;
    struct scope scope = top ? scope_of(&top->branch, user) : (struct scope){0};
    for (size_t i = 0; i < scope.bound_count; i++)
        if (str_eq(scope.bounds[i].key, key))
            counter = scope.bounds[i].counter;
    if (counter == NO_COUNTER)
        return;
    TREE_EACH_DOWN (at, &top->branch) {
        for (const struct account *account = tenant_of(at)->accounts; account; account = account->hh.next) {
            int64_t amount = tally_get(account_charge_of(account, user), counter, SHARE_ALL);
            if (amount)
                each(context, &(struct holder){account_kind(account), at->name, account_name(account), amount});
        }
    }
}

bool explain_is_within(const struct explainer *explainer, const char *namespace, const char *tenant) {
    struct tenant *from = tenants_find(explainer->cluster, namespace);
    if (!from)
        return false;
    TREE_EACH_UP (at, &from->branch)
        if (str_eq(at->name, tenant))
            return true;
    return false;
}

bool explain_pod_fit(struct explainer *explainer, const cJSON *pod, struct buf *text) {
    struct arena arena = {0};
    struct pod decoded;
    struct meta meta = decode_meta(pod);
    bool ok = pod_decode(pod, &arena, &decoded);
    struct asked asked = asked_about(explainer, KIND_POD, meta.namespace, meta.name, pod, &decoded.facts);
    if (ok && decoded.matters && !fit_only_on_held(explainer, &asked, text))
        fit_explain(explainer, &asked, text);
    arena_free(&arena);
    return ok && !text->failed;
}

bool explain_spends_hours(struct explainer *explainer, const cJSON *object, const char *tenant, const char *key) {
    const struct tenant *found = tenants_find(explainer->cluster, tenant);
    struct arena arena = {0};
    struct tally price = {0};
    bool priced = found && price_object(explainer, object, &arena, &price), spends = false;
    for (size_t i = 0; priced && i < found->branch.hours.limits.count; i++)
        spends |= str_eq(found->branch.hours_bounds[i].key, key) && hours_apply(&found->branch.hours_bounds[i], &price);
    tally_free(&price);
    arena_free(&arena);
    return spends;
}
