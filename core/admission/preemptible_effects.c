#include "admission/preemptible_effects.h"

#include "base/quantity.h"
#include "budget/guarantees.h"
#include "cluster/accounts.h"

enum { MOST_TENANTS_NAMED = 3 };

/* The running pods of a subtree that go by the `preemptible` of its root. The caller frees the charge. */
struct followers {
    size_t pods;
    struct tally charge;
};

static bool follows_budget(const struct cluster *cluster, const struct account *pod) {
    struct arena arena = {0};
    struct facts facts;
    bool follows = account_kind(pod) == KIND_POD && pod->object && account_stays(pod) &&
                   facts_parse(pod->object->facts, &arena, &facts, NULL) && !facts.preemptible;
    facts.preemptible = CHOICE_YES;
    follows = follows && pod_is_preemptible(cluster, pod->tenant, &facts);
    arena_free(&arena);
    return follows;
}

static struct branch *next_heir(struct branch *root, struct branch *at) {
    at = tree_next_down(root, at);
    while (at && at->preemptible)
        at = tree_next_past(root, at);
    return at;
}

/* Without memory the charge is too low, and a warning may be left out. */
static struct followers followers_of(const struct cluster *cluster, struct branch *root) {
    struct followers found = {0};
    for (struct branch *at = root; at; at = next_heir(root, at)) {
        for (const struct account *pod = tenant_of(at)->accounts; pod; pod = pod->hh.next) {
            if (follows_budget(cluster, pod)) {
                found.pods++;
                tally_add_share(&found.charge, SHARE_PREEMPTIBLE, &pod->charge, SHARE_PREEMPTIBLE, 1);
            }
        }
    }
    return found;
}

/* `budget` has the tenant's guarantees as they will be. Returns whether it warned. */
static bool warn_of_firm(const struct cluster *cluster, struct branch *tenant, const struct branch *budget,
                         const struct branch *root, struct verdict *verdict) {
    struct followers turning = followers_of(cluster, tenant);
    bool warned = false;
    for (uint32_t i = 0; !warned && i < turning.charge.count; i++) {
        uint32_t counter = turning.charge.items[i].counter;
        int64_t guarantee = max64(own_guarantee(budget, counter), tally_get(&tenant->below, counter, SHARE_ALL));
        int64_t firm = tally_get(&tenant->used, counter, SHARE_ALL) -
                       tally_get(&tenant->used, counter, SHARE_PREEMPTIBLE) +
                       tally_get(&turning.charge, counter, SHARE_PREEMPTIBLE);
        warned = firm > guarantee && (guarantee || guaranteed_to(root, false, counter));
        if (!warned)
            continue;
        struct error text;
        error_set(&text,
                  "%zu running pod%s of tenant %s will become firm, so it will have %s of %s that cannot be evicted, "
                  "and is guaranteed %s: other tenants may not get their guarantees until that work ends",
                  turning.pods, turning.pods == 1 ? "" : "s", tenant->name, quantity_format(firm).text,
                  counters_name(&cluster_pricing(cluster)->counters, counter), quantity_format(guarantee).text);
        verdict_inform(verdict, text.text);
    }
    tally_free(&turning.charge);
    return warned;
}

static void warn_of_evictable(const struct cluster *cluster, struct branch *tenant, struct verdict *verdict) {
    struct followers turning = followers_of(cluster, tenant);
    struct error text;
    error_set(&text, "%zu running pod%s of tenant %s will become preemptible, and can be evicted when it borrows",
              turning.pods, turning.pods == 1 ? "" : "s", tenant->name);
    if (turning.pods)
        verdict_inform(verdict, text.text);
    tally_free(&turning.charge);
}

void preemptible_effects_warn(const struct cluster *cluster, struct branch *tenant, struct branch *after,
                              struct verdict *verdict) {
    if (tenant->in_cycle || tenant_is_preemptible(after) == tenant_is_preemptible(tenant))
        return;
    if (tenant_is_preemptible(after)) {
        warn_of_evictable(cluster, tenant, verdict);
        return;
    }
    const struct branch *root = after;
    TREE_EACH_UP (at, after)
        root = at;
    int named = warn_of_firm(cluster, tenant, after, root, verdict);
    for (struct branch *at = next_heir(tenant, tenant); at && named < MOST_TENANTS_NAMED; at = next_heir(tenant, at))
        if (at->guarantee_count || at->parent->below.count)
            named += warn_of_firm(cluster, at, at, root, verdict);
}
