/* waiting.c: what a pod at the gate of the queue waits for. */
#include "cli/why/why.h"
#include "explain/queue.h"
#include "model/room.h"

static const char *const REMEDIES[][2] = {
    {REASON_OVER_BUDGET, "Wait: it starts by itself when there is room and it is its turn."},
    {REASON_PERSONAL_LIMIT, "Wait: it starts by itself when enough of the same person's work has ended."},
    {REASON_ROOM_KEPT, "Wait: room is being kept for a job that has waited longer. `bursar queue` lists them."},
    {REASON_EVICTING, "Wait: it starts by itself once the evicted pods have stopped."},
    {REASON_TOO_LARGE, "Or ask for less: it cannot start under that limit, however long it waits."},
    {REASON_NODES, "Wait, or free or add nodes: see `bursar capacity`."},
    {REASON_ITS_TURN, "If that lasts, the platform team can run `bursar doctor`."},
};

/* With no `price`, the job is so many `pods` like this one. */
static bool tell(struct why *why, const char *reason, const char *message, const cJSON *pod, int64_t pods,
                 const struct tally *price) {
    why->price = price;
    why_ours(why, str_eq(reason, REASON_TOO_LARGE) ? REASON_OVER_BUDGET : reason, message, pod, pods);
    why->price = NULL;
    why->reason = reason;
    why->waits = true;
    for (size_t i = 0; i < ARRAY_LEN(REMEDIES); i++)
        if (str_eq(reason, REMEDIES[i][0]))
            why_help(why, REMEDIES[i][1]);
    return true;
}

bool why_would_wait(struct why *why, const struct verdict *verdict, const cJSON *object, int64_t count) {
    struct gang_room room = room_parse(verdict->wait_room, why->arena);
    struct tally price = {0};
    why->arena->failed |= !room_price(cluster_pricing(engine_cluster(offline_engine(why->cluster))), &room, &price) ||
                          !explain_mark_price(engine_explainer(offline_engine(why->cluster)), object, &price);
    tell(why, verdict->wait_reason, verdict->wait_text, object, count, room.pods ? &price : NULL);
    tally_free(&price);
    return true;
}

bool why_evicts(struct why *why, const cJSON *pod) {
    if (!why->cluster)
        return false;
    why->failed |= !offline_settle(why->cluster, why->err);
    return explain_pod_evicts(engine_explainer(offline_engine(why->cluster)), why->namespace, decode_meta(pod).name) &&
           tell(why, REASON_EVICTING, "It has its budget, and preemptible pods are being evicted from a node for it.",
                pod, 1, NULL);
}

struct told {
    struct why *why;
    struct meta pod;
    const char *reason, *message;
};

static bool note_event(void *context, const struct manifest *manifest, struct error *err) {
    (void)err;
    struct told *told = context;
    const cJSON *event = manifest->object;
    bool large = str_eq(json_text(event, "reason"), REASON_TOO_LARGE);
    if (str_eq(json_text(event, "involvedObject.uid"), told->pod.uid) &&
        (large || str_eq(json_text(event, "reason"), REASON_WAITING))) {
        told->reason = large ? REASON_TOO_LARGE : REASON_WAITING;
        told->message = arena_strdup(told->why->arena, json_text(event, "message"));
    }
    return true;
}

/* Someone who cannot read the cluster has only the Event from when the pod joined the queue. */
static bool explain_by_event(struct why *why, const cJSON *pod) {
    static const struct resource events = {"Event", "events", {"v1"}};
    struct told told = {why, decode_meta(pod), REASON_WAITING, "It waits in the queue for its budget."};
    struct listing listing = {why->namespace, .fields = WHY_TEXT(why, "involvedObject.uid=%s", told.pod.uid),
                              .each = note_event, .context = &told};
    if (!strings_have(why->unread, "Event"))
        why->failed |= !source_list(why->source, &events, listing, why->err);
    why_link(why, "Pod", told.pod.name, "waits in the queue");
    return why_cause(
        why, told.reason, told.message,
        str_eq(told.reason, REASON_TOO_LARGE)
            ? "Ask for less, or ask the platform team to raise that limit."
            : WHY_TEXT(why, "Wait: it starts by itself. `bursar queue -n %s` shows its place.", why->namespace));
}

bool why_waits(struct why *why, const cJSON *pod) {
    if (gate_index(pod, BUDGET_GATE) < 0 || json_count(json_list(pod, "spec.schedulingGates")) > 1 ||
        why_is_terminating(pod))
        return false;
    if (!why->cluster)
        return explain_by_event(why, pod);
    struct explainer *explainer = engine_explainer(offline_engine(why->cluster));
    why->failed |= !offline_settle(why->cluster, why->err);
    const char *name = decode_meta(pod).name;
    const struct waiting_job *job = waiting_job_of(explainer, why->namespace, name, why->arena);
    if (!job)
        return false;
    why_link(why, "Pod", name,
             job->position ? WHY_TEXT(why, "waits in the queue, at position %lld", (long long)job->position)
                           : "not in the queue yet");
    if (!job->position && why_follow_resource_claims(why, pod))
        return true;
    return tell(why, job->reason, waiting_job_message(explainer, job, why->arena), pod, job->pods,
                job->job ? job_price(job->job) : NULL);
}
