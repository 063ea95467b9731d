/* The cached ResourcePoolStatusRequests, and the writes that answer and delete them. */
#include "base/log.h"
#include "cluster/client.h"
#include "codec/status.h"
#include "dra/pool_survey.h"
#include "dra/private.h"

enum {
    OVERDUE_AFTER_MS = 30 * SECOND_MS,
    KEEP_ANSWERED_MS = HOUR_MS,
    KEEP_UNANSWERED_MS = 24 * HOUR_MS,
    SURVEY_STALE_MS = 5 * SECOND_MS, /* One that has stood still for this long is from an earlier hold of the Lease. */
    MOST_CALLS = 4,
};

/* Each is in the order of due_ms. They are apart so that adding to one seldom has to search it. */
enum queue { QUEUE_NEW, QUEUE_WAITING, QUEUE_FAILED, QUEUE_COUNT };

struct request_record {
    struct arena arena;
    struct pool_request request;
    const char *name, *uid;
    rv_t rv;
    uint32_t listing;
    bool expired, calling;
    int failures;
    int64_t due_ms;
    struct request_record **queue; /* NULL if it is in none. */
    struct request_record *prev, *next;
    UT_hash_handle hh;
};

struct pool_requests {
    struct request_record *records, *queues[QUEUE_COUNT];
    struct request_record *surveyed; /* It stays in its queue meanwhile. */
    struct pool_survey survey;
    int64_t surveyed_ms, sweep_ms, log_ms;
    size_t calls;
    uint64_t random;
};

struct pool_requests *pool_requests_new(uint64_t seed) {
    struct pool_requests *requests = calloc(1, sizeof *requests);
    if (requests)
        requests->random = seed;
    return requests;
}

static void free_record(struct request_record *record) {
    arena_free(&record->arena);
}

void pool_requests_free(struct pool_requests *requests) {
    if (!requests)
        return;
    HASH_FREE_ALL(requests->records, free_record);
    pool_survey_free(&requests->survey);
    free(requests);
}

static void dequeue(struct pool_requests *requests, struct request_record *record) {
    if (record->queue)
        DL_DELETE(*record->queue, record);
    record->queue = NULL;
    if (requests->surveyed == record) {
        requests->surveyed = NULL;
        pool_survey_free(&requests->survey);
    }
}

static void enqueue(struct pool_requests *requests, struct request_record *record, enum queue queue, int64_t due_ms) {
    dequeue(requests, record);
    struct request_record *head = requests->queues[queue], *before = head ? head->prev : NULL;
    while (before && before->due_ms > due_ms)
        before = before == head ? NULL : before->prev;
    record->due_ms = due_ms;
    record->queue = &requests->queues[queue];
    DL_APPEND_ELEM(requests->queues[queue], before, record);
}

static struct request_record *find(const struct pools *pools, const char *name) {
    struct request_record *record;
    HASH_FIND_STR(pools->requests->records, name, record);
    return record;
}

static void forget(struct pools *pools, struct request_record *record) {
    if (!record)
        return;
    dequeue(pools->requests, record);
    HASH_DEL(pools->requests->records, record);
    free_record(record);
    cluster_add_count(pools->cluster, KIND_POOL_REQUEST, -1);
}

static struct request_record *new_record(const struct arrival *arrival) {
    struct arena arena = {0};
    struct request_record *record = ARENA_NEW(&arena, struct request_record, 1);
    if (!record)
        return NULL;
    record->name = arena_strdup(&arena, arrival->meta.name);
    record->uid = arena_strdup(&arena, arrival->meta.uid);
    record->rv = arrival->meta.rv;
    record->listing = arrival->listing;
    if (!pool_request_decode(arrival->object, &arena, &record->request)) {
        arena_free(&arena);
        return NULL;
    }
    record->arena = arena;
    return record;
}

static enum intake put_request(struct pools *pools, const struct arrival *arrival) {
    struct pool_requests *requests = pools->requests;
    struct request_record *record = new_record(arrival);
    if (!record)
        return INTAKE_NO_MEMORY;
    struct request_record *old = find(pools, record->name);
    record->calling = old && old->calling && old->rv == record->rv && str_eq(old->uid, record->uid);
    record->expired = record->calling && old->expired;
    forget(pools, old);
    HASH_ADD_KEYPTR(hh, requests->records, record->name, strlen(record->name), record);
    if (!HASH_ADDED(record)) {
        free_record(record);
        return INTAKE_NO_MEMORY;
    }
    cluster_add_count(pools->cluster, KIND_POOL_REQUEST, 1);
    if (!record->request.has_status && !record->calling)
        enqueue(requests, record, QUEUE_NEW, arrival->now.ms);
    return INTAKE_SAME;
}

