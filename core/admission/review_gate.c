/* Gives a new pod our gate and its time limit, and marks the ResourceClaims that wait with it. Each gets its person
 * here too. Both webhooks fail open, so that an outage costs no pod more than the validating ones do. A claim that is
 * not marked is judged at once. */
#include "admission/gang_sources.h"
#include "admission/private.h"
#include "admission/users.h"
#include "cluster/device_classes.h"
#include "cluster/pods.h"
#include "cluster/unsettled.h"
#include "cluster/waiting.h"
#include "codec/launcher.h"
#include "codec/pod.h"
#include "codec/resource_claim.h"

/* A controller makes its first pod alone and then doubles, so it seldom has two that the cache has not seen. */
enum { SUSPECT_HOLDS = 2, SETTLES_WITHIN_MS = SECOND_MS };

/* It lives in its verdict's arena. */
struct gate_review {
    struct queued queued;
    struct review *review;
    const char *generate_name; /* NULL unless a controller leaves its name to the API server. */
    const char *awaited;       /* The id of a hold that must settle, if the pod is not to be gated. */
    bool unsettled;
};

/* These schedulers lift their own gate only when it is the last. */
static bool has_last_gate(const cJSON *pod) {
    return gate_index(pod, "scheduling.volcano.sh/queue-allocation-gate") >= 0 ||
           gate_index(pod, "kai.scheduler/queue-admission") >= 0;
}

/* A pod that names its node can have no gate. KubeVirt abandons a migration's target that stays pending, and a launcher
 * with references waits for its claims. */
static bool can_wait(const cJSON *pod) {
    return !*str_or(json_text(pod, "spec.nodeName"), "") && !has_last_gate(pod) &&
           !(decode_vmi_owner(pod) &&
             (decode_label(pod, MIGRATION_LABEL) || str_eq(decode_label(pod, REFERENCE_LABEL), "true")));
}

bool new_pod_has_gpus(const struct admission *admission, const struct tenant *tenant, struct review *review) {
    struct pod pod;
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(review->object, "spec.resourceClaims")) {
        const char *name = json_text(entry, "resourceClaimTemplateName");
        const struct account *template = name ? accounts_find(tenant, KIND_CLAIM_TEMPLATE, name) : NULL;
        if (template && template->object->accelerators)
            return true;
    }
    return pod_decode(review->object, &review->verdict.arena, &pod) &&
           pods_have_accelerators(admission->cluster, pod.facts.amounts);
}

bool gate_turns_away(const struct admission *admission, struct review *review) {
    struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    bool missed = !review->old_object && cluster_may_lag(admission->cluster) && !admission->settings->fail_open &&
                  tenant_waits(admission->cluster, tenant) && gate_index(review->object, BUDGET_GATE) < 0 &&
                  can_wait(review->object) && new_pod_has_gpus(admission, tenant, review);
    if (missed)
        review_deny_busy(review, "the webhook queue.bursar.dev did not give the pod its scheduling gate");
    return missed;
}

static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct admission *admission = caller;
    struct cluster *cluster = admission->cluster;
    struct gate_review *gate = CONTAINER_OF(queued, struct gate_review, queued);
    struct review *review = gate->review;
    if (review_await_tenant(admission, review, cause) != JUDGED_FIT)
        return JUDGED_WAIT;
    struct tenant *tenant = tenants_find(cluster, review->namespace);
    if (!gate->generate_name || tenant_waits(cluster, tenant) ||
        budget_firmest(cluster_budgets(cluster), &tenant->branch).enforcement != ENFORCE_DENY)
        return JUDGED_FIT;
    struct unsettled_holds holds = unsettled_find(cluster, review->namespace, gate->generate_name);
    if (holds.oldest && cluster_now(cluster).ms >= holds.oldest->seen_at_ms + SETTLES_WITHIN_MS)
        unsettled_note(cluster, review->namespace, gate->generate_name);
    gate->unsettled = unsettled_in(cluster, review->namespace, gate->generate_name);
    if (!gate->awaited && holds.oldest && holds.count >= SUSPECT_HOLDS)
        gate->awaited = arena_strdup(&review->verdict.arena, holds.oldest->id);
    if (gate->unsettled || !holds.oldest || !str_eq(gate->awaited, holds.oldest->id))
        return JUDGED_FIT;
    gate->unsettled = true; /* If the wait runs out. */
    return queued_wait(cause, "earlier pods of its controller have not been seen yet");
}

