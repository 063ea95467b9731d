/* follow.c: walks from an object down to where it is stuck.
 * Each follower adds its object to the chain, and returns whether it found a cause there or below. */
#include <stdlib.h>

#include "cli/shared/workloads.h"
#include "cli/why/why.h"
#include "codec/gate.h"
#include "codec/launcher.h"
#include "codec/workload.h"

// NOLINTBEGIN(misc-no-recursion): each kind leads only to kinds below it.

static bool follow(struct why *why, const cJSON *object);

static const char *kind_of(const cJSON *object) {
    return json_text(object, "kind");
}

static const char *name_of(const cJSON *object) {
    return decode_meta(object).name;
}

static const char *phase_of(const cJSON *object) {
    return str_or(json_text(object, "status.phase"), "Pending");
}

static void link_to(struct why *why, const cJSON *object, const char *state) {
    why_link(why, kind_of(object), name_of(object), state);
}

static const char *last_warning(const struct why *why, const cJSON *object, const char *reason) {
    return json_text(why_event(why, kind_of(object), name_of(object), reason), "message");
}

static bool is_over(const cJSON *object) {
    return str_eq(phase_of(object), "Succeeded") || str_eq(phase_of(object), "Failed") ||
           why_condition(object, "Complete", "True") || why_condition(object, "Failed", "True") ||
           why_is_terminating(object);
}

static bool owns(const cJSON *parent, const cJSON *child) {
    const cJSON *owner = decode_owner(child);
    const char *uid = decode_meta(parent).uid, *wanted = str_or(json_text(owner, "uid"), "");
    return str_eq(json_text(owner, "name"), name_of(parent)) && str_eq(json_text(owner, "kind"), kind_of(parent)) &&
           (!*uid || !*wanted || str_eq(uid, wanted));
}

/* A snapshot may lack the ReplicaSets between a Deployment and its pods. */
static bool owns_through_replica_set(struct why *why, const cJSON *parent, const cJSON *pod) {
    const char *hash = str_eq(kind_of(parent), "Deployment") ? decode_label(pod, "pod-template-hash") : NULL;
    return hash && str_eq(json_text(decode_owner(pod), "name"), WHY_TEXT(why, "%s-%s", name_of(parent), hash));
}

struct children {
    const cJSON **items;
    size_t count;
};

static int newest_first(const void *a, const void *b) {
    struct meta left = decode_meta(*(const cJSON *const *)a), right = decode_meta(*(const cJSON *const *)b);
    return left.created_ms != right.created_ms ? (left.created_ms < right.created_ms) * 2 - 1
                                               : strcmp(left.name, right.name);
}

static bool is_live(const cJSON *object) {
    return !is_over(object);
}

static struct children children_that(struct why *why, const cJSON *parent, const char *kind,
                                     bool (*wanted)(const cJSON *object)) {
    struct children found = {ARENA_NEW(why->arena, const cJSON *, why->object_count), 0};
    for (size_t i = 0; found.items && i < why->object_count; i++) {
        const cJSON *each = why->objects[i];
        if (str_eq(kind_of(each), kind) && wanted(each) &&
            (owns(parent, each) || (str_eq(kind, "Pod") && owns_through_replica_set(why, parent, each))))
            found.items[found.count++] = each;
    }
    if (found.count)
        qsort(found.items, found.count, sizeof(const cJSON *), newest_first);
    return found;
}

static struct children children_of(struct why *why, const cJSON *parent, const char *kind) {
    return children_that(why, parent, kind, is_live);
}

bool why_follow_if_stuck(struct why *why, const cJSON *object) {
    size_t length = why->link_count;
    if (follow(why, object))
        return true;
    why->link_count = length;
    return false;
}

static bool follow_any(struct why *why, struct children children) {
    for (size_t i = 0; i < children.count; i++)
        if (why_follow_if_stuck(why, children.items[i]))
            return true;
    return false;
}

/* Some controllers make no new pod until the old one is gone. */
static bool follow_terminating_pods(struct why *why, const cJSON *maker) {
    return follow_any(why, children_that(why, maker, "Pod", why_is_terminating));
}

