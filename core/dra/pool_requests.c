/* The cached ResourcePoolStatusRequests, and the writes that answer and delete them. */
#include "base/log.h"
#include "cluster/client.h"
#include "codec/status.h"
#include "dra/private.h"

enum {
    OVERDUE_AFTER_MS = 30 * SECOND_MS,
    KEEP_ANSWERED_MS = HOUR_MS,
    KEEP_UNANSWERED_MS = 24 * HOUR_MS,
    SURVEY_STALE_MS = 5 * SECOND_MS, /* One that has stood still for this long is from an earlier hold of the Lease. */
    MOST_CALLS = 4,
};

struct request_record {
    struct pool_record record;
    struct pool_request request;
    const char *name, *uid;
    rv_t rv;
    bool expired, calling;
    int failures;
    int64_t due_ms;
    struct request_record **queue; /* NULL if it is in none. */
    struct request_record *prev, *next;
};

void pool_requests_dequeue(struct pool_requests *requests, struct request_record *record) {
    if (record->queue)
        DL_DELETE(*record->queue, record);
    record->queue = NULL;
    if (requests->surveyed == record) {
        requests->surveyed = NULL;
        pool_survey_free(&requests->survey);
    }
}

static void enqueue(struct pool_requests *requests, struct request_record *record, enum request_queue queue,
                    int64_t due_ms) {
    pool_requests_dequeue(requests, record);
    struct request_record *head = requests->queues[queue], *before = head ? head->prev : NULL;
    while (before && before->due_ms > due_ms)
        before = before == head ? NULL : before->prev;
    record->due_ms = due_ms;
    record->queue = &requests->queues[queue];
    DL_APPEND_ELEM(requests->queues[queue], before, record);
}

enum intake pool_requests_put(struct pools *pools, const struct arrival *arrival) {
    const struct request_record *old = pool_record_find(pools, KIND_POOL_REQUEST, "", arrival->meta.name);
    struct request_record *new = pool_record_new(sizeof *new);
    if (!new)
        return INTAKE_NO_MEMORY;
    struct arena *arena = &new->record.arena;
    new->name = arena_strdup(arena, arrival->meta.name);
    new->uid = arena_strdup(arena, arrival->meta.uid);
    new->rv = arrival->meta.rv;
    new->calling = old && old->calling && old->rv == new->rv &&str_eq(old->uid, new->uid);
    new->expired = new->calling && old->expired;
    enum intake intake =
        pool_record_replace(pools, arrival, &new->record, pool_request_decode(arrival->object, arena, &new->request));
    if (intake == INTAKE_SAME && !new->request.has_status && !new->calling)
        enqueue(&pools->requests, new, REQUESTS_NEW, arrival->now.ms);
    return intake;
}

static bool is_older(int64_t unix_ms, int64_t span_ms, struct instant now) {
    return unix_ms && now.unix_ms - unix_ms > span_ms;
}

static void mark_expired(struct pools *pools, struct instant now) {
    for (struct request_record *record = (struct request_record *)pools->records[KIND_POOL_REQUEST]; record;
         record = record->record.hh.next) {
        const struct pool_request *request = &record->request;
        if (record->calling || (record->expired && record->queue))
            continue;
        record->expired = request->has_status ? is_older(request->answered_ms, KEEP_ANSWERED_MS, now)
                                              : is_older(request->created_ms, KEEP_UNANSWERED_MS, now);
        if (record->expired)
            enqueue(&pools->requests, record, REQUESTS_NEW, now.ms);
    }
}

/* A deletion that fails is left to the next sweep. */
static void back_off(struct pool_requests *requests, struct request_record *record, struct instant now) {
    if (!record->expired)
        enqueue(requests, record, REQUESTS_FAILED, now.ms + api_backoff_ms(++record->failures, 0, &requests->random));
}

