/* A new pod's time limit. The API server lets no edit raise or remove activeDeadlineSeconds, so only a create matters.
 */
#include "admission/pod_guards.h"
#include "admission/private.h"
#include "cluster/accounts.h"
#include "codec/pod.h"

static bool names_gpu_claim(const struct tenant *tenant, const cJSON *pod) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(pod, "spec.resourceClaims")) {
        const char *name = json_text(entry, "resourceClaimName");
        const struct account *claim = name ? accounts_find(tenant, KIND_RESOURCE_CLAIM, name) : NULL;
        if (claim && claim->object && claim->object->accelerators)
            return true;
    }
    return false;
}

/* The tenant whose maxRuntime the pod could outlast; NULL for none. A deadline would cut a VM's power. */
static const struct branch *outlasted(const struct admission *admission, struct review *review) {
    struct tenant *tenant = review->old_object ? NULL : tenants_find(admission->cluster, review->namespace);
    const struct branch *from = tenant ? budget_max_runtime(&tenant->branch) : NULL;
    int64_t own_s = from ? pod_deadline_s(review->object) : 0;
    if (!from || (own_s && own_s <= from->max_runtime_s) || pod_is_mirror(review) ||
        (decode_vmi_owner(review->object) && review_is_by_kubevirt(admission, review)))
        return NULL;
    return names_gpu_claim(tenant, review->object) || new_pod_has_gpus(admission, tenant, review) ? from : NULL;
}

void max_runtime_patch(const struct admission *admission, struct review *review, struct buf *patch) {
    const struct branch *from = outlasted(admission, review);
    if (!from || from->enforcement != ENFORCE_DENY)
        return;
    patch_begin(patch, "add", "/spec/activeDeadlineSeconds");
    buf_printf(patch, "%lld}", (long long)from->max_runtime_s);
}

bool max_runtime_check(struct admission *admission, struct review *review) {
    const struct branch *from = outlasted(admission, review);
    if (from && from->enforcement != ENFORCE_DENY) {
        struct asked asked = asked_in(admission, KIND_POD, review, NULL);
        OBJECT(admission, &asked, review, from->enforcement, REASON_MAX_RUNTIME, "max_runtime",
               VALUE_TEXT("tenant", from->name), VALUE_TEXT("limit", duration_format(from->max_runtime_s).text));
    } else if (from && cluster_may_lag(admission->cluster) && !admission->settings->fail_open) {
        review_deny_busy(review, "the webhook queue.bursar.dev did not give the pod its budget's maxRuntime");
        return false;
    }
    return true;
}
