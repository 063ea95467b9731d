/* Evicts pods through the Eviction API, and deletes those that outstay queue.evictionDeadline. Each write is
 * conditional on the version that was found to be preemptible, so it cannot hit a pod that has been made firm (Q5).
 * A pod that keeps changing would escape that. It first gets the condition DisruptionTarget, with which the webhook
 * lets nobody make it firm, and is evicted in any version once the cache shows it with that and still preemptible. */
#include "base/log.h"
#include "cluster/gangs.h"
#include "controllers/private.h"
#include "explain/waiting.h"

enum { MAX_UNDER_WAY = 64, CHECK_HOLDS_MS = 30 * SECOND_MS };
enum { SHORTEST_GRACE_MS = 30 * SECOND_MS }; /* For a pod that was asked to go only shortly before the deadline. */

enum { MAX_CONFLICTS = 3 };

enum step { STEP_CHECK, STEP_EVICT, STEP_MARK, STEP_DELETE, STEP_HURRY };

/* The pod may have left the cache by the answer. */
struct attempt {
    struct arena arena;
    enum step step;
    rv_t rv;         /* 0 for any version. */
    int64_t grace_s; /* 0 for the pod's own. */
    const char *uid, *owner, *reason, *text;
};

static void note_answer(struct eviction_state *state, enum step step, int status, int64_t now_ms) {
    bool done = status / 100 == 2, answered = status && status != 404 && status != 409;
    state->under_way = false;
    if (answered && step <= STEP_EVICT) {
        state->shielded_until_ms = done ? 0 : now_ms + CHECK_HOLDS_MS;
        state->checked_ms = now_ms;
    }
    state->conflicts += status == 409;
    state->marked |= done && step == STEP_MARK;
    state->evicted |= done && (step == STEP_EVICT || step == STEP_DELETE);
    state->hurried |= done && step == STEP_HURRY;
    if (done && step != STEP_MARK)
        state->asked_ms = 0;
}

static void on_answer(void *caller, const struct call_request *request, const struct call_result *result) {
    struct releases *releases = caller;
    struct cluster *cluster = releases->cluster;
    struct attempt *attempt = request->context;
    const struct account *pod = accounts_find(tenants_find(cluster, request->namespace), KIND_POD, request->name);
    int status = result->status;
    releases->evictions_under_way--;
    releases->seen_changes = 0;
    if (pod && pod->object && pod->object->eviction && str_eq(pod->object->uid, attempt->uid))
        note_answer(pod->object->eviction, attempt->step, status, cluster_now(cluster).ms);
    if (status / 100 == 2 && (attempt->step == STEP_EVICT || attempt->step == STEP_DELETE)) {
        releases->evicted++;
        log_info("evicted", "namespace", request->namespace, "name", request->name, "reason", attempt->reason);
        client_announce_with_owner(cluster,
                                   (struct notice){KIND_POD, request->namespace, request->name, attempt->uid, "Evicted",
                                                   .text = attempt->text},
                                   attempt->owner);
    } else if (status / 100 != 2 && status != 404 && status != 409 && status != 429 && client_is_connected(cluster)) {
        log_warn("a pod could not be evicted", "namespace", request->namespace, "name", request->name, "error",
                 result->error);
    }
    arena_free(&attempt->arena);
}