/* Whether it would be refused if it were created now, with its own charge taken out. */
static bool refused_anew(struct why *why, const cJSON *object) {
    if (!why->cluster || !offline_takes(&why->source->settings, kind_named(kind_of(object))))
        return false;
    why->failed |= !offline_remove(why->cluster, object, why->err);
    struct attempt attempt = {object, {.gates = GATES_LIFTED}, 1, .engine_only = true};
    if (why_refused(why, &attempt))
        return true;
    why->failed |= !offline_put(why->cluster, object, why->err);
    return false;
}

static bool missing(struct why *why, const char *kind, const char *name, const char *help) {
    if (strings_have(why->unread, kind) || (why->cluster && !offline_takes(&why->source->settings, kind_named(kind))))
        return false;
    why_link(why, kind, name, "missing");
    return why_cause(why, "Missing", WHY_TEXT(why, "%s %s does not exist.", kind, name), help);
}

static bool follow_gpu_claim(struct why *why, const cJSON *claim) {
    const cJSON *waiting = why_condition(claim, "Waiting", "True");
    const char *phase = phase_of(claim), *node = json_text(claim, "status.nodeName");
    bool pending = str_eq(phase, "Pending");
    link_to(why, claim, node && *node ? WHY_TEXT(why, "%s on node %s", phase, node) : phase);
    if (waiting)
        return why_ours(why, str_or(json_text(waiting, "reason"), "Waiting"), json_text(waiting, "message"),
                        pending ? claim : NULL, 1);
    if (!pending && !str_eq(phase, "Lost"))
        return why_node_lost(why, node);
    return (pending && refused_anew(why, claim)) ||
           why_cause(why, "NotPlacedYet", "bursar has not placed it, and has given no reason yet.",
                     "If that lasts, the platform team can run `bursar doctor`.");
}

static bool follow_references(struct why *why, const char *vmi, struct references references) {
    for (size_t i = 0; i < references.count; i++) {
        const char *held = references.items[i].claim;
        const char *name = held ? held : WHY_TEXT(why, "%s", template_claim_name(vmi, i).text);
        const cJSON *claim = why_find(why, "GPUClaim", name);
        claim = claim ? claim : why_find(why, "GPUDevice", name);
        if (claim ? why_follow_if_stuck(why, claim)
                  : held && missing(why, "GPUClaim", name, "Create the claim, or correct the VM's annotation."))
            return true;
    }
    return false;
}

static bool follow_our_gate(struct why *why, const cJSON *pod) {
    const char *name = str_or(json_text(decode_vmi_owner(pod), "name"), "");
    const cJSON *vmi = why_find(why, "VirtualMachineInstance", name);
    const char *annotation = decode_annotation(vmi ? vmi : pod, REFERENCES_ANNOTATION);
    if (follow_references(why, name, references_parse(annotation, why->arena)))
        return true;
    const cJSON *event = why_event(why, "VirtualMachineInstance", name, NULL);
    if (event)
        return why_ours(why, str_or(json_text(event, "reason"), "Waiting"), json_text(event, "message"), NULL, 0);
    return why_cause(why, "SchedulingGate", "It waits behind " CLAIMS_GATE " until its claims are on one node.",
                     "If that lasts, the platform team can run `bursar doctor`.");
}

static bool follow_gates(struct why *why, const cJSON *pod) {
    link_to(why, pod, "Pending, behind a scheduling gate");
    if (pod_gate_index(pod) >= 0)
        return follow_our_gate(why, pod);
    const cJSON *gates = json_list(pod, "spec.schedulingGates");
    const char *gate = str_or(json_text(cJSON_GetArrayItem(gates, gate_index(pod, BUDGET_GATE) == 0), "name"), "");
    const char *waits = WHY_TEXT(why, "It waits behind the scheduling gate %s, which is not bursar's.", gate);
    why_help(why, str_starts(gate, "kueue.x-k8s.io/")
                      ? WHY_TEXT(why, "Kueue lifts it: see `kubectl get workloads -n %s`.", why->namespace)
                      : "Whoever set the gate has to lift it.");
    if (gate_index(pod, BUDGET_GATE) >= 0)
        waits = WHY_TEXT(why, "%s\nIt then joins the queue for its budget.", waits);
    else if (refused_anew(why, pod))
        waits = WHY_TEXT(why, "%s\nLifting the gate would be refused now: %s", waits, why->message);
    return why_cause(why, "SchedulingGate", waits, NULL);
}

