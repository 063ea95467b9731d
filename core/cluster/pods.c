#include "cluster/pods.h"

#include "cluster/gangs.h"
#include "cluster/nodes.h"
#include "cluster/private.h"
#include "cluster/resource_claims.h"
#include "cluster/unsettled.h"
#include "codec/pod.h"
#include "model/accelerator.h"
#include "model/key.h"

bool pods_guard_resource(const struct cluster *cluster, const char *resource) {
    return resource && (resource_is_guarded(resource, cluster->settings->resource_prefixes) ||
                        (cluster->settings->dra && str_starts(resource, DEVICE_CLASS_RESOURCE_PREFIX)));
}

bool pods_are_guarded(const struct cluster *cluster, struct amounts amounts) {
    for (size_t i = 0; i < amounts.count; i++)
        if (pods_guard_resource(cluster, amounts.items[i].name))
            return true;
    return false;
}

bool pods_have_accelerators(const struct cluster *cluster, struct amounts amounts) {
    for (size_t i = 0; i < amounts.count; i++)
        if (resource_is_guarded_accelerator(amounts.items[i].name, cluster->settings->resource_prefixes) ||
            (pods_guard_resource(cluster, amounts.items[i].name) && !name_is_of_other_device(amounts.items[i].name)))
            return true;
    return false;
}

const struct account *pods_next_claim(const struct account *pod, const char **cursor) {
    for (*cursor = str_or(*cursor, pod->object->owner); *(*cursor += strlen(*cursor) + 1);) {
        const struct account *claim = accounts_find(pod->tenant, KIND_RESOURCE_CLAIM, *cursor);
        if (claim && claim->object)
            return claim;
    }
    return NULL;
}

/* No one checks the owner of a pod that has only claims. But where there are VMIs, a false one has it collected. */
bool pods_may_be_ended(const struct cluster *cluster, const struct account *account) {
    const struct stored *pod = account->object;
    return pod && account_kind(account) == KIND_POD && !pod->mirror &&
           !(pod->launcher && (pod->launcher->guarded || !cluster_lacks_kind(cluster, KIND_VMI))) &&
           !settings_exempt(cluster->settings, account->tenant->name);
}

int64_t pods_max_runtime(const struct cluster *cluster, const struct account *pod) {
    if (!pod->tenant->max_runtime.seconds || !pods_may_be_ended(cluster, pod))
        return 0;
    const char *cursor = NULL;
    const struct account *with_gpus = pod;
    while (with_gpus && !with_gpus->object->accelerators)
        with_gpus = pods_next_claim(pod, &cursor);
    return with_gpus ? pod->tenant->max_runtime.seconds : 0;
}

int64_t pods_deadline_due(const struct cluster *cluster, const struct account *pod) {
    int64_t most = pods_max_runtime(cluster, pod);
    return most && (!pod->object->deadline_s || pod->object->deadline_s > most) ? most : 0;
}

int64_t pods_runtime_ms(const struct cluster *cluster, const struct account *pod) {
    int64_t due_s = pod->object->placed_at ? 0 : pods_deadline_due(cluster, pod);
    int64_t seconds = due_s ? due_s : pod->object->deadline_s;
    return seconds ? (seconds + pod->object->grace_s) * SECOND_MS : 0;
}

/* Without memory for it, the hours end now. */
static void note_late_end(struct cluster *cluster, const struct account *account, int64_t at) {
    struct late_end *end = &cluster->late_end;
    end->charge.count = 0;
    end->tenant = account_add_metered(account, &end->charge) ? account->tenant : NULL;
    end->user = facts_user(account->object->facts);
    end->at = max64(at, account->object->placed_at);
}

struct late_end pods_take_late_end(struct cluster *cluster) {
    struct late_end end = cluster->late_end;
    cluster->late_end.tenant = NULL;
    return end;
}

static enum intake keep_pod(struct cluster *cluster, const struct arrival *arrival, const struct pod *pod) {
    bool placed = pod->facts.node && !pod->finished, owned = decode_vmi_owner(arrival->object) != NULL;
    struct node_record *node = placed ? nodes_get(cluster, pod->facts.node) : NULL;
    struct launcher *launcher = owned ? launcher_decode(arrival->object, false) : NULL;
    bool queued = pod->queued || (!pod->facts.node && !owned && pod_is_unschedulable(arrival->object));
    struct waiting_pod *waiting = queued ? waiting_new(arrival) : NULL;
    struct stored *object =
        (placed && !node) || (owned && !launcher) || (queued && !waiting) ? NULL : stored_new(arrival, &pod->facts);
    struct account *account =
        object ? accounts_open(cluster, KIND_POD, arrival->meta.namespace, arrival->meta.name) : NULL;
    if (!account) {
        launcher_free(launcher);
        waiting_free(cluster, waiting);
        free(object);
        return INTAKE_NO_MEMORY;
    }
    if (launcher) {
        launcher->guarded = pods_are_guarded(cluster, pod->facts.amounts);
        launcher->created_ms = arrival->meta.created_ms;
    }
    if (account->tenant->unsettled && !account->object)
        unsettled_forget(cluster, arrival->meta.namespace, arrival->meta.name);
    object->priority = pod->priority;
    object->created_at = (uint32_t)(arrival->meta.created_ms / SECOND_MS);
    object->finished = pod->finished;
    object->disrupted = pod_is_disrupted(arrival->object);
    account->tenant->branch.lowest_priority = (int32_t)min64(account->tenant->branch.lowest_priority, pod->priority);
    object->deadline_s = pod->deadline_s;
    object->grace_s = pod->grace_s;
    object->mirror = pod->mirror;
    object->accelerators = pods_have_accelerators(cluster, pod->facts.amounts);
    object->waiting = waiting;
    object->launcher = launcher;
    object->charged = pod_is_charged(pod);
    object->awaits_kubelet = pod->awaits_kubelet;
    object->overdue_ms = object->charged ? pod->overdue_ms : 0;
    if (pod->facts.node)
        stored_place(object, pod->placed_ms, arrival->now);
    object->ended_at = (uint32_t)(max64(0, min64(pod->ended_ms / SECOND_MS, UINT32_MAX)));
    /* A kubelet may report an end long after it. A launcher's charge may be shared with claims, which go on. */
    const struct stored *old = account->object;
    if (pod->all_ended && old && old->charged && !old->launcher && str_eq(old->uid, object->uid))
        note_late_end(cluster, account, object->ended_at);
    account_set_object(cluster, account, object, node);
    resource_claims_recharge(cluster, arrival->meta.namespace,
                             json_text(arrival->object, "status.extendedResourceClaimStatus.resourceClaimName"));
    return INTAKE_SAME;
}

static enum intake put_pod(struct cluster *cluster, const struct arrival *arrival) {
    struct arena arena = {0};
    struct pod pod;
    enum intake intake = INTAKE_NO_MEMORY;
    if (pod_decode(arrival->object, &arena, &pod) && pod.queued)
        gate_add_recorded(arrival->object, &arena, &pod.facts);
    if (!arena.failed)
        intake = pod.matters || (pod.runs_on_claims && cluster->settings->dra) ? keep_pod(cluster, arrival, &pod)
                                                                               : accounts_remove(cluster, arrival);
    arena_free(&arena);
    return intake;
}

const struct intake_ops pod_intake = {put_pod, accounts_remove, accounts_sweep_plain};
