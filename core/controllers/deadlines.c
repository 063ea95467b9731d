/* Holds the pods that have a node to their tenant's maxRuntime, where admission and the kubelet could not: a pod may
 * name a ResourceClaim that is made only later, or take a grace period of years to stop. */
#include "cluster/pods.h"
#include "controllers/private.h"
#include "controllers/releases.h"

enum { LOOK_EVERY_MS = 2 * SECOND_MS, ASK_AGAIN_MS = 30 * SECOND_MS, MAX_CALLS = 8 };
enum { LEFT_TO_KUBELET_MS = MINUTE_MS }; /* However short queue.evictionDeadline is. */

static void write_deadline(struct cluster *cluster, const struct account *pod, int64_t seconds) {
    struct eviction_state *state = evictions_state(pod->object);
    int64_t now_ms = cluster_now(cluster).ms;
    if (!state || (state->deadline_asked_ms && now_ms < state->deadline_asked_ms + ASK_AGAIN_MS) ||
        client_in_flight(cluster) >= MAX_CALLS)
        return;
    state->deadline_asked_ms = now_ms;
    struct buf body = {0};
    buf_puts(&body, "{\"metadata\":{");
    json_put_member(&body, "uid", pod->object->uid);
    buf_printf(&body, "},\"spec\":{\"activeDeadlineSeconds\":%lld}}", (long long)seconds);
    client_send(cluster, &(struct call_request){"PATCH", KIND_POD, .namespace = pod->tenant->name,
                                                .name = account_name(pod), .content_type = MERGE_PATCH, .body = &body});
}

/* A pod that ran before the value was in force keeps the time that it had. */
static void look_at(struct releases *releases, struct account *pod) {
    struct cluster *cluster = releases->cluster;
    const struct stored *object = pod->object;
    int64_t most_s = pods_max_runtime(cluster, pod);
    if (!most_s || !object->charged || !object->placed_at)
        return;
    int64_t ended_ms = (object->placed_at + max64(most_s, object->deadline_s)) * SECOND_MS;
    int64_t patience_ms = max64(LEFT_TO_KUBELET_MS, cluster_settings(cluster)->eviction_deadline_ms);
    if (object->placed_at > pod->tenant->max_runtime.since_s && pods_deadline_due(cluster, pod))
        write_deadline(cluster, pod, most_s);
    else if (object->deadline_s && cluster_now(cluster).unix_ms >= ended_ms + patience_ms)
        evictions_evict(releases, pod, (struct eviction){REASON_MAX_RUNTIME, .since_ms = ended_ms});
}

int64_t deadlines_step(struct releases *releases) {
    struct tenant *tenant = tenants_listed(releases->cluster, WITH_MAX_RUNTIME);
    int64_t now_ms = cluster_now(releases->cluster).ms;
    if (!tenant || now_ms < releases->deadlines_at_ms)
        return tenant ? releases->deadlines_at_ms : NEVER;
    for (; tenant; tenant = tenant->lists[WITH_MAX_RUNTIME].next)
        if (tenant->due == DUE_NOTHING && !budget_faulty(&tenant->branch))
            for (struct account *account = tenant->accounts; account; account = account->hh.next)
                look_at(releases, account);
    return releases->deadlines_at_ms = now_ms + LOOK_EVERY_MS;
}