/* The condition lets a Job's podFailurePolicy treat the deletion as it would the eviction. */
static void put_request(const struct account *pod, const struct attempt *attempt, int64_t unix_ms,
                        struct call_request *request) {
    struct buf *body = request->body;
    struct delete_options options = {attempt->uid, attempt->rv, attempt->grace_s, attempt->step == STEP_CHECK};
    if (attempt->step == STEP_MARK) {
        request->method = "PATCH";
        request->subresource = "status";
        request->content_type = "application/strategic-merge-patch+json";
        buf_puts(body, "{\"metadata\":{");
        json_put_member(body, "uid", attempt->uid);
        json_put_member(body, "resourceVersion", attempt->rv ? rv_format(attempt->rv).text : NULL);
        buf_puts(body, "},\"status\":{\"conditions\":[{\"type\":\"DisruptionTarget\",\"status\":\"True\"");
        json_put_member(body, "reason", attempt->rv ? "EvictionDeadline" : "Evicted");
        json_put_member(body, "lastTransitionTime", timestamp_format(unix_ms).text);
        json_put_member(body, "message", attempt->text);
        buf_puts(body, "}]}}");
    } else if (attempt->step <= STEP_EVICT) {
        request->method = "POST";
        request->subresource = "eviction";
        buf_puts(body, "{\"apiVersion\":\"policy/v1\",\"kind\":\"Eviction\",\"metadata\":{");
        json_put_member(body, "name", account_name(pod));
        buf_puts(body, "},\"deleteOptions\":");
        client_put_delete_options(body, options);
        buf_putc(body, '}');
    } else {
        request->method = "DELETE";
        client_put_delete_options(body, options);
    }
}

static int64_t shortest_grace_ms(const struct cluster *cluster) {
    return min64(cluster_settings(cluster)->eviction_deadline_ms, SHORTEST_GRACE_MS);
}

/* A kubelet keeps to the first grace period that it hears of (kubernetes#83916), so that one must end at the deadline.
 * With 0 the pod would vanish while its containers still have the GPUs. */
static int64_t shorter_grace_s(const struct cluster *cluster, const struct stored *pod, struct eviction eviction) {
    int64_t left_ms =
        eviction.since_ms + cluster_settings(cluster)->eviction_deadline_ms - cluster_now(cluster).unix_ms;
    int64_t seconds = max64(1, (max64(left_ms, shortest_grace_ms(cluster)) + SECOND_MS - 1) / SECOND_MS);
    return pod->overdue_ms ? 1 : seconds < pod->grace_s ? seconds : 0;
}

static bool keeps_changing(const struct stored *pod) {
    return pod->eviction->conflicts >= MAX_CONFLICTS;
}

static void ask(struct releases *releases, const struct account *pod, struct eviction eviction, enum step step) {
    struct arena arena = {0};
    struct attempt *attempt = ARENA_NEW(&arena, struct attempt, 1);
    if (!attempt)
        return;
    struct buf text = {0}, body = {0};
    struct asked asked = {KIND_POD, pod->tenant->name, account_name(pod), .tenant = pod->tenant};
    EXPLAIN(releases->explainer, &asked, "evicted", &text, VALUE_TEXT("reason", eviction.reason),
            VALUE_TEXT("job", eviction.job));
    *attempt = (struct attempt){arena, step, step == STEP_CHECK || keeps_changing(pod->object) ? 0 : pod->object->rv,
                                shorter_grace_s(releases->cluster, pod->object, eviction), .reason = eviction.reason};
    attempt->uid = arena_strdup(&attempt->arena, pod->object->uid);
    attempt->owner = arena_strdup(&attempt->arena, pod->object->owner);
    attempt->text = arena_strdup(&attempt->arena, buf_text(&text));
    buf_free(&text);
    struct call_request request = {.kind = KIND_POD,
                                   .namespace = pod->tenant->name,
                                   .name = account_name(pod),
                                   .body = &body,
                                   .in_bulk = true,
                                   .done = on_answer,
                                   .caller = releases,
                                   .context = attempt};
    put_request(pod, attempt, cluster_now(releases->cluster).unix_ms, &request);
    body.failed |= attempt->arena.failed;
    struct eviction_state *state = pod->object->eviction;
    state->asked_rv = pod->object->rv;
    state->asked_ms = cluster_now(releases->cluster).ms;
    state->under_way = client_send(releases->cluster, &request);
    releases->evictions_under_way += state->under_way;
    if (!state->under_way)
        arena_free(&attempt->arena);
}

struct eviction_state *evictions_state(struct stored *pod) {
    if (!pod->eviction)
        pod->eviction = calloc(1, sizeof *pod->eviction);
    return pod->eviction;
}

