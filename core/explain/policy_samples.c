/* Tries admission.lua on made-up requests, to find its script errors before a user does. */
#include "cluster/accounts.h"
#include "codec/pod.h"
#include "codec/resource_claim.h"
#include "explain/policy_review.h"
#include "explain/private.h"
#include "explain/why.h"

/* A pod, or for a class with a DRA source a ResourceClaim. */
static const cJSON *sample_request(const char *namespace, const struct class *class, struct arena *arena) {
    struct buf out = {0};
    buf_puts(&out, "{\"metadata\":{\"name\":\"sample\"");
    json_put_member(&out, "namespace", namespace);
    if (class->resource) {
        buf_puts(&out, "},\"apiVersion\":\"v1\",\"kind\":\"Pod\",\"spec\":{\"nodeSelector\":{");
        for (size_t i = 0; i < class->node_selector.count; i++)
            json_put_member(&out, class->node_selector.items[i].key, class->node_selector.items[i].value);
        buf_puts(&out, "},\"restartPolicy\":\"Always\",\"serviceAccountName\":\"default\",\"priority\":0,"
                       "\"schedulerName\":\"default-scheduler\",\"securityContext\":{},\"tolerations\":[],"
                       "\"containers\":[{\"name\":\"main\",\"image\":\"sample\",\"resources\":{\"limits\":{");
        json_put_member(&out, class->resource, "1");
        buf_puts(&out, "},\"requests\":{");
        json_put_member(&out, class->resource, "1");
        buf_puts(&out, "}}}]}}");
    } else {
        buf_puts(&out, "},\"apiVersion\":\"resource.k8s.io/v1\",\"kind\":\"ResourceClaim\",\"spec\":{\"devices\":{"
                       "\"requests\":[{\"name\":\"gpu\",\"exactly\":{\"allocationMode\":\"ExactCount\",\"count\":1");
        json_put_member(&out, "deviceClassName", class->device_class);
        buf_puts(&out, "}}]}}}");
    }
    const cJSON *object = out.failed ? NULL : json_parse(arena, out.data, out.length, NULL);
    buf_free(&out);
    return object;
}

static bool ask_about_sample(struct explainer *explainer, const char *namespace, const struct class *class,
                             struct policy_review *lua) {
    struct arena arena = {0};
    struct tally price = {0};
    struct pod pod;
    struct resource_claim claim;
    const cJSON *object = sample_request(namespace, class, &arena);
    const struct facts *facts = class->resource ? &pod.facts : &claim.facts;
    bool ok = object &&
              (class->resource ? pod_decode(object, &arena, &pod) : resource_claim_decode(object, &arena, &claim)) &&
              accounts_price_facts(explainer->cluster, facts, &price);
    if (ok) {
        struct asked asked = asked_about(explainer, class->resource ? KIND_POD : KIND_RESOURCE_CLAIM, namespace,
                                         "sample", object, facts);
        ok = policy_review_ask(explainer, &asked, &price, lua) && !lua->text.failed;
    }
    tally_free(&price);
    arena_free(&arena);
    return ok;
}

bool explain_try_admission(struct explainer *explainer, const char *namespace, struct finder *finder) {
    static const struct class unclassed = {.resource = "nvidia.com/gpu"};
    const struct tenant *tenant = tenants_find(explainer->cluster, namespace);
    struct classes classes = explainer->pricing->classes;
    bool ok = true, over = !tenant || !tenant->namespace;
    for (size_t i = 0; ok && !over && (i == 0 || i < classes.count); i++) {
        struct policy_review lua = {0};
        ok = ask_about_sample(explainer, namespace, classes.count ? classes.items[i] : &unclassed, &lua);
        over = ok && lua.failed;
        if (over)
            finder->found(finder, &(struct finding){FINDING_POLICY_ERROR, KIND_NAMESPACE, .name = namespace,
                                                    .text = buf_text(&lua.text)});
        buf_free(&lua.text);
    }
    return ok;
}
