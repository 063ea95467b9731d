/* Findings about guarantees that cannot all be kept. */
#include "base/quantity.h"
#include "budget/guarantees.h"
#include "budget/room.h"
#include "cluster/nodes.h"
#include "explain/findings.h"
#include "explain/private.h"
#include "model/key.h"

static const char *key_of(const struct explainer *explainer, uint32_t counter) {
    return counters_name(&explainer->pricing->counters, counter);
}

static int64_t limit_of(const struct branch *tenant, uint32_t counter) {
    int64_t limit = INT64_MAX;
    for (size_t i = 0; i < tenant->bound_count; i++)
        if (tenant->bounds[i].counter == counter)
            limit = min64(limit, tenant->bounds[i].milli);
    return limit;
}

/* A tenant with no guarantee of its own passes its children's up. */
static void check_sum(const struct explainer *explainer, const struct branch *tenant, uint32_t counter, int64_t sum,
                      const struct finding *about, struct finder *finder) {
    int64_t limit = limit_of(tenant, counter), own = own_guarantee(tenant, counter);
    if (sum > limit || (own && sum > own))
        finding_tell(finder, about, FINDING_GUARANTEE_TOO_LARGE, NULL,
                     "the guarantees of %s under tenant %s add up to %s, but its %s is %s", key_of(explainer, counter),
                     tenant->name, quantity_format(sum).text, sum > limit ? "limit" : "own guarantee",
                     quantity_format(sum > limit ? limit : own).text);
}

static bool is_limited(struct branch *tenant, uint32_t counter) {
    TREE_EACH_UP (at, tenant)
        if (limit_of(at, counter) != INT64_MAX)
            return true;
    return false;
}

/* A key that names no class has a finding of its own. */
static bool names_missing_class(const struct explainer *explainer, const char *spelling) {
    struct key key;
    return key_parse(spelling, &key, NULL) && key.type == KEY_CLASS &&
           !classes_find(explainer->pricing->classes, key.name);
}

void findings_of_guarantees(const struct explainer *explainer, const struct branch *tenant, const struct finding *about,
                            struct finder *finder) {
    for (size_t i = 0; i < tenant->guarantee_count; i++) {
        const struct bound *guarantee = &tenant->guarantees[i];
        int64_t limit = limit_of(tenant, guarantee->counter);
        if (guarantee->milli > limit)
            finding_tell(finder, about, FINDING_GUARANTEE_TOO_LARGE, NULL,
                         "tenant %s is guaranteed %s of %s, but its own limit is %s", tenant->name,
                         quantity_format(guarantee->milli).text, guarantee->key, quantity_format(limit).text);
        if (guarantee->milli && !is_limited(tenant->parent, guarantee->counter) &&
            !names_missing_class(explainer, guarantee->key))
            finding_tell(finder, about, FINDING_GUARANTEE_WITHOUT_LIMIT, NULL,
                         "no tenant above %s has a limit on %s, so firm work of others can take its guarantee",
                         tenant->name, guarantee->key);
    }
    for (uint32_t i = 0; i < tenant->below.count; i++) {
        uint32_t counter = tenant->below.items[i].counter;
        if (tenant->below.items[i].share == SHARE_ALL)
            check_sum(explainer, tenant, counter, tally_get(&tenant->below, counter, SHARE_ALL), about, finder);
    }
}

/* What the nodes advertise, even those that are cordoned or down just now. 0 if that is not known, as for DRA. */
static int64_t on_nodes(const struct explainer *explainer, uint32_t counter) {
    const char *key = key_of(explainer, counter);
    int64_t sum = 0;
    for (const struct node_record *node = cluster_nodes(explainer->cluster); node; node = node->hh.next)
        sum = quantity_add(sum, amounts_get(node->state.allocatable, key));
    for (size_t i = 0; i < explainer->pricing->classes.count; i++) {
        const struct class *class = explainer->pricing->classes.items[i];
        bool total = str_eq(key, KEY_TOTAL_NAME);
        if (total && class->device_class)
            return 0;
        for (const struct offer *offer = total || str_eq(key, class->name) ? class_record_of(class)->offers : NULL;
             offer; offer = offer->next)
            sum = quantity_add(sum, quantity_multiply(offer->allocatable, total ? class->weight : MILLI));
    }
    return sum;
}

static void check_nodes(const struct explainer *explainer, uint32_t counter, int64_t sum, const struct finding *about,
                        struct finder *finder) {
    int64_t have = on_nodes(explainer, counter);
    if (have && sum > have)
        finding_tell(finder, about, FINDING_GUARANTEE_TOO_LARGE, NULL,
                     "all guarantees of %s add up to %s, but the nodes have %s", key_of(explainer, counter),
                     quantity_format(sum).text, quantity_format(have).text);
}