/* The name of the claim that was made for an entry of spec.resourceClaims; "" if it needs none, NULL if none is made.
 */
static const char *claim_made_for(const cJSON *pod, const char *entry) {
    const cJSON *status;
    cJSON_ArrayForEach (status, json_list(pod, "status.resourceClaimStatuses"))
        if (str_eq(json_text(status, "name"), entry))
            return str_or(json_text(status, "resourceClaimName"), "");
    return NULL;
}

static bool follow_template(struct why *why, const cJSON *pod, const char *name) {
    const cJSON *template = why_find(why, "ResourceClaimTemplate", name);
    const char *recorded = last_warning(why, pod, "FailedResourceClaimCreation");
    size_t length = why->link_count;
    if (!template)
        return missing(why, "ResourceClaimTemplate", name, "Create it, or correct the pod's spec.resourceClaims.") ||
               (recorded && why_recorded(why, recorded));
    link_to(why, template, "no claim has been made from it");
    struct attempt attempt = {json_map(template, "spec"),
                              {"ResourceClaim", json_text(template, "apiVersion"),
                               .name = WHY_TEXT(why, "%.200s-next", name), .controller = pod},
                              1,
                              .recorded = recorded};
    if (why_refused(why, &attempt))
        return true;
    why->link_count = length;
    return false;
}

bool why_follow_resource_claims(struct why *why, const cJSON *pod) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(pod, "spec.resourceClaims")) {
        const char *template = json_text(entry, "resourceClaimTemplateName");
        const char *name =
            template ? claim_made_for(pod, json_text(entry, "name")) : json_text(entry, "resourceClaimName");
        const cJSON *claim = why_find(why, "ResourceClaim", name);
        if (why_is_terminating(claim))
            return follow(why, claim);
        if (!str_eq(phase_of(pod), "Pending")) /* It has its devices, whatever the files leave out. */
            continue;
        if (template && !name && follow_template(why, pod, template))
            return true;
        if (name && *name && !claim &&
            missing(why, "ResourceClaim", name, "Create it, or correct the pod's spec.resourceClaims."))
            return true;
    }
    return false;
}

static bool follow_unplaced(struct why *why, const cJSON *pod) {
    link_to(why, pod, why_is_manifest(pod) ? "not created yet" : "Pending, on no node");
    if ((why_is_manifest(pod) && refused_anew(why, pod)) || why_follow_resource_claims(why, pod) ||
        why_evicts(why, pod))
        return true;
    const char *scheduler = json_text(why_condition(pod, "PodScheduled", "False"), "message");
    struct buf text = {0};
    if (why_knows_nodes(why))
        why->arena->failed |= !explain_pod_fit(engine_explainer(offline_engine(why->cluster)), pod, &text);
    if (text.length && scheduler)
        buf_printf(&text, "\nThe scheduler says: %s", scheduler);
    if (text.length)
        why_ours(why, "NoNodeFits", buf_text(&text), NULL, 0);
    else if (scheduler)
        why_cause(why, "Unschedulable", WHY_TEXT(why, "The scheduler says: %s", scheduler),
                  json_list(pod, "spec.resourceClaims")
                      ? "No budget is in the way. For the devices that are free, see `bursar pools`."
                      : "No budget is in the way: ask for less, or free or add what the scheduler lacks.");
    else if (!why_is_manifest(pod))
        why_cause(why, "NotScheduledYet",
                  WHY_TEXT(why, "It was admitted, and the scheduler %s has not looked at it yet.",
                           str_or(json_text(pod, "spec.schedulerName"), "default-scheduler")),
                  "If that lasts, check that this scheduler runs.");
    buf_free(&text);
    return why->reason != NULL;
}