static void on_done(void *caller, const struct call_request *call, const struct call_result *result) {
    struct pools *pools = caller;
    struct pool_requests *requests = &pools->requests;
    bool ended = result->status / 100 == 2 || result->status == 404;
    requests->calls--;
    if (!ended && result->status != 409 && client_is_connected(pools->cluster) &&
        cluster_now(pools->cluster).ms >= requests->log_ms) {
        log_warn("a write failed", "kind", kind_info[call->kind].name, "name", call->name, "error", result->error);
        requests->log_ms = cluster_now(pools->cluster).ms + 10 * SECOND_MS;
    }
    struct request_record *record = pool_record_find(pools, KIND_POOL_REQUEST, "", call->name);
    if (!record || !record->calling || !str_eq(rv_format(record->rv).text, call->about))
        return;
    record->calling = false;
    if (!ended)
        back_off(requests, record, cluster_now(pools->cluster));
}

static void send_call(struct pools *pools, struct request_record *record, const char *method, const char *subresource,
                      struct buf *body) {
    pool_requests_dequeue(&pools->requests, record);
    struct rv_text version = rv_format(record->rv);
    record->calling =
        client_send(pools->cluster,
                    &(struct call_request){method, KIND_POOL_REQUEST, .name = record->name, .subresource = subresource,
                                           .body = body, .done = on_done, .caller = pools, .about = version.text});
    pools->requests.calls += record->calling;
    if (!record->calling)
        back_off(&pools->requests, record, cluster_now(pools->cluster));
}

static void delete_request(struct pools *pools, struct request_record *record) {
    struct buf body = {0};
    client_put_delete_options(&body, (struct delete_options){.uid = record->uid});
    send_call(pools, record, "DELETE", NULL, &body);
}

static enum survey_outcome answer_request(struct pools *pools, struct request_record *record, int64_t *effort,
                                          struct instant now) {
    struct pool_requests *requests = &pools->requests;
    if (now.ms - requests->surveyed_ms > SURVEY_STALE_MS)
        pool_survey_free(&requests->survey);
    requests->surveyed = record;
    requests->surveyed_ms = now.ms;
    struct buf body = {0};
    status_put_envelope(&body, KIND_POOL_REQUEST, record->name, record->rv);
    bool overdue = is_older(record->request.created_ms, OVERDUE_AFTER_MS, now);
    enum survey_outcome outcome =
        pool_survey_advance(pools, &requests->survey, &record->request, overdue, effort, &body);
    if (outcome == SURVEY_ANSWERED) {
        buf_putc(&body, '}');
        send_call(pools, record, "PUT", "status", &body);
    } else if (outcome == SURVEY_WAIT) {
        enqueue(requests, record, REQUESTS_WAITING, now.ms + SECOND_MS);
    }
    buf_free(&body);
    return outcome;
}

static struct request_record *next_record(const struct pool_requests *requests) {
    struct request_record *first = NULL;
    for (enum request_queue queue = 0; queue < REQUEST_QUEUES; queue++)
        if (requests->queues[queue] && (!first || requests->queues[queue]->due_ms < first->due_ms))
            first = requests->queues[queue];
    return requests->surveyed ? requests->surveyed : first;
}

int64_t pools_answer_requests(struct pools *pools, struct instant now) {
    struct pool_requests *requests = &pools->requests;
    if (!cluster_is_live(pools->cluster, KIND_POOL_REQUEST) || !client_is_connected(pools->cluster) ||
        !pools->records[KIND_POOL_REQUEST])
        return NEVER;
    if (now.ms >= requests->sweep_ms) {
        mark_expired(pools, now);
        requests->sweep_ms = now.ms + MINUTE_MS;
    }
    int64_t effort = POOL_TURN_EFFORT;
    struct request_record *record;
    while (requests->calls < MOST_CALLS && (record = next_record(requests))) {
        if (record->due_ms > now.ms)
            return min64(record->due_ms, requests->sweep_ms);
        if (record->expired)
            delete_request(pools, record);
        else if (effort <= 0 || answer_request(pools, record, &effort, now) == SURVEY_PAUSED)
            return now.ms;
    }
    return requests->sweep_ms;
}