/* `gang` is NULL for a pod that is not to be gated. */
static void patch_pod(struct admission *admission, struct review *review, const struct gang_declaration *gang) {
    const cJSON *pod = review->object;
    int index = gate_index(pod, BUDGET_GATE);
    struct buf patch = {0};
    buf_putc(&patch, '[');
    if (decode_annotation(pod, ROOM_ANNOTATION)) /* It is a copy of a pod that was released. */
        patch_annotation(&patch, &(bool){true}, ROOM_ANNOTATION, NULL);
    max_runtime_patch(admission, review, &patch);
    if (gang)
        gang_declaration_patch(gang, pod, &patch);
    user_patch(review, gang && gang->name, &patch);
    if (gang && index < 0)
        gate_patch_add(&patch, pod);
    if (index >= 0 && has_last_gate(pod)) { /* Their webhook came after ours, and this is our second call. */
        json_put_comma(&patch);
        buf_printf(&patch, "{\"op\":\"remove\",\"path\":\"/spec/schedulingGates/%d\"}", index);
    }
    verdict_take_patch(&review->verdict, &patch);
    review->done(review, cluster_now(admission->cluster));
}

static bool waits_with_pod(const struct admission *admission, struct review *review) {
    const cJSON *owner = decode_owner(review->object);
    const char *name = json_text(owner, "name"), *uid = json_text(owner, "uid");
    struct resource_claim claim;
    if (!str_eq(json_text(owner, "kind"), "Pod") || !name || !uid ||
        !resource_claim_decode(review->object, &review->verdict.arena, &claim) || claim.schedulers)
        return false;
    struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    const struct account *pod = accounts_find(tenant, KIND_POD, name);
    return pod && pod->object && str_eq(pod->object->uid, uid) ? waiting_of(pod) && waiting_of(pod)->pod.gated
                                                               : tenant_waits(admission->cluster, tenant);
}

static void patch_claim(struct admission *admission, struct review *review) {
    const cJSON *owner = decode_owner(review->object);
    bool has_map = json_map(review->object, "metadata.annotations") != NULL;
    struct buf patch = {0};
    buf_putc(&patch, '[');
    if (waits_with_pod(admission, review))
        patch_annotation(
            &patch, &has_map, WAITS_WITH_ANNOTATION,
            str_or(arena_printf(&review->verdict.arena, "%s/%s", json_text(owner, "name"), json_text(owner, "uid")),
                   ""));
    user_patch(review, has_map, &patch);
    verdict_take_patch(&review->verdict, &patch);
    review->done(review, cluster_now(admission->cluster));
}

static void gate_pod(struct admission *admission, struct review *review, bool unsettled) {
    struct tenant *tenant = tenants_find(admission->cluster, review->namespace);
    bool waits = tenant_waits(admission->cluster, tenant);
    if (!(waits || unsettled) || !can_wait(review->object) || !new_pod_has_gpus(admission, tenant, review))
        patch_pod(admission, review, NULL);
    else if (waits)
        gang_sources_find(admission, review, patch_pod);
    else
        patch_pod(admission, review, &(struct gang_declaration){0});
}

static void gate_settled_pod(struct admission *admission, struct review *review) {
    gate_pod(admission, review, false);
}

static void gate_unsettled_pod(struct admission *admission, struct review *review) {
    gate_pod(admission, review, true);
}

/* A replica that is busy goes by what it last knew. */
static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    (void)answer;
    (void)cause;
    const struct gate_review *gate = CONTAINER_OF(queued, struct gate_review, queued);
    users_find(caller, gate->review, NULL,
               gate->review->route->kind != KIND_POD ? patch_claim
               : gate->unsettled                     ? gate_unsettled_pod
                                                     : gate_settled_pod);
}

static bool submit(struct admission *admission, struct review *review, const char *generate_name) {
    struct gate_review *gate = ARENA_NEW(&review->verdict.arena, struct gate_review, 1);
    if (!gate || review->old_object || review_is_exempt(admission, review))
        return false;
    *gate = (struct gate_review){{{.deadline_ms = review->deadline_ms, .dry_run = true}, admission, judge, answer},
                                 review,
                                 .generate_name = generate_name};
    queued_submit(admission->cluster, &gate->queued);
    return true;
}

bool review_gate(struct admission *admission, struct review *review) {
    bool generated = !*review->name && json_true(decode_owner(review->object), "controller");
    return submit(admission, review, generated ? json_text(review->object, "metadata.generateName") : NULL);
}

bool review_claim_mark(struct admission *admission, struct review *review) {
    struct resource_claim claim;
    return resource_claim_decode(review->object, &review->verdict.arena, &claim) && claim.facts.request_count &&
           device_classes_guard_any(admission->cluster, claim.classes) && submit(admission, review, NULL);
}
