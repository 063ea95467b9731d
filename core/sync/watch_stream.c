/* watch_stream.c: follows a kind's events from the position, and renews the request when it ends. */
#include <stdio.h>

#include "base/json.h"
#include "sync/watch_state.h"

enum {
    SHORTEST_S = 30,
    LONGEST_S = 60,
    WATCHDOG_MS = 5 * SECOND_MS, /* Past the time at which the server was asked to end the stream. */
    OPENING_MS = 10 * SECOND_MS,
    RENEWAL_MS = SECOND_MS,
    BRIEF_MS = SECOND_MS,
};

static void fail(struct watch *watch, enum watch_phase next, struct error *err, struct instant now) {
    error_wrap(err, "watch");
    watch_fail(watch, next, err, 0, now);
}

/* A refusal is alike as an HTTP status and as an ERROR event. */
static void refused(struct watch *watch, int64_t code, struct error *err, int64_t retry_after_ms, struct instant now) {
    error_wrap(err, "watch");
    /* A position from the future is refused for good; the list then finds out whether etcd was restored. */
    if (code == 410 || code == 404 || (code == 504 && strstr(err->text, "Too large resource version")))
        watch_expire(watch, err, now);
    else
        watch_fail(watch, PHASE_STREAM, err, retry_after_ms, now);
}

/* The same line would come again for as long as the server remembers it, even once its object is repaired or deleted.
 * So the second time, a list goes past it. */
static void fail_unreadable(struct watch *watch, struct error *err, struct instant now) {
    bool again = watch->stream.unreadable_at == watch->position;
    watch->stream.unreadable_at = watch->position;
    fail(watch, again ? PHASE_LIST : PHASE_STREAM, err, now);
}

static void apply_change(struct watch *watch, const cJSON *object, bool deleted, rv_t version, struct instant now) {
    uint64_t epoch = watch->epoch;
    struct error err = {""};
    bool ok = version >= watch->position
                  ? (deleted ? watch->sink.remove : watch->sink.put)(watch->sink.context, object, now, &err)
                  : error_set(&err, "an event at resourceVersion %s came after %s", rv_format(version).text,
                              rv_format(watch->position).text);
    if (watch->epoch != epoch)
        return;
    if (!ok) {
        fail(watch, PHASE_LIST, &err, now);
        return;
    }
    watch->position = version;
    watch->counts.events++;
}

static void apply_event(struct watch *watch, const cJSON *event, struct instant now) {
    const char *type = str_or(json_text(event, "type"), "");
    const cJSON *object = json_map(event, "object");
    bool deleted = str_eq(type, "DELETED"), bookmark = str_eq(type, "BOOKMARK");
    struct error err;
    rv_t version;
    if (str_eq(type, "ERROR")) {
        int64_t code = json_integer(object, "code", 0), wait_s = json_integer(object, "details.retryAfterSeconds", 0);
        error_set(&err, "%lld: %.400s", (long long)code, str_or(json_text(object, "message"), "an ERROR event"));
        if (code == 500 && wait_s <= 0) /* Such as a stored version that the server cannot decrypt or convert. */
            fail_unreadable(watch, &err, now);
        else
            refused(watch, code, &err, max64(0, min64(wait_s, LONGEST_S)) * SECOND_MS, now);
    } else if (!deleted && !bookmark && !str_eq(type, "ADDED") && !str_eq(type, "MODIFIED")) {
        error_set(&err, "unknown type of event \"%.64s\"", type);
        fail_unreadable(watch, &err, now);
    } else if (!watch_read_version(object, &version, &err)) {
        fail_unreadable(watch, &err, now);
    } else if (bookmark) {
        watch->position = rv_max(watch->position, version);
    } else {
        apply_change(watch, object, deleted, version, now);
    }
}

static void on_data(void *context, const char *bytes, size_t length, struct instant now) {
    struct watch *watch = context;
    if (length == 0) {
        watch->stream.open = true;
        watch->stream.opened_ms = now.ms;
        watch->probe.due_ms = now.ms;
        watch->probe.failures = 0;
        watch->probe.awaited = 0;
        return;
    }
    struct span input = {bytes, length}, line;
    struct error err;
    for (uint64_t epoch = watch->epoch; watch->epoch == epoch;) {
        enum split_result result = split_line(&watch->main.split, &input, &line, &err);
        if (result == SPLIT_NEED_MORE)
            return;
        struct arena arena = {0};
        const cJSON *event = result == SPLIT_PIECE ? watch_parse(&arena, line, &err) : NULL;
        if (event)
            apply_event(watch, event, now);
        else
            fail_unreadable(watch, &err, now);
        arena_free(&arena);
    }
}

void watch_stream_renew(struct watch *watch, struct instant now) {
    watch_abandon(watch, PHASE_STREAM);
    watch->stream.renew_by_ms = now.ms + RENEWAL_MS;
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct watch *watch = context;
    watch->main.call = NULL;
    struct error err;
    if (response->status != 200) {
        api_failure(response, &err);
        refused(watch, response->status, &err, response->retry_after_ms, now);
        return;
    }
    bool brief = now.ms - watch->stream.sent_ms < BRIEF_MS, spinning = brief && watch->stream.last_was_brief;
    watch->stream.last_was_brief = brief;
    if (split_inside_piece(&watch->main.split)) {
        error_set(&err, "it ended in the middle of an event");
        fail(watch, PHASE_STREAM, &err, now);
    } else if (spinning) {
        error_set(&err, "the server keeps ending it at once");
        fail(watch, PHASE_STREAM, &err, now);
    } else {
        watch_stream_renew(watch, now);
    }
}

static void start(struct watch *watch, struct instant now) {
    int64_t seconds = random_between(&watch->random, SHORTEST_S, LONGEST_S);
    watch->stream.sent_ms = now.ms;
    watch->stream.timeout_ms = seconds * SECOND_MS + WATCHDOG_MS;
    char query[128];
    snprintf(query, sizeof query, "watch=true&resourceVersion=%s&allowWatchBookmarks=true&timeoutSeconds=%d",
             rv_format(watch->position).text, (int)seconds);
    struct api_request request = {
        .lane = LANE_WATCH, .timeout_ms = OPENING_MS + watch->stream.timeout_ms, .data = on_data, .done = on_done};
    struct error err;
    if (!watch_send(watch, &watch->main, query, NULL, request, &err))
        fail(watch, PHASE_STREAM, &err, now);
}

/* The server counts timeoutSeconds only from when the request leaves its queue of API priority and fairness. */
static int64_t give_up_ms(const struct watch *watch) {
    return watch->stream.open ? watch->stream.opened_ms + watch->stream.timeout_ms : watch->stream.sent_ms + OPENING_MS;
}

int64_t watch_stream_step(struct watch *watch, struct instant now) {
    if (watch->main.call && now.ms >= give_up_ms(watch)) {
        struct error err;
        error_set(&err, "%s", watch->stream.open ? "the server did not end it in time" : "no answer in time");
        fail(watch, PHASE_STREAM, &err, now);
    }
    if (!watch->main.call && now.ms >= watch->due_ms)
        start(watch, now);
    int64_t next_ms = watch->main.call ? give_up_ms(watch) : watch->due_ms;
    if (!watch->live || watch->stream.open)
        return next_ms;
    if (now.ms < watch->stream.renew_by_ms)
        return min64(next_ms, watch->stream.renew_by_ms);
    watch_set_trouble(watch, "watch: not renewed within 1 s");
    return next_ms;
}