enum intake pool_requests_take(struct pools *pools, const struct arrival *arrival) {
    if (arrival->event == EVENT_PUT)
        return put_request(pools, arrival);
    if (arrival->event == EVENT_REMOVE)
        forget(pools, find(pools, arrival->meta.name));
    struct request_record *all = arrival->event == EVENT_SWEEP ? pools->requests->records : NULL, *record, *next;
    HASH_ITER (hh, all, record, next)
        if (record->listing != arrival->listing)
            forget(pools, record);
    return INTAKE_SAME;
}

static bool is_older(int64_t unix_ms, int64_t span_ms, struct instant now) {
    return unix_ms && now.unix_ms - unix_ms > span_ms;
}

static void mark_expired(struct pool_requests *requests, struct instant now) {
    for (struct request_record *record = requests->records; record; record = record->hh.next) {
        const struct pool_request *request = &record->request;
        if (record->calling || (record->expired && record->queue))
            continue;
        record->expired = request->has_status ? is_older(request->answered_ms, KEEP_ANSWERED_MS, now)
                                              : is_older(request->created_ms, KEEP_UNANSWERED_MS, now);
        if (record->expired)
            enqueue(requests, record, QUEUE_NEW, now.ms);
    }
}

/* A deletion that fails is left to the next sweep. */
static void back_off(struct pool_requests *requests, struct request_record *record, struct instant now) {
    if (!record->expired)
        enqueue(requests, record, QUEUE_FAILED, now.ms + api_backoff_ms(++record->failures, 0, &requests->random));
}

static void on_done(void *caller, const struct call_request *call, const struct call_result *result) {
    struct pools *pools = caller;
    struct pool_requests *requests = pools->requests;
    bool ended = result->status / 100 == 2 || result->status == 404;
    requests->calls--;
    if (!ended && result->status != 409 && client_is_connected(pools->cluster) &&
        cluster_now(pools->cluster).ms >= requests->log_ms) {
        log_warn("a write failed", "kind", kind_info[call->kind].name, "name", call->name, "error", result->error);
        requests->log_ms = cluster_now(pools->cluster).ms + 10 * SECOND_MS;
    }
    struct request_record *record = find(pools, call->name);
    if (!record || !record->calling || !str_eq(rv_format(record->rv).text, call->about))
        return;
    record->calling = false;
    if (!ended)
        back_off(requests, record, cluster_now(pools->cluster));
}

static void send_call(struct pools *pools, struct request_record *record, const char *method, const char *subresource,
                      struct buf *body) {
    dequeue(pools->requests, record);
    struct rv_text version = rv_format(record->rv);
    record->calling =
        client_send(pools->cluster,
                    &(struct call_request){method, KIND_POOL_REQUEST, .name = record->name, .subresource = subresource,
                                           .body = body, .done = on_done, .caller = pools, .about = version.text});
    pools->requests->calls += record->calling;
    if (!record->calling)
        back_off(pools->requests, record, cluster_now(pools->cluster));
}

static void delete_request(struct pools *pools, struct request_record *record) {
    struct buf body = {0};
    client_put_preconditions(&body, record->uid, 0);
    send_call(pools, record, "DELETE", NULL, &body);
}

static enum survey_outcome answer_request(struct pools *pools, struct request_record *record, int64_t *effort,
                                          struct instant now) {
    struct pool_requests *requests = pools->requests;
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
        enqueue(requests, record, QUEUE_WAITING, now.ms + SECOND_MS);
    }
    buf_free(&body);
    return outcome;
}

static struct request_record *next_record(const struct pool_requests *requests) {
    struct request_record *first = NULL;
    for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
        if (requests->queues[queue] && (!first || requests->queues[queue]->due_ms < first->due_ms))
            first = requests->queues[queue];
    return requests->surveyed ? requests->surveyed : first;
}

int64_t pools_answer_requests(struct pools *pools, struct instant now) {
    struct pool_requests *requests = pools->requests;
    if (!cluster_is_live(pools->cluster, KIND_POOL_REQUEST) || !client_is_connected(pools->cluster) ||
        !requests->records)
        return NEVER;
    if (now.ms >= requests->sweep_ms) {
        mark_expired(requests, now);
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