static bool follow_pod(struct why *why, const cJSON *pod) {
    const char *node = json_text(pod, "spec.nodeName"), *phase = phase_of(pod);
    if (is_over(pod)) {
        link_to(why, pod, why_is_terminating(pod) ? "Terminating" : phase);
        if (why_is_terminating(pod))
            return why_pod_node_lost(why, pod) || why_terminating(why, pod);
        return str_eq(phase, "Failed") &&
               why_cause(why, "Failed", str_or(json_text(pod, "status.message"), "It was admitted, ran and failed."),
                         "No budget is in the way: see its logs and Events.");
    }
    if (json_count(json_list(pod, "spec.schedulingGates")))
        return why_waits(why, pod) || follow_gates(why, pod);
    if (!node || !*node)
        return follow_unplaced(why, pod);
    link_to(why, pod, WHY_TEXT(why, "%s on node %s", str_eq(phase, "Pending") ? "starting" : phase, node));
    return why_pod_node_lost(why, pod) || why_follow_resource_claims(why, pod) || why_pod_fails(why, pod);
}

static bool uses_claim(const cJSON *pod, const char *name) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_list(pod, "spec.resourceClaims"))
        if (str_eq(name, str_or(json_text(entry, "resourceClaimName"), claim_made_for(pod, json_text(entry, "name")))))
            return true;
    return false;
}

static bool follow_resource_claim(struct why *why, const cJSON *claim) {
    bool allocated = json_map(claim, "status.allocation") != NULL;
    link_to(why, claim, allocated ? "allocated" : "not allocated, as no pod that uses it has a node");
    if (why_is_manifest(claim) && refused_anew(why, claim))
        return true;
    for (size_t i = 0; i < why->object_count; i++)
        if (str_eq(kind_of(why->objects[i]), "Pod") && !is_over(why->objects[i]) &&
            uses_claim(why->objects[i], name_of(claim)) && why_follow_if_stuck(why, why->objects[i]))
            return true;
    return false;
}

/* A ReplicaSet keeps its last failure in a condition. Jobs and StatefulSets leave only an Event, which may be stale. */
static const char *creation_failure(const struct why *why, const cJSON *maker) {
    const char *kept = json_text(why_condition(maker, "ReplicaFailure", "True"), "message");
    return kept ? kept : last_warning(why, maker, "FailedCreate");
}

static bool try_pods(struct why *why, const cJSON *maker, const struct workload *workload, int64_t have,
                     int64_t wanted) {
    struct attempt attempt = {workload->groups->pod,
                              {"Pod", "v1", .name = WHY_TEXT(why, "%.200s-next", name_of(maker)), .controller = maker,
                               .volume_names = json_list(maker, "spec.volumeClaimTemplates")},
                              wanted - have,
                              .recorded = creation_failure(why, maker)};
    if (!why_refused(why, &attempt))
        return false;
    why->suggests_fewer = reason_is_over_limit(why->reason) && have + attempt.admitted > 0;
    if (why->suggests_fewer)
        why_help(why, WHY_TEXT(why, "Or run %lld at once instead of %lld.", (long long)have + attempt.admitted,
                               (long long)wanted));
    return true;
}

static bool follow_pods(struct why *why, const cJSON *maker, const struct workload *workload) {
    struct children pods = children_of(why, maker, "Pod");
    int64_t have = (int64_t)pods.count, wanted = workload->groups->count;
    if (json_integer(maker, "status.succeeded", 0) && !json_at(maker, "spec.completions"))
        wanted = have; /* Such a Job makes no pod after its first success. */
    link_to(why, maker, WHY_TEXT(why, "%zu of %lld pods exist", pods.count, (long long)wanted));
    bool in_order =
        str_eq(kind_of(maker), "StatefulSet") && !str_eq(json_text(maker, "spec.podManagementPolicy"), "Parallel");
    if (in_order && follow_any(why, pods))
        return true;
    for (size_t i = 0; i < pods.count; i++)
        if (gate_index(pods.items[i], BUDGET_GATE) >= 0 && why_follow_if_stuck(why, pods.items[i]))
            return true;
    if ((have < wanted && try_pods(why, maker, workload, have, wanted)) || follow_any(why, pods) ||
        (have < wanted && follow_terminating_pods(why, maker)))
        return true;
    return have < wanted && !why_is_manifest(maker) &&
           why_cause(why, "NotCreatedYet", "No refusal is known, and its controller has not made the other pods yet.",
                     in_order ? "Wait: a StatefulSet makes each pod once the one before it is Ready."
                              : "Wait, or see its Events.");
}