void evictions_evict(struct releases *releases, struct account *pod, struct eviction eviction) {
    struct stored *object = pod->object;
    struct eviction_state *state = evictions_state(object);
    if (!state)
        return;
    struct instant now = cluster_now(releases->cluster);
    int64_t deadline_ms = cluster_settings(releases->cluster)->eviction_deadline_ms;
    bool late = now.unix_ms >= eviction.since_ms + deadline_ms && !eviction.dry_run;
    bool shielded = now.ms < state->shielded_until_ms;
    /* For a Pending pod the Eviction API insists on a version of its own, and heeds no disruption budget. */
    bool by_force = keeps_changing(object) ? late || !object->placed_at : late && shielded;
    bool changed = object->rv != state->asked_rv && (!shielded || state->marked);
    bool needs_mark = keeps_changing(object) ? !object->disrupted : by_force && !state->marked;
    if (object->overdue_ms && !state->terminating_ms)
        state->terminating_ms = now.ms;
    if (state->under_way || releases->evictions_under_way >= MAX_UNDER_WAY ||
        (state->asked_ms && !changed && now.ms < state->asked_ms + RETRY_WRITE_MS))
        return;
    if (object->overdue_ms) {
        if (late && !state->hurried && now.ms >= state->terminating_ms + shortest_grace_ms(releases->cluster))
            ask(releases, pod, eviction, STEP_HURRY);
    } else if (!state->evicted) {
        ask(releases, pod, eviction,
            eviction.dry_run ? STEP_CHECK
            : needs_mark     ? STEP_MARK
            : by_force       ? STEP_DELETE
                             : STEP_EVICT);
    }
}

/* The pods of a victim, which is known by the first. */
static struct account *next_pod(const struct account *pod) {
    struct account *next = pod->gang && account_is_in_gang(pod) ? pod->group_next : NULL;
    while (next && !account_is_in_gang(next))
        next = next->group_next;
    return next;
}

static bool is_unchecked(const struct releases *releases, const struct stored *pod) {
    const struct eviction_state *state = pod->eviction;
    return !pod->overdue_ms &&
           !(state && (state->evicted ||
                       (state->checked_ms && cluster_now(releases->cluster).ms < state->checked_ms + CHECK_HOLDS_MS)));
}

/* A second leader may not know that a gang is being evicted, and releases replacements as fast as they are evicted. */
static bool is_too_soon(const struct releases *releases, const struct running_job *victim) {
    const struct account *first = victim->job;
    const struct gang *gang = first ? first->gang : NULL;
    return (victim->leaving || victim->broken) && gang &&
           cluster_now(releases->cluster).ms < gang->evicted_until_ms - GANG_STAYS_EVICTED_MS + SECOND_MS;
}

/* Of several pods none is evicted before each has had a dry run: a disruption budget on one may change the choice. */
void evictions_make_way(void *context, const struct job *job, const struct running_job *victims, size_t count) {
    struct releases *releases = context;
    const struct account *waiting = waiting_of_job(job)->account;
    size_t staying = 0, unchecked = 0;
    for (size_t i = 0; i < count; i++) {
        for (const struct account *pod = victims[i].job; pod; pod = next_pod(pod)) {
            staying += !pod->object->overdue_ms;
            unchecked += is_unchecked(releases, pod->object);
        }
    }
    bool dry_run = staying > 1 && unchecked;
    for (size_t i = 0; i < count; i++) {
        if (!dry_run && is_too_soon(releases, &victims[i]))
            continue;
        for (struct account *pod = victims[i].job; pod; pod = next_pod(pod))
            if (!dry_run || is_unchecked(releases, pod->object))
                evictions_evict(releases, pod,
                                (struct eviction){eviction_reason(victims[i].cause),
                                                  pod->tenant == waiting->tenant ? account_name(waiting) : NULL,
                                                  job->reclaiming_ms, dry_run});
        struct account *first = victims[i].job;
        if (!dry_run && first && first->gang && account_is_in_gang(first))
            gang_note_eviction(releases->cluster, first->gang,
                               cluster_now(releases->cluster).ms + GANG_STAYS_EVICTED_MS);
    }
}
