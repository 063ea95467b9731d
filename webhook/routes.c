#include "webhook/routes.h"

enum { DEFAULT_TIMEOUT_MS = 10 * SECOND_MS, LONGEST_TIMEOUT_MS = 30 * SECOND_MS };

/* One review, from its call to its answer. */
struct exchange {
    struct admission_review admission;
    struct arena arena;
    struct router *router;
    const struct route *route;
    struct server_call *call;
    uint64_t started_ns;
    size_t bytes; /* Of its parsed tree, while it waits. */
    struct exchange *prev, *next;
};

static bool has_room(const struct router *router, const char *namespace) {
    if (router->waiting_bytes < WAITING_CROWDED_BYTES)
        return true;
    size_t own = 0;
    for (const struct exchange *each = router->waiting; each; each = each->next)
        own += str_eq(each->admission.review.namespace, namespace) ? each->bytes : 0;
    return own < WAITING_NAMESPACE_BYTES && router->waiting_bytes < WAITING_FULL_BYTES;
}

static void answer(struct review *review, struct instant now) {
    struct exchange *exchange = CONTAINER_OF(review, struct exchange, admission.review);
    struct buf body = {0};
    admission_encode(exchange->admission.uid, &review->verdict, &body);
    bool hand_back = exchange->router->unfit && review->verdict.outcome == OUTCOME_BUSY;
    exchange->router->handing_back |= hand_back;
    if (hand_back)
        server_hand_back(exchange->call, str_or(review->verdict.message, ""));
    else if (body.failed)
        server_answer_text(exchange->call, 503, "out of memory\n");
    else
        server_answer(exchange->call, review->verdict.outcome == OUTCOME_MALFORMED ? 400 : 200, "application/json",
                      body.data, body.length);
    buf_free(&body);
    struct answered decision = {exchange->route, &exchange->admission,
                                (int64_t)(uv_hrtime() - exchange->started_ns) / 1000};
    exchange->router->decided(exchange->router->context, &decision, now);
    if (exchange->bytes)
        DL_DELETE(exchange->router->waiting, exchange);
    exchange->router->waiting_bytes -= exchange->bytes;
    verdict_free(&review->verdict);
    arena_free(&exchange->arena);
    free(exchange);
}

/* A second before the API server gives up, so that the cause reaches the client in place of a timeout. */
static int64_t deadline_of(const struct server_call *call) {
    int64_t timeout_ms = 0;
    if (!call->timeout || !duration_parse(call->timeout, &timeout_ms, NULL))
        timeout_ms = DEFAULT_TIMEOUT_MS;
    timeout_ms = min64(timeout_ms, LONGEST_TIMEOUT_MS);
    return call->arrived.ms + max64(timeout_ms - SECOND_MS, timeout_ms / 2);
}

static bool read_review(struct exchange *exchange, struct error *err) {
    const struct server_call *call = exchange->call;
    if (!admission_decode(call->body, call->length, &exchange->arena, &exchange->admission, err))
        return false;
    exchange->admission.review.route = exchange->route;
    exchange->admission.review.of_status = str_eq(exchange->admission.subresource, "status");
    bool of_workloads = exchange->route->kind == KIND_COUNT;
    if (of_workloads && str_eq(exchange->admission.subresource, "scale"))
        exchange->admission.review.scaled = exchange->admission.resource;
    const char *resource = of_workloads ? exchange->admission.resource : kind_info[exchange->route->kind].resource;
    return str_eq(exchange->admission.resource, resource) ||
           error_set(err, "%s reviews %s, not \"%.64s\"", call->path, resource, exchange->admission.resource);
}

/* No other deletion, and no other subresource, lets a tenant use more than it is charged. */
static bool is_judged(const struct exchange *exchange) {
    const struct review *review = &exchange->admission.review;
    const char *subresource = exchange->admission.subresource;
    if (review->route->of_managers)
        return true;
    if (review->by_force)
        return !review->route->mutating && !review->route->advisory;
    return review->object && !str_eq(exchange->admission.operation, "DELETE") &&
           (!*subresource || review->of_status || review->scaled ||
            (review->route->advisory && str_eq(subresource, "ephemeralcontainers")));
}

static void start_review(struct exchange *exchange) {
    struct review *review = &exchange->admission.review;
    struct instant now = clock_now();
    struct error err;
    if (!read_review(exchange, &err)) {
        error_wrap(&err, "unreadable review");
        verdict_deny(&review->verdict, exchange->arena.failed ? OUTCOME_BUSY : OUTCOME_MALFORMED, "Malformed",
                     err.text);
        answer(review, now);
    } else if (!is_judged(exchange)) {
        review->verdict.outcome = OUTCOME_ADMITTED;
        answer(review, now);
    } else if (!has_room(exchange->router, review->namespace)) {
        review->verdict.outcome = OUTCOME_ADMITTED;
        review_busy(engine_admission(exchange->router->engine), review, "too many large requests are waiting");
        answer(review, now);
    } else {
        exchange->bytes = arena_size(&exchange->arena);
        exchange->router->waiting_bytes += exchange->bytes;
        DL_APPEND(exchange->router->waiting, exchange);
        review->deadline_ms = exchange->router->handing_back ? now.ms : deadline_of(exchange->call);
        review->done = answer;
        engine_review(exchange->router->engine, review, now);
    }
}

void routes_set_unfit(struct router *router, bool unfit) {
    router->unfit = unfit;
    router->handing_back &= unfit;
}

void routes_handle(void *router, struct server_call *call) {
    const struct route *route = route_at(call->path);
    if (!route) {
        server_answer_text(call, 404, "no webhook has this path\n");
        return;
    }
    if (!str_eq(call->method, "POST")) {
        server_answer_text(call, 405, "want POST with an AdmissionReview\n");
        return;
    }
    struct exchange *exchange = malloc(sizeof *exchange);
    if (!exchange) {
        server_answer_text(call, 503, "out of memory\n");
        return;
    }
    *exchange = (struct exchange){.router = router, .route = route, .call = call, .started_ns = uv_hrtime()};
    start_review(exchange);
}
