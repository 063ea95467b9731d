#include "admission/private.h"

const struct route routes[MAX_ROUTES] = {
    {"/validate-pod", KIND_POD, .judge = review_pod},
    {"/validate-gpubudget", KIND_BUDGET, .judge = review_budget},
    {"/validate-manager", KIND_BUDGET, review_manager, .of_managers = true},
    {"/validate-gpuclass", KIND_CLASS, .judge = review_class},
    {"/validate-policy", KIND_CONFIGMAP, .judge = review_policy},
    {"/gpu/validate-gpuclaim", KIND_CLAIM, review_claim, .of_status = true},
    {"/gpu/validate-gpudevice", KIND_DEVICE, review_claim, .of_status = true},
    {"/gpu/mutate-vmi", KIND_VMI, review_vmi, .mutating = true},
    {"/gpu/gate-virt-launcher", KIND_POD, review_launcher, .mutating = true},
    {"/validate-resourceclaim", KIND_RESOURCE_CLAIM, review_resource_claim, .of_status = true},
    {"/advise-pod-claims", KIND_POD, review_pod_claims, .advisory = true},
    {"/advise-workload", KIND_COUNT, review_workload, .advisory = true},
    {"/gate-pod", KIND_POD, review_gate, .mutating = true, .advisory = true},
    {"/mark-resourceclaim", KIND_RESOURCE_CLAIM, review_claim_mark, .mutating = true, .advisory = true},
    {"/name-user", KIND_COUNT, review_user, .mutating = true, .advisory = true},
    {"/correct-user", KIND_COUNT, review_user, .mutating = true},
};

const struct route *route_at(const char *path) {
    const struct route *route = routes;
    while (route->path && !str_eq(route->path, path))
        route++;
    return route->path ? route : NULL;
}

const struct route *route_of(enum kind kind) {
    const struct route *route = routes;
    while (route->path && route->kind != kind)
        route++;
    return route->path ? route : NULL;
}

struct admission *admission_new(struct cluster *cluster, struct policies *policies, struct meters *meters,
                                struct explainer *explainer) {
    struct admission *admission = calloc(1, sizeof *admission);
    if (admission)
        *admission = (struct admission){cluster_settings(cluster), cluster_pricing(cluster), cluster, policies, meters,
                                        .explainer = explainer};
    return admission;
}

void admission_review(struct admission *admission, struct review *review) {
    const char *unread = "the policy has not been read yet";
    const struct route *route = review->route;
    review->verdict = (struct verdict){.outcome = OUTCOME_ADMITTED};
    if (!cluster_has_policy(admission->cluster) && kind_is_claim(route->kind))
        review_deny_busy(review, unread); /* Who may write a claim's status is no matter of enforcement. */
    else if (!cluster_has_policy(admission->cluster))
        review_busy(admission, review, unread);
    else if ((!review->of_status || route->of_status) && route->judge(admission, review))
        return;
    review->done(review, cluster_now(admission->cluster));
}

void admission_free(struct admission *admission) {
    for (size_t i = 0; admission && i < KEPT_OBJECTS; i++)
        arena_free(&admission->kept[i].arena);
    free(admission);
}