/* It lacks pods, though each of its ReplicaSets has all that it is meant to. */
static bool follow_idle_deployment(struct why *why, const cJSON *deployment, struct children sets) {
    for (size_t i = 0; i < sets.count; i++)
        if (follow_terminating_pods(why, sets.items[i]))
            return true;
    if (json_true(deployment, "spec.paused"))
        return why_cause(why, "Suspended", "It makes no ReplicaSet while spec.paused is true.",
                         "Set spec.paused to false.");
    return why_cause(why, "NotCreatedYet",
                     "No refusal is known, and its controller has not asked for the other pods yet.",
                     "Wait, or see its Events.");
}

static bool follow_deployment(struct why *why, const cJSON *deployment, const struct workload *workload) {
    struct children sets = children_of(why, deployment, "ReplicaSet");
    if (!sets.count)
        return follow_pods(why, deployment, workload);
    int64_t have = 0, wanted = workload->groups->count, active = 0;
    for (size_t i = 0; i < sets.count; i++) {
        have += (int64_t)children_of(why, sets.items[i], "Pod").count;
        active += json_integer(sets.items[i], "spec.replicas", 1) > 0;
    }
    link_to(why, deployment,
            WHY_TEXT(why, "%lld of %lld pods exist%s", (long long)have, (long long)wanted,
                     active > 1 ? ", in a rolling update" : ""));
    if (!follow_any(why, sets))
        return have < wanted && follow_idle_deployment(why, deployment, sets);
    if (active > 1 && (str_eq(why->reason, "OverBudget") || str_eq(why->reason, "RoomKept") ||
                       str_eq(why->reason, REASON_GUARANTEED))) {
        why->help_count -= why->suggests_fewer;
        why_help(why, "Or have old pods end first: set maxSurge to 0 and maxUnavailable to 1.");
    }
    if (active > 1 && str_eq(why->reason, "NoNodeFits"))
        why_help(why, "Or, if old pods have the GPUs, end them first: set maxSurge to 0 and maxUnavailable to 1.");
    return true;
}

static bool follow_job(struct why *why, const cJSON *job, const struct workload *workload) {
    const cJSON *failed = why_condition(job, "Failed", "True");
    bool complete = why_condition(job, "Complete", "True") != NULL;
    if (!failed && !complete && !workload->suspended)
        return follow_pods(why, job, workload);
    link_to(why, job, failed ? "Failed" : complete ? "Complete" : "suspended");
    if (failed)
        return why_cause(why, "Failed", json_text(failed, "message"), "See its Events, and the logs of its pods.");
    return !complete && why_cause(why, "Suspended", "It makes no pods while spec.suspend is true.",
                                  decode_label(job, "kueue.x-k8s.io/queue-name")
                                      ? "Kueue resumes it when its queue has room: see `kubectl get workloads`."
                                      : "Set spec.suspend to false.");
}

static bool follow_cron_job(struct why *why, const cJSON *cron, const struct workload *workload) {
    struct children jobs = children_of(why, cron, "Job");
    link_to(why, cron,
            jobs.count            ? WHY_TEXT(why, "%zu active %s", jobs.count, jobs.count == 1 ? "Job" : "Jobs")
            : workload->suspended ? "suspended"
                                  : "waits for its next run");
    if (jobs.count)
        return follow_any(why, jobs);
    if (workload->suspended)
        return why_cause(why, "Suspended", "It makes no pods while spec.suspend is true.",
                         "Set spec.suspend to false.");
    return try_pods(why, cron, workload, 0, workload->groups->count);
}

static bool try_launcher(struct why *why, const cJSON *vmi, const struct workload *workload, const char *recorded) {
    /* With references the launcher is gated, and its claims are what is charged. */
    if (workload->references.count)
        return (recorded && why_recorded(why, recorded)) || follow_references(why, name_of(vmi), workload->references);
    struct attempt attempt = {
        workload->groups->pod,
        {"Pod", "v1", .name = WHY_TEXT(why, "virt-launcher-%.200s-next", name_of(vmi)), .controller = vmi},
        1,
        .recorded = recorded,
        .engine_only = true};
    return why_refused(why, &attempt);
}

