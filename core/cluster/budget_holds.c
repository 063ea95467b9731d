#include "cluster/budget_holds.h"

#include "cluster/private.h"

bool hold_is_of_budget(const struct hold *hold) {
    return str_eq(hold->subject.resource, kind_info[KIND_BUDGET].resource);
}

void budget_holds_add(struct cluster *cluster, struct hold *hold) {
    LL_PREPEND2(cluster->budget_holds, hold, sibling);
}

void budget_holds_remove(struct cluster *cluster, struct hold *hold) {
    LL_DELETE2(cluster->budget_holds, hold, sibling);
}

enum sighting budget_holds_look(const struct cluster *cluster, const struct hold *hold, rv_t *rv) {
    const struct tenant *tenant = tenants_find(cluster, hold->subject.name);
    if (tenant && tenant->budget && str_eq(tenant->budget->record.uid, hold->subject.uid)) {
        *rv = tenant->budget->rv;
        return SIGHTED_OBJECT;
    }
    return tombstones_have(&cluster->tombstones, hold->subject.uid) ? SIGHTED_DELETION : SIGHTED_NOTHING;
}

bool budget_holds_overlap(const struct cluster *cluster, struct tenant *tenant) {
    for (const struct hold *hold = cluster->budget_holds; hold; hold = hold->sibling) {
        struct tenant *other = tenants_find(cluster, hold->subject.namespace);
        if (other &&
            (tree_is_within(&other->branch, &tenant->branch) || tree_is_within(&tenant->branch, &other->branch)))
            return true;
    }
    return false;
}
