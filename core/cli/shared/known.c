#include "cli/shared/known.h"

#include "base/text.h"
#include "cli/shared/output.h"
#include "cluster/nodes.h"
#include "cluster/tenants.h"
#include "model/key.h"

static bool check_tenant(const struct cluster *cluster, bool namespace, struct nearest *nearest, struct error *err) {
    const struct tenant *named = tenants_find(cluster, nearest->wanted);
    if (named)
        return !namespace || named->namespace || error_set(err, "%s is a tenant, but not a namespace", named->name);
    for (const struct tenant *each = cluster_tenants(cluster); each; each = each->hh.next)
        if (!namespace || each->namespace)
            nearest_offer(nearest, each->name);
    return output_unknown(err, namespace ? "namespace" : "tenant", nearest);
}

static bool check_class(struct classes classes, struct nearest *nearest, struct error *err) {
    for (size_t i = 0; i < classes.count; i++)
        nearest_offer(nearest, classes.items[i]->name);
    return classes_find(classes, nearest->wanted) || output_unknown(err, "GPUClass", nearest);
}

bool known_check(const struct cluster *cluster, enum known what, const char *name, struct error *err) {
    const struct pricing *pricing = cluster_pricing(cluster);
    struct nearest nearest = {.wanted = name};
    if (!name)
        return true;
    if (what == KNOWN_TENANT || what == KNOWN_NAMESPACE)
        return check_tenant(cluster, what == KNOWN_NAMESPACE, &nearest, err);
    if (what == KNOWN_CLASS)
        return check_class(pricing->classes, &nearest, err);
    if (str_eq(name, KEY_TOTAL_NAME) || counters_find(&pricing->counters, name))
        return true;
    for (uint32_t counter = 1; counter <= pricing->counters.count; counter++)
        nearest_offer(&nearest, counters_name(&pricing->counters, counter));
    if (what == KNOWN_KEY)
        return output_unknown(err, "GPUClass or limit", &nearest);
    return !nearest.best || nearest.distance > 2 || nodes_advertise(cluster, name) ||
           output_unknown(err, "resource", &nearest);
}