static int64_t sum_of_roots(const struct explainer *explainer, uint32_t counter) {
    int64_t sum = 0;
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next)
        sum = quantity_add(sum, tenant->branch.parent ? 0 : guaranteed_to(&tenant->branch, false, counter));
    return sum;
}

/* Each key is told once, on the first tenant that has a guarantee on it. */
void findings_of_all_guarantees(const struct explainer *explainer, struct finder *finder) {
    struct tally told = {0};
    for (const struct tenant *tenant = cluster_tenants(explainer->cluster); tenant; tenant = tenant->hh.next) {
        for (size_t i = 0; tenant_exists(tenant) && i < tenant->branch.guarantee_count; i++) {
            uint32_t counter = tenant->branch.guarantees[i].counter;
            struct finding about = finding_about_tenant(tenant);
            if (!tally_get(&told, counter, SHARE_ALL) && tally_add(&told, counter, SHARE_ALL, 1))
                check_nodes(explainer, counter, sum_of_roots(explainer, counter), &about, finder);
        }
    }
    tally_free(&told);
}

struct change {
    const struct explainer *explainer;
    struct branch *before;
    const struct branch *after;
    uint32_t counter;
};

/* NULL unless `at` is above the tenant. With no `at`, its root. */
static struct branch *child_towards(const struct branch *at, struct branch *tenant) {
    struct branch *child = room_child_of(at, tenant);
    return child && child->parent == at ? child : NULL;
}

/* What the children of `at`, or else the roots, would be guaranteed. Only two can differ: those that lead to the
 * tenant's old place and to its new one. */
// NOLINTNEXTLINE(misc-no-recursion): both lineages are at most TREE_MAX_DEPTH long.
static int64_t sum_after(const struct change *change, const struct branch *at) {
    uint32_t counter = change->counter;
    __int128 sum = at ? tally_get(&at->below, counter, SHARE_ALL) : sum_of_roots(change->explainer, counter);
    struct branch *ways[] = {child_towards(at, change->before), child_towards(at, change->after->parent)};
    for (size_t i = 0; i < (ways[0] == ways[1] ? 1 : 2); i++) {
        if (ways[i])
            sum -= guaranteed_to(ways[i], false, counter);
        if (ways[i] && ways[i] != change->before)
            sum += max64(own_guarantee(ways[i], counter), sum_after(change, ways[i]));
    }
    if (at == change->after->parent)
        sum += max64(own_guarantee(change->after, counter), tally_get(&change->after->below, counter, SHARE_ALL));
    return sum < 0 ? 0 : sum > INT64_MAX ? INT64_MAX : (int64_t)sum;
}

int64_t findings_guaranteed_after(const struct explainer *explainer, struct branch *before, const struct branch *after,
                                  const struct branch *at, uint32_t counter) {
    return sum_after(&(struct change){explainer, before, after, counter}, at);
}

static void check_above(const struct change *change, const struct finding *about, struct finder *finder) {
    for (const struct branch *at = change->after->parent; at; at = at->parent)
        check_sum(change->explainer, at, change->counter, sum_after(change, at), about, finder);
    check_nodes(change->explainer, change->counter, sum_after(change, NULL), about, finder);
}

/* Whether it ends at a root, and does not pass through `avoided`. */
static bool is_plain_lineage(const struct branch *tenant, const struct branch *avoided) {
    for (size_t depth = 0; tenant; tenant = tenant->parent)
        if (tenant == avoided || ++depth > TREE_MAX_DEPTH)
            return false;
    return true;
}

void findings_of_new_guarantees(const struct explainer *explainer, struct branch *before, const struct branch *after,
                                const struct finding *about, struct finder *finder) {
    findings_of_guarantees(explainer, after, about, finder);
    if (!is_plain_lineage(before, NULL) || !is_plain_lineage(after->parent, before))
        return;
    for (size_t i = 0; i < after->guarantee_count; i++)
        if (after->guarantees[i].milli)
            check_above(&(struct change){explainer, before, after, after->guarantees[i].counter}, about, finder);
    for (uint32_t i = 0; i < after->below.count; i++)
        if (after->below.items[i].share == SHARE_ALL && !own_guarantee(after, after->below.items[i].counter))
            check_above(&(struct change){explainer, before, after, after->below.items[i].counter}, about, finder);
}
