/* A `struct api` whose calls take time, and meet faults on the way there and back. */
#include <inttypes.h>

#include "tests/sim/sim.h"

/* In a contest every call takes the same time, so that only the taking of turns can let the loser win. */
static int64_t after_latency(const struct call *call) {
    bool dull = call->query && call->request.data && call->stage != CALL_STREAMING; /* These then share their steps. */
    return sim.now.ms + (sim.contest || dull ? 2 : draw(0, 3));
}

static bool is_write(const struct call *call) {
    return !str_eq(call->request.method, "GET");
}

static bool is_ledger_write(const struct call *call) {
    return call->kind == KIND_LEDGER && is_write(call);
}

static bool is_watch(const struct call *call) {
    return call->query && str_starts(call->query, "watch=true");
}

/* Its sender has given up, which does not recall a write. */
static void disown(struct call *call) {
    call->orphan = true;
    if (!is_write(call) || (call->stage != CALL_SENT && call->stage != CALL_ADMITTING))
        call->stage = CALL_OVER;
}

static void finish(struct call *call, struct api_response response) {
    disown(call);
    call->process->woken = true;
    response.body = str_or(response.body, "");
    response.length = strlen(response.body);
    if (response.status != 200 || !call->request.data)
        TRACE("%s hears %d to %s %s", call->process->name, response.status, call->request.method, call->request.path);
    call->request.done(call->request.context, &response, sim.now);
}

/* Returns whether the call is still wanted. */
static bool stream(struct call *call, const char *bytes, size_t length) {
    call->process->woken = true;
    if (!call->orphan)
        call->request.data(call->request.context, bytes, length, sim.now);
    return !call->orphan;
}

static bool stream_in_pieces(struct call *call, const char *bytes, size_t length) {
    size_t first = length > 1 && one_in(8) ? (size_t)draw(1, (int)length - 1) : 0;
    return (!first || stream(call, bytes, first)) && stream(call, bytes + first, length - first);
}

void call_answer(struct call *call, int status, const char *body) {
    call->response = (struct api_response){.status = status, .body = body};
    call->stage = call->orphan ? CALL_OVER : CALL_ANSWERED;
    call->due_ms = strikes(EVENT_CALL_SLOW, 40) ? fault_ends_in(draw(5, 2000)) : after_latency(call);
    if (!call->orphan && is_ledger_write(call) && status < 300 && strikes(EVENT_REPLY_LOST, 6))
        one_in(2) ? network_cut(call) : (void)(call->stage = CALL_LOST);
}

void network_cut(struct call *call) {
    call->response = (struct api_response){.error = "connection reset"};
    call->stage = call->orphan ? CALL_OVER : CALL_ANSWERED;
    call->due_ms = after_latency(call);
}

static void meet_faults(struct call *call) {
    if (strikes(EVENT_STATUS_401, 60)) {
        call_answer(call, 401, "{\"message\":\"Unauthorized\"}");
    } else if (strikes(EVENT_STATUS_429, 60)) {
        call_answer(call, 429, "Too many requests");
        call->response.retry_after_ms = SECOND_MS;
    } else if (strikes(EVENT_STATUS_5XX, 60)) {
        call_answer(call, draw(500, 504), "");
    } else if (is_ledger_write(call) && strikes(EVENT_WRITE_LOST, 6)) {
        one_in(2) ? network_cut(call) : (void)(call->stage = CALL_LOST);
    } else if ((is_ledger_write(call) && strikes(EVENT_WRITE_LATE, 8)) || (call->bind && strikes(EVENT_BIND_LATE, 2))) {
        call->due_ms = fault_ends_in(3 * SECOND_MS + draw_delay());
    } else if (strikes(EVENT_CALL_SLOW, 40)) {
        call->due_ms = fault_ends_in(draw(5, 2000));
    }
}

static struct api_call *send_call(struct api *api, const struct api_request *request) {
    struct call *call = ARENA_NEW(&sim.arena, struct call, 1);
    call->process = CONTAINER_OF(api, struct process, api);
    call->request = *request;
    call->request.path = arena_strdup(&sim.arena, request->path);
    call->request.body = request->body ? arena_strndup(&sim.arena, request->body, request->length) : NULL;
    call->due_ms = after_latency(call);
    call->timeout_at_ms = sim.now.ms + (request->timeout_ms ? request->timeout_ms : 30 * SECOND_MS);
    *sim.calls_end = call;
    sim.calls_end = &call->next;
    server_route(call);
    if (!request->data)
        TRACE("%s sends %s %s %s", call->process->name, request->method, request->path, str_or(call->request.body, ""));
    if (call->kind == KIND_LEDGER && str_eq(request->method, "PUT"))
        check_ledger_sent(call);
    if (kind_is_claim(call->kind) && call->of_status)
        check_status_sent(call);
    if (call->kind == KIND_POD && cJSON_IsObject(call->body) && str_eq(request->method, "PATCH"))
        check_patch_sent(call);
    if (sim.lends && call->kind == KIND_POD && (call->evicts || str_eq(request->method, "DELETE")))
        check_eviction_sent(call);
    if (is_write(call) && call->kind != KIND_LEDGER && call->name)
        check_pace(call);
    meet_faults(call);
    return (struct api_call *)call;
}

static void cancel_call(struct api *api, struct api_call *handle) {
    struct call *call = (struct call *)handle;
    (void)api;
    if (call && call->orphan)
        fail("api", "%s cancels %s, which is over", call->process->name, call->request.path);
    if (call)
        disown(call);
}

