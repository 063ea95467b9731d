#include "admission/workload_reads.h"

#include "admission/private.h"
#include "cluster/client.h"
#include "codec/access.h"
#include "policy/policies.h"

/* Some pods do not tell their owner's uid, so this is also how long one that was replaced may be taken for the new. */
enum { KEPT_MS = 2 * SECOND_MS, KEPT_BYTES = 256 * 1024 };

struct workloads *workloads_running(const struct admission *admission) {
    const struct policy *policy = policies_running(admission->policies);
    return policy ? policy_workloads(policy) : NULL;
}

static void keep(struct admission *admission, const char *key, const cJSON *object) {
    struct kept_object *slot = admission->kept;
    for (struct kept_object *each = slot; each != admission->kept + KEPT_OBJECTS && !str_eq(slot->key, key); each++)
        slot = str_eq(each->key, key) || each->until_ms < slot->until_ms ? each : slot;
    arena_free(&slot->arena);
    *slot = (struct kept_object){0};
    struct buf text = {0};
    json_put_tree(&text, object);
    if (object && text.length <= KEPT_BYTES) {
        slot->text = arena_strdup(&slot->arena, buf_text(&text));
        slot->uid = arena_strdup(&slot->arena, decode_meta(object).uid);
    }
    slot->key = arena_strdup(&slot->arena, key);
    if (!text.failed && !slot->arena.failed && text.length <= KEPT_BYTES)
        slot->until_ms = cluster_now(admission->cluster).ms + KEPT_MS;
    buf_free(&text);
}

static void answer(struct workload_reading *reading, const char *text) {
    struct workload_question *question = &reading->question;
    question->related[question->related_count - 1].object =
        text ? json_parse_pruned(&reading->review->verdict.arena, text, strlen(text), NULL) : NULL;
    reading->ask(reading);
}

static void fail(struct workload_reading *reading, const char *cause) {
    reading->failure = str_or(arena_strdup(&reading->review->verdict.arena, cause), "out of memory");
    reading->ask(reading);
}

static void send_next(struct workload_reading *reading) {
    struct call_request *request = reading->requests++;
    reading->request_count--;
    request->timeout_ms = review_time_left(reading->admission, reading->review);
    if (!client_send(reading->admission->cluster, request))
        fail(reading, "the request could not be sent");
}

/* What is missing is not kept: it may be the next object of the same `kubectl apply`. */
static void on_read(void *caller, const struct call_request *request, const struct call_result *result) {
    struct workload_reading *reading = request->context;
    if (result->status == 404 && reading->request_count) {
        send_next(reading);
        return;
    }
    if ((result->object || result->status == 403) && !reading->afresh)
        keep(caller, request->about, result->object);
    reading->forbidden |= result->status == 403;
    struct buf text = {0};
    json_put_tree(&text, result->object);
    if (text.failed || !(result->object || result->status == 403 || result->status == 404))
        fail(reading, result->error);
    else
        answer(reading, result->object ? buf_text(&text) : NULL);
    buf_free(&text);
}

static bool answer_if_kept(struct workload_reading *reading, const char *key) {
    const struct admission *admission = reading->admission;
    const char *uid = reading->question.wanted_uid;
    for (const struct kept_object *each = admission->kept;
         key && !reading->afresh && each != admission->kept + KEPT_OBJECTS; each++) {
        if (cluster_now(admission->cluster).ms < each->until_ms && str_eq(each->key, key) &&
            (!uid || !each->uid || str_eq(each->uid, uid))) {
            reading->forbidden |= !each->text;
            answer(reading, each->text);
            return true;
        }
    }
    return false;
}

static void send_first(struct workload_reading *reading, size_t most_in_flight) {
    const struct cluster *cluster = reading->admission->cluster;
    if (reading->review->verdict.arena.failed || !reading->requests)
        fail(reading, NULL);
    else if (!client_is_connected(cluster)) /* The cluster is only in memory. */
        answer(reading, NULL);
    else if (client_in_flight(cluster) >= most_in_flight)
        fail(reading, "too many reads are under way");
    else
        send_next(reading);
}

/* The requests have copies of the kind's names, since another policy may run by the time that they are sent. */
void workload_read_wanted(struct workload_reading *reading, size_t most_in_flight) {
    struct admission *admission = reading->admission;
    struct arena *arena = &reading->review->verdict.arena;
    const struct workload_question *question = &reading->question;
    const struct workload_kind *kind = question->wanted;
    const char *name = question->related[question->related_count - 1].name;
    const char *namespace = kind->cluster_scoped ? NULL : reading->review->namespace;
    const char *key = arena_printf(arena, "%s/%s/%s", str_or(kind->key, kind->name), str_or(namespace, ""), name);
    if (answer_if_kept(reading, key))
        return;
    reading->requests = ARENA_NEW(arena, struct call_request, KIND_MAX_VERSIONS);
    reading->request_count = 0;
    for (size_t i = 0; reading->requests && i < KIND_MAX_VERSIONS && kind->versions[i]; i++)
        reading->requests[reading->request_count++] =
            (struct call_request){"GET",
                                  .resource = arena_strdup(arena, kind->resource),
                                  .api_version = arena_strdup(arena, kind->versions[i]),
                                  .namespace = namespace,
                                  .name = name,
                                  .done = on_read,
                                  .caller = admission,
                                  .context = reading,
                                  .about = key};
    send_first(reading, most_in_flight);
}

void workload_read_right(struct workload_reading *reading, const struct workload_kind *kind, size_t most_in_flight) {
    struct review *review = reading->review;
    struct buf body = {0};
    access_put_cluster_wide(&body, review->user_info, review->old_object ? "update" : "create", kind->versions[0],
                            kind->resource);
    review->verdict.arena.failed |= body.failed;
    const char *key = body.failed ? NULL : arena_strdup(&review->verdict.arena, buf_text(&body));
    struct call_request request = {
        "POST",          .resource = ACCESS_RESOURCE,  .api_version = ACCESS_API, .body = &body,
        .done = on_read, .caller = reading->admission, .context = reading,        .about = key};
    reading->question = (struct workload_question){.related_count = 1};
    reading->requests = ARENA_NEW(&review->verdict.arena, struct call_request, 1);
    reading->request_count = 1;
    if (reading->requests)
        *reading->requests = request;
    if (!answer_if_kept(reading, key))
        send_first(reading, most_in_flight);
    buf_free(&body);
}
