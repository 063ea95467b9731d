#include "cluster/kubevirt.h"

#include "cluster/claims.h"
#include "cluster/private.h"
#include "codec/kubevirt.h"

static void set_permitted(struct cluster *cluster, struct permitted *permitted) {
    permitted_free(cluster->permitted);
    cluster->permitted = permitted;
    cluster->objects[KIND_KUBEVIRT] = permitted != NULL;
}

void kubevirt_free(struct cluster *cluster) {
    set_permitted(cluster, NULL);
}

bool kubevirt_allows(const struct cluster *cluster, const char *resource) {
    const struct permitted *permitted = cluster->permitted;
    return !resource || !permitted || !permitted->restricted || strings_have(permitted->resources, resource);
}

bool kubevirt_is_controller(const struct cluster *cluster, const char *user) {
    return user && cluster->permitted && str_eq(cluster->permitted->controller, user);
}

static uint64_t kubevirt_digest(const struct cluster *cluster) {
    uint64_t digest = 0;
    for (size_t i = 0; i < cluster->pricing.classes.count; i++)
        digest = digest * 31 + kubevirt_allows(cluster, cluster->pricing.classes.items[i]->resource);
    return digest;
}

static enum intake permit(struct cluster *cluster, struct permitted *permitted) {
    uint64_t before = kubevirt_digest(cluster);
    set_permitted(cluster, permitted);
    if (before != kubevirt_digest(cluster)) {
        classes_mark_all(cluster);
        claims_wake(cluster, NULL);
    }
    return INTAKE_SAME;
}

static bool is_kept(const struct cluster *cluster, const struct arrival *arrival) {
    const struct permitted *kept = cluster->permitted;
    return kept && str_eq(kept->namespace, arrival->meta.namespace) && str_eq(kept->name, arrival->meta.name);
}

/* KubeVirt deploys one such object in a cluster. Another, which a tenant may have made, does not displace that one. */
static enum intake put_kubevirt(struct cluster *cluster, const struct arrival *arrival) {
    struct permitted *permitted = permitted_decode(arrival->object);
    if (!permitted)
        return INTAKE_NO_MEMORY;
    if (!permitted->controller && cluster->permitted && cluster->permitted->controller && !is_kept(cluster, arrival)) {
        permitted_free(permitted);
        return INTAKE_SAME;
    }
    permitted->listing = arrival->listing;
    return permit(cluster, permitted);
}

static enum intake remove_kubevirt(struct cluster *cluster, const struct arrival *arrival) {
    return is_kept(cluster, arrival) ? permit(cluster, NULL) : INTAKE_SAME;
}

static void sweep_kubevirts(struct cluster *cluster, const struct arrival *end) {
    if (cluster->permitted && cluster->permitted->listing != end->listing)
        permit(cluster, NULL);
}

const struct intake_ops kubevirt_intake = {put_kubevirt, remove_kubevirt, sweep_kubevirts};
