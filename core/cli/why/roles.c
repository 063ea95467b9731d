/* roles.c: follows a kind of workloads.lua, or a HorizontalPodAutoscaler, to the pods that it lacks. */
#include "cli/shared/lists.h"
#include "cli/shared/workloads.h"
#include "cli/why/why.h"
#include "codec/pod.h"

struct amounts why_devices_of(struct why *why, const cJSON *object) {
    struct pod pod = {0};
    pod_decode(object, why->arena, &pod);
    return pod.facts.amounts;
}

struct vacancy {
    struct amounts devices;
    int64_t missing, succeeded;
};

/* Operators name a pod's role each in their own way, and to a budget pods with the same devices are alike. */
static struct vacancy *place_for(struct vacancy *roles, size_t count, struct amounts devices) {
    struct vacancy *any = NULL;
    for (struct vacancy *role = roles; role != roles + count; role++) {
        if (role->missing && amounts_equal(role->devices, devices))
            return role;
        any = !any && role->missing && (count == 1 || (devices.count && role->devices.count)) ? role : any;
    }
    return any;
}

struct lack why_lack(struct why *why, const struct workload *workload, struct pods pods, bool of_gang) {
    size_t count = workload->group_count;
    struct vacancy *roles = ARENA_NEW(why->arena, struct vacancy, count);
    struct lack lack = {workload, .missing = ARENA_NEW(why->arena, int64_t, count)};
    if (!roles || !lack.missing)
        return (struct lack){0};
    for (size_t i = 0; i < count; i++)
        roles[i] = (struct vacancy){why_devices_of(why, workload->groups[i].pod),
                                    .missing = of_gang ? workload->groups[i].minimum : workload->groups[i].count};
    for (size_t i = 0; i < pods.count; i++) {
        struct vacancy *role = place_for(roles, count, why_devices_of(why, pods.items[i]));
        if (role) {
            role->missing--;
            role->succeeded += pod_is_finished(pods.items[i]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const struct pod_group *group = &workload->groups[i];
        if (!of_gang && group->ends_before && roles[i].succeeded < group->count && group->ends_before < count)
            count = group->ends_before;
        size_t alike = 0;
        while (alike < i && !(lack.missing[alike] && amounts_equal(roles[alike].devices, roles[i].devices) &&
                              roles[i].devices.count))
            alike++;
        lack.missing[alike] += roles[i].missing;
        lack.total += roles[i].missing;
        lack.wanted += of_gang ? group->minimum : group->count;
    }
    return lack;
}

bool why_lack_refused(struct why *why, const struct lack *lack, const cJSON *controller) {
    struct pods admitted = {0};
    for (size_t i = 0; lack->total && !why->reason && i < lack->workload->group_count; i++) {
        struct attempt attempt = {
            lack->workload->groups[i].pod,
            {"Pod", "v1", .name = WHY_TEXT(why, "%.200s-next%zu", lack->workload->name, i), .controller = controller},
            lack->missing[i],
            .engine_only = lack->engine_only,
            .maker = lack->workload,
            .kept = &admitted};
        if (attempt.count)
            why_refused(why, &attempt);
    }
    while (admitted.count)
        why->failed |= !offline_remove(why->cluster, admitted.items[--admitted.count], why->err);
    return why->reason != NULL;
}

bool why_has_place(const cJSON *pod) {
    return !why_is_terminating(pod) && !str_eq(json_text(pod, "status.phase"), "Failed");
}

struct pods why_pods_of(struct why *why, const struct workload *workload) {
    struct pods pods = {0};
    for (size_t i = 0; i < why->object_count; i++)
        if (str_eq(json_text(why->objects[i], "kind"), "Pod") && why_has_place(why->objects[i]) &&
            workload_made(workload, workload_makers(why->objects[i])))
            LIST_APPEND(why->arena, pods.items, pods.count, why->objects[i]);
    return pods;
}

static bool follow_idle(struct why *why, const cJSON *object, const struct workload *workload) {
    const cJSON *failed = why_condition(object, "Failed", "True");
    bool complete = !failed && workload_has_ended(object);
    why_link(why, workload->kind->name, workload->name, failed ? "Failed" : complete ? "Complete" : "not running");
    if (failed)
        return why_cause(why, "Failed", json_text(failed, "message"), "See its Events, and the logs of its pods.");
    return !complete && why_cause(why, "Suspended", "It makes no pods, as it is suspended, stopped or finished.",
                                  decode_label(object, "kueue.x-k8s.io/queue-name")
                                      ? "Kueue resumes it when its queue has room: see `kubectl get workloads`."
                                      : "See its spec and its status.");
}

bool why_follow_roles(struct why *why, const cJSON *object, const struct workload *workload) {
    if (workload->suspended)
        return follow_idle(why, object, workload);
    struct pods pods = why_pods_of(why, workload);
    struct lack lack = why_lack(why, workload, pods, false);
    why_link(why, workload->kind->name, workload->name,
             WHY_TEXT(why, "%lld of %lld pods exist", (long long)(lack.wanted - lack.total), (long long)lack.wanted));
    for (size_t i = 0; i < pods.count; i++)
        if (why_waits(why, pods.items[i]))
            return true;
    if (why_lack_refused(why, &lack, object))
        return true;
    for (size_t i = 0; i < pods.count; i++)
        if (why_follow_if_stuck(why, pods.items[i]))
            return true;
    return lack.total && !why_is_manifest(object) &&
           why_cause(why, "NotCreatedYet", "No refusal is known, and its controller has not made the other pods yet.",
                     "Wait, or see its Events: some controllers make pods only once earlier ones are Ready.");
}

bool why_follow_autoscaler(struct why *why, const cJSON *autoscaler, const struct workload_kind *kind) {
    const char *name = str_or(json_text(autoscaler, "spec.scaleTargetRef.name"), "");
    struct resource resource = resource_of_workload(kind);
    const cJSON *target = NULL;
    why_link(why, "HorizontalPodAutoscaler", decode_meta(autoscaler).name,
             WHY_TEXT(why, "up to %lld replicas", (long long)json_integer(autoscaler, "spec.maxReplicas", 0)));
    why->failed |= !source_get(why->source, &resource, why->namespace, name, why->arena, &target, why->err);
    if (!target) {
        why_link(why, kind->name, name, "missing");
        return why_cause(why, "Missing", WHY_TEXT(why, "%s %s does not exist.", kind->name, name),
                         "Create it, or correct spec.scaleTargetRef.");
    }
    struct workload workload;
    if (why_follow_if_stuck(why, target) ||
        !why_decode(why, autoscaler_at_maximum(autoscaler, target, why->arena), &workload))
        return why->reason != NULL;
    struct lack lack = why_lack(why, &workload, why_pods_of(why, &workload), false);
    why_link(why, kind->name, name,
             WHY_TEXT(why, "%lld of at most %lld pods exist", (long long)(lack.wanted - lack.total),
                      (long long)lack.wanted));
    return why_lack_refused(why, &lack, target);
}
