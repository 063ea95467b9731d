/* watch_probe.c: a stream from a position that the server has not reached is as silent as a healthy one. A consistent
 * list of one item tells them apart. It is sent with each new stream, and when the position lags the floor. */
#include "base/log.h"
#include "sync/watch_state.h"

enum { LAG_MS = 2 * SECOND_MS, TIMEOUT_MS = 10 * SECOND_MS };

/* A live cache stays live: its stream is open, and a probe that fails says nothing against it. */
static void fail(struct watch *watch, struct error *err, int64_t retry_after_ms, struct instant now) {
    watch_drop(watch, &watch->probe.exchange);
    error_wrap(err, "probe");
    if (!watch->live)
        watch_set_trouble(watch, err->text);
    else if (watch->probe.failures == 0)
        log_warn("probe failed", "kind", watch->options.name, "error", err->text);
    watch->counts.failures++;
    watch->probe.due_ms = now.ms + api_backoff_ms(++watch->probe.failures, retry_after_ms, &watch->random);
}

static void on_data(void *context, const char *bytes, size_t length, struct instant now) {
    struct watch *watch = context;
    struct span input = {bytes, length}, item;
    struct error err;
    enum split_result result;
    do
        result = split_item(&watch->probe.exchange.split, &input, &item, &err);
    while (result == SPLIT_PIECE);
    if (result == SPLIT_FAILED)
        fail(watch, &err, 0, now);
}

static void judge(struct watch *watch, rv_t answer, struct instant now) {
    watch_drop(watch, &watch->probe.exchange);
    watch->probe.due_ms = NEVER;
    watch->probe.failures = 0;
    if (answer < watch->probe.position) {
        watch_restored(watch, answer, now);
        return;
    }
    watch_go_live(watch, now);
    bool stuck = watch->probe.for_lag && watch->position < watch->probe.awaited;
    if (watch->probe.for_lag)
        watch->probe.awaited = 0;
    if (answer < watch->probe.floor) {
        if (watch->sink.foreign)
            watch->sink.foreign(watch->sink.context, now);
    } else if (stuck) {
        log_info("reconnecting a watch that lags", "kind", watch->options.name);
        watch_stream_renew(watch, now);
    }
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct watch *watch = context;
    watch->probe.exchange.call = NULL;
    struct error err;
    rv_t answer;
    if (response->status == 200 && watch_read_envelope(&watch->probe.exchange.split, &answer, NULL, &err)) {
        judge(watch, answer, now);
    } else if (response->status == 200) {
        error_wrap(&err, "probe");
        watch_fail(watch, PHASE_STREAM, &err, 0, now);
    } else {
        api_failure(response, &err);
        if (response->status == 404)
            watch_expire(watch, &err, now);
        else
            fail(watch, &err, response->retry_after_ms, now);
    }
}

/* On a busy cluster the floor may always be a little ahead. Only one floor that stays out of reach is a lag. */
static int64_t lag_due_ms(struct watch *watch, rv_t floor, struct instant now) {
    if (floor <= watch->position) {
        watch->probe.awaited = 0;
        return NEVER;
    }
    if (watch->probe.awaited <= watch->position || floor < watch->probe.awaited) {
        watch->probe.awaited = floor;
        watch->probe.behind_since_ms = now.ms;
    }
    return watch->probe.behind_since_ms + LAG_MS;
}

int64_t watch_probe_step(struct watch *watch, struct instant now) {
    if (watch->probe.exchange.call)
        return NEVER;
    rv_t floor = watch_floor(watch);
    int64_t lag_ms = lag_due_ms(watch, floor, now);
    int64_t due_ms = watch->probe.due_ms == NEVER ? lag_ms : watch->probe.due_ms;
    if (now.ms < due_ms)
        return due_ms;
    watch->probe.position = watch->position;
    watch->probe.floor = floor;
    watch->probe.for_lag = now.ms >= lag_ms;
    struct error err;
    struct api_request request = {.lane = LANE_GENERAL, .timeout_ms = TIMEOUT_MS, .data = on_data, .done = on_done};
    if (watch_send(watch, &watch->probe.exchange, "limit=1", NULL, request, &err))
        return NEVER;
    fail(watch, &err, 0, now);
    return watch->probe.due_ms;
}
