/* health.c: what goes wrong with an object that was admitted: it is being deleted, or its node, its containers or
 * its devices have failed. */
#include "cli/why/why.h"
#include "codec/fields.h"

static const cJSON *event_of(const struct why *why, const cJSON *pod, const char *reason) {
    return why_event(why, "Pod", decode_meta(pod).name, reason);
}

bool why_terminating(struct why *why, const cJSON *object) {
    const char *kind = json_text(object, "kind"), *name = decode_meta(object).name, *finalizers = NULL;
    const cJSON *each;
    cJSON_ArrayForEach (each, json_list(object, "metadata.finalizers"))
        finalizers = WHY_TEXT(why, "%s%s%s", str_or(finalizers, " It stays until these finalizers are removed: "),
                              finalizers ? ", " : "", str_or(cJSON_GetStringValue(each), ""));
    return why_cause(
        why, "Terminating",
        WHY_TEXT(why, "%s %s is being deleted.%s%s", kind, name, str_or(finalizers, ""), finalizers ? "." : ""),
        str_eq(kind, "ResourceClaim")
            ? "No new pod can use it. End the pods that have it, wait until it is gone, and create it again."
            : "A deletion cannot be undone: wait until it is gone, and create it again if it is needed.");
}

static bool node_lost(struct why *why, const char *node, const char *state) {
    why_link(why, "Node", node, state);
    return why_cause(
        why, "NodeLost", WHY_TEXT(why, "Its node %s is %s.", node, state),
        "Bring the node back. If it is off for good, delete its pods with --force, so that they are made anew.");
}

bool why_node_lost(struct why *why, const char *node) {
    if (!node || !*node || !why_knows_nodes(why) || strings_have(why->ready_nodes, node))
        return false;
    return node_lost(why, node, strings_have(why->unready_nodes, node) ? "not Ready" : "gone");
}

/* Until a kubelet has failed at something, a container that is being made is only slow. */
static const char *kubelets_failure(const struct why *why, const cJSON *pod) {
    static const char *const reasons[] = {"FailedPrepareDynamicResources", "FailedCreatePodSandBox", "FailedMount",
                                          "FailedAttachVolume"};
    const char *message = NULL;
    for (size_t i = 0; !message && i < ARRAY_LEN(reasons); i++)
        message = json_text(event_of(why, pod, reasons[i]), "message");
    return message;
}

static bool container_waits(struct why *why, const cJSON *pod, const cJSON *status) {
    const char *reason = json_text(status, "state.waiting.reason");
    const char *message = str_or(json_text(status, "state.waiting.message"), "no message");
    if (str_eq(reason, "ContainerCreating") || str_eq(reason, "PodInitializing"))
        message = why_condition(pod, "PodReadyToStartContainers", "True") ? NULL : kubelets_failure(why, pod);
    return reason && message &&
           why_cause(why, "ContainerWaiting",
                     WHY_TEXT(why, "Container %s: %s: %s", str_or(json_text(status, "name"), ""), reason, message),
                     "It was admitted and has a node, so no budget is in the way: see its logs and Events.");
}

static bool device_is_unhealthy(struct why *why, const cJSON *status) {
    const cJSON *resource, *device;
    cJSON_ArrayForEach (resource, json_list(status, "allocatedResourcesStatus"))
        cJSON_ArrayForEach (device, json_list(resource, "resources"))
            if (str_eq(json_text(device, "health"), "Unhealthy"))
                return why_cause(why, "DeviceUnhealthy",
                                 WHY_TEXT(why, "Container %s: its device %s of %s is unhealthy.",
                                          str_or(json_text(status, "name"), ""),
                                          str_or(json_text(device, "resourceID"), ""),
                                          str_or(json_text(resource, "name"), "")),
                                 "Delete the pod, so that the next gets another device, and tell the platform team.");
    return false;
}

bool why_pod_node_lost(struct why *why, const cJSON *pod) {
    const char *node = json_text(pod, "spec.nodeName");
    if (why_knows_nodes(why))
        return why_node_lost(why, node);
    /* Kubernetes tells the pods of a node that falls silent, so a tenant can know without reading nodes. */
    return node && !why_condition(pod, "Ready", "True") &&
           str_eq(json_text(event_of(why, pod, NULL), "reason"), "NodeNotReady") && node_lost(why, node, "not Ready");
}

bool why_pod_fails(struct why *why, const cJSON *pod) {
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses"};
    const cJSON *status, *unready = why_condition(pod, "Ready", "False");
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        cJSON_ArrayForEach (status, json_list(pod, lists[i]))
            if (device_is_unhealthy(why, status) || container_waits(why, pod, status))
                return true;
    const char *phase = json_text(pod, "status.phase");
    return (str_eq(phase, "Unknown") || (unready && str_eq(phase, "Running"))) &&
           why_cause(why, "NotReady",
                     WHY_TEXT(why, "It is not Ready: %s", str_or(json_text(unready, "message"), "no reason is given.")),
                     "No budget is in the way: see its logs and Events.");
}

/* The Event is on the pod and on its owner. A kubelet has one with the same reason. */
void why_find_eviction(struct why *why) {
    const cJSON *event = NULL;
    for (size_t i = why->reason ? why->link_count : 0; !event && i-- > 0;) {
        event = why->links[i].name ? why_event(why, why->links[i].kind, why->links[i].name, "Evicted") : NULL;
        event = strstr(str_or(json_text(event, "source.component"), ""), "bursar") ? event : NULL;
    }
    if (!event)
        return;
    const struct why_link *last = &why->links[why->link_count - 1];
    bool has_ended = str_eq(why->reason, "Terminating") || str_eq(why->reason, "Failed");
    if (has_ended && str_eq(last->kind, "Pod") && str_eq(json_text(event, "involvedObject.kind"), "Pod")) {
        why->help_count = 0;
        why_ours(why, "Evicted", json_text(event, "message"), NULL, 0);
    } else {
        why->message = WHY_TEXT(why, "%s\nEarlier: %s", why->message, json_text(event, "message"));
    }
}