void network_attach(struct process *process) {
    process->api = (struct api){send_call, cancel_call};
}

void network_announce(enum kind kind) {
    for (struct call *call = sim.calls; call; call = call->next)
        if (call->stage == CALL_STREAMING && call->kind == kind)
            call->due_ms = min64(call->due_ms, after_latency(call));
}

static bool send_event(struct call *call, struct object *object) {
    bool added = !object->previous || object->previous->deleted;
    buf_clear(&sim.text);
    buf_puts(&sim.text, object->deleted ? "{\"type\":\"DELETED\",\"object\":"
                        : added         ? "{\"type\":\"ADDED\",\"object\":"
                                        : "{\"type\":\"MODIFIED\",\"object\":");
    buf_puts(&sim.text, object_json(object));
    buf_puts(&sim.text, "}\n");
    if (strikes(EVENT_WATCH_CUT, 25)) {
        if (stream(call, sim.text.data, (size_t)draw(1, (int)sim.text.length - 1)))
            finish(call, (struct api_response){.status = one_in(2) ? 200 : 0, .error = "connection reset"});
        return false;
    }
    TRACE("%s sees %s %" PRId64, call->process->name, resource_of(call->kind), object->rv);
    call->position = object->rv;
    return stream_in_pieces(call, sim.text.data, sim.text.length);
}

static bool send_bookmark(struct call *call) {
    if (sim.revision <= call->position || strikes(EVENT_NO_BOOKMARK, 1))
        return true;
    call->position = sim.revision;
    buf_clear(&sim.text);
    buf_printf(&sim.text, "{\"type\":\"BOOKMARK\",\"object\":{\"metadata\":{\"resourceVersion\":\"%" PRId64 "\"}}}\n",
               sim.revision);
    return stream(call, sim.text.data, sim.text.length);
}

static void feed_watch(struct call *call) {
    int64_t *stalled_until_ms = &call->process->stalled_until_ms[call->kind];
    struct object *next = sim.first[call->kind];
    while (next && next->rv <= call->position)
        next = next->next_of_kind;
    if (next && strikes(EVENT_WATCH_DEAD, 40)) {
        TRACE("%s hears no more of %s", call->process->name, resource_of(call->kind));
        call->stage = CALL_LOST;
        return;
    }
    if (next && sim.now.ms >= *stalled_until_ms && strikes(EVENT_WATCH_DELAYED, call->kind == KIND_LEDGER ? 20 : 5))
        *stalled_until_ms = fault_ends_in(draw_delay());
    bool stalled = sim.now.ms < *stalled_until_ms, ending = sim.now.ms >= call->ends_at_ms;
    for (; next && !stalled; next = next->next_of_kind)
        if (!send_event(call, next))
            return;
    if (!stalled && (ending || one_in(4)) && !send_bookmark(call))
        return;
    call->due_ms = stalled ? min64(*stalled_until_ms, call->ends_at_ms) : call->ends_at_ms;
    if (ending)
        finish(call, (struct api_response){.status = 200});
}

static void open_watch(struct call *call) {
    static const char gone[] = "{\"type\":\"ERROR\",\"object\":{\"code\":410,\"message\":\"too old\"}}\n";
    call->stage = CALL_STREAMING;
    if (call->position >= sim.compacted)
        return;
    note(EVENT_WATCH_GONE);
    if (stream(call, gone, strlen(gone)))
        finish(call, (struct api_response){.status = 200});
}

static void deliver(struct call *call) {
    const char *body = call->response.body;
    if (call->response.status != 200 || !call->request.data)
        finish(call, call->response);
    else if (stream(call, "", 0) && is_watch(call))
        open_watch(call);
    else if (!call->orphan && stream_in_pieces(call, body, strlen(body)))
        finish(call, (struct api_response){.status = 200});
}

/* A paused process hears nothing, but what it has sent goes on. */
static int64_t due_at(const struct call *call) {
    int64_t at_server_ms = call->stage == CALL_SENT ? call->due_ms : NEVER;
    if (call->orphan)
        return at_server_ms;
    bool coming = call->stage == CALL_ANSWERED || call->stage == CALL_STREAMING;
    int64_t at_client_ms = min64(coming ? call->due_ms : NEVER, call->timeout_at_ms);
    return min64(at_server_ms, max64(at_client_ms, call->process->asleep_until_ms));
}

static void advance(struct call *call) {
    bool due = call->due_ms <= sim.now.ms;
    if (due && call->stage == CALL_SENT && sim.now.ms < sim.etcd_paused_until_ms && !is_watch(call))
        call->due_ms = sim.etcd_paused_until_ms + draw(0, 3);
    else if (due && call->stage == CALL_SENT)
        server_apply(call);
    else if (due && call->stage == CALL_ANSWERED)
        deliver(call);
    else if (due && call->stage == CALL_STREAMING)
        feed_watch(call);
    else
        finish(call, (struct api_response){.error = "timed out"});
}

void network_run(void) {
    for (struct call *call = sim.calls; call; call = call->next)
        if (due_at(call) <= sim.now.ms)
            advance(call);
}

int64_t network_due(void) {
    int64_t due_ms = NEVER;
    for (sim.calls_end = &sim.calls; *sim.calls_end;) {
        struct call *call = *sim.calls_end;
        due_ms = min64(due_ms, due_at(call));
        if (call->stage == CALL_OVER)
            *sim.calls_end = call->next;
        else
            sim.calls_end = &call->next;
    }
    return due_ms;
}