static bool follow_vmi(struct why *why, const cJSON *vmi, const struct workload *workload) {
    struct children pods = children_of(why, vmi, "Pod");
    link_to(why, vmi, phase_of(vmi));
    if (is_over(vmi))
        return str_eq(phase_of(vmi), "Failed") &&
               why_cause(why, "Failed", last_warning(why, vmi, NULL), "See its Events.");
    if (pods.count || str_eq(phase_of(vmi), "Running"))
        return follow_any(why, pods) || (!pods.count && follow_terminating_pods(why, vmi)) ||
               why_node_lost(why, json_text(vmi, "status.nodeName"));
    const char *recorded = json_text(why_condition(vmi, "Synchronized", "False"), "message");
    return try_launcher(why, vmi, workload, recorded ? recorded : last_warning(why, vmi, "FailedCreate")) ||
           (!why_is_manifest(vmi) &&
            why_cause(why, "NotCreatedYet", "No refusal is known, and KubeVirt has not made its pod yet.",
                      "See its Events."));
}

static bool follow_vm(struct why *why, const cJSON *vm, const struct workload *workload) {
    const cJSON *vmi = why_find(why, "VirtualMachineInstance", name_of(vm));
    const char *recorded = json_text(why_condition(vm, "Failure", "True"), "message");
    bool stopped = !vmi && !recorded && workload->suspended && !json_count(json_list(vm, "status.stateChangeRequests"));
    link_to(why, vm,
            str_or(json_text(vm, "status.printableStatus"), stopped ? "Stopped"
                                                            : vmi   ? "started"
                                                                    : "Starting"));
    if (vmi || stopped)
        return vmi && follow(why, vmi);
    struct attempt attempt = {workload->vmi,
                              {"VirtualMachineInstance", KUBEVIRT_API, why->namespace, name_of(vm), .controller = vm},
                              1,
                              .recorded = recorded,
                              .engine_only = true};
    return why_refused(why, &attempt) ||
           try_launcher(why, simulate_object(workload->vmi, attempt.overrides, why->arena), workload, NULL) ||
           (!why_is_manifest(vm) &&
            why_cause(why, "NotCreatedYet", "No refusal is known, and KubeVirt has not made its VMI yet.",
                      "See its Events."));
}

bool why_decode(struct why *why, const cJSON *object, struct workload *workload) {
    bool ok = object && source_decode_workload(why->source, object, NULL, why->arena, workload, why->err);
    if (ok && (workload->flaw || !workload->kind))
        ok = error_set(why->err, "%s %s: %s", kind_of(object), name_of(object),
                       str_or(workload->flaw, "bursar does not know the kind that it runs"));
    why->failed |= !ok;
    return ok;
}

static bool follow(struct why *why, const cJSON *object) {
    const char *kind = kind_of(object);
    if (why->failed || why->arena->failed)
        return false;
    if (str_eq(kind, "Pod"))
        return follow_pod(why, object);
    if (why_is_terminating(object)) {
        link_to(why, object, "Terminating");
        return why_terminating(why, object);
    }
    if (str_eq(kind, "ResourceClaim"))
        return follow_resource_claim(why, object);
    if (kind_is_claim(kind_named(kind)))
        return follow_gpu_claim(why, object);
    struct workloads *workloads = source_workloads(why->source, why->err);
    const struct workload_kind *scaled = workloads ? autoscaler_target(workloads, object) : NULL;
    if (scaled)
        return why_follow_autoscaler(why, object, scaled);
    struct workload workload;
    if (!why_decode(why, object, &workload))
        return false;
    if (workload.kind->key)
        return why_follow_roles(why, object, &workload);
    return (str_eq(kind, "Deployment")               ? follow_deployment
            : str_eq(kind, "Job")                    ? follow_job
            : str_eq(kind, "CronJob")                ? follow_cron_job
            : str_eq(kind, "VirtualMachine")         ? follow_vm
            : str_eq(kind, "VirtualMachineInstance") ? follow_vmi
                                                     : follow_pods)(why, object, &workload);
}

void why_follow(struct why *why, const cJSON *object) {
    if (!why_is_terminating(why->namespace_object)) {
        follow(why, object);
        return;
    }
    link_to(why, object, "in a namespace that is being deleted");
    follow(why, why->namespace_object);
}

// NOLINTEND(misc-no-recursion)
