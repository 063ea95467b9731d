/* watch_list.c: lists a kind into the sink, page by page and item by item, or finds that it is absent. */
#include "base/log.h"
#include "sync/watch_state.h"

enum { PAGE_TIMEOUT_MS = 65 * SECOND_MS, ABSENT_RECHECK_MS = 5 * SECOND_MS };

static void fail(struct watch *watch, struct error *err, int64_t retry_after_ms, struct instant now) {
    error_wrap(err, "list");
    watch_fail(watch, PHASE_LIST, err, retry_after_ms, now);
}

static void begin(struct watch *watch) {
    if (watch->live)
        error_set(&watch->trouble, "listing a kind that has appeared");
    watch->live = false;
    watch->sink.list_begin(watch->sink.context);
}

/* False if the sink refused the list or restarted the watch. */
static bool end(struct watch *watch, struct instant now) {
    uint64_t epoch = watch->epoch;
    struct error err = {""};
    bool ok = watch->sink.list_end(watch->sink.context, now, &err);
    if (watch->epoch != epoch)
        return false;
    if (ok)
        watch->counts.lists++;
    else
        fail(watch, &err, 0, now);
    return ok;
}

static bool put_item(struct watch *watch, struct span text, struct instant now, struct error *err) {
    struct arena arena = {0};
    rv_t version;
    const cJSON *item = watch_parse(&arena, text, err);
    bool ok = item && watch_read_version(item, &version, err) && watch->sink.put(watch->sink.context, item, now, err);
    arena_free(&arena);
    return ok;
}

static void on_data(void *context, const char *bytes, size_t length, struct instant now) {
    struct watch *watch = context;
    if (length == 0) {
        watch->failing = false;
        if (watch->list.token.length == 0)
            begin(watch);
        return;
    }
    uint64_t epoch = watch->epoch;
    struct span input = {bytes, length}, item;
    struct error err = {""};
    for (enum split_result result; (result = split_item(&watch->main.split, &input, &item, &err)) != SPLIT_NEED_MORE;) {
        bool ok = result == SPLIT_PIECE && put_item(watch, item, now, &err);
        if (watch->epoch != epoch)
            return;
        if (!ok) {
            fail(watch, &err, 0, now);
            return;
        }
    }
}

static void finish_page(struct watch *watch, struct instant now) {
    struct error err;
    bool first = watch->list.token.length == 0;
    rv_t version;
    if (!watch_read_envelope(&watch->main.split, &version, &watch->list.token, &err)) {
        fail(watch, &err, 0, now);
        return;
    }
    watch_drop(watch, &watch->main);
    if (first)
        watch->list.version = version;
    if (watch->list.version < watch->position) {
        watch_restored(watch, watch->list.version, now);
    } else if (watch->list.token.length == 0) {
        watch_abandon(watch, PHASE_STREAM);
        watch->position = watch->list.version;
        watch->served = true;
        watch->stream.last_was_brief = false;
        end(watch, now);
    }
}

/* Whatever the floor read before the first of these requests refers to is gone with the kind. */
static void find_absent(struct watch *watch, struct instant now) {
    watch_abandon(watch, PHASE_LIST);
    if (watch->served)
        log_info("kind is no longer served", "kind", watch->options.name);
    watch->served = false;
    watch->position = rv_max(watch->position, watch->list.floor);
    if (!watch->live) {
        uint64_t epoch = watch->epoch;
        begin(watch);
        if (watch->epoch != epoch || !end(watch, now))
            return;
    }
    watch_go_live(watch, now);
    watch->due_ms = now.ms + ABSENT_RECHECK_MS;
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct watch *watch = context;
    watch->main.call = NULL;
    bool first = watch->list.token.length == 0, missing = response->status == 404;
    struct error err;
    if (response->status == 200) {
        watch->served_path = watch->path;
        finish_page(watch, now);
    } else if (missing && first && watch->path + 1 < watch->options.paths.count) {
        watch->path++;
    } else if (missing && first && watch->options.optional) {
        find_absent(watch, now);
    } else if (!first && (missing || response->status == 410)) {
        api_failure(response, &err);
        error_wrap(&err, "list");
        watch_expire(watch, &err, now);
    } else {
        api_failure(response, &err);
        fail(watch, &err, response->retry_after_ms, now);
    }
}

int64_t watch_list_step(struct watch *watch, struct instant now) {
    if (watch->main.call)
        return NEVER;
    /* Only an absent kind is live in this phase. */
    if (now.ms < watch->due_ms && !(watch->live && watch_floor(watch) > watch->position))
        return watch->due_ms;
    watch->due_ms = 0;
    if (watch->path == 0)
        watch->list.floor = watch_floor(watch);
    const char *token = watch->list.token.length ? watch->list.token.data : NULL;
    struct error err;
    /* In the watch's lane a long list holds up no write, and the stream inherits its connection. */
    struct api_request request = {.lane = LANE_WATCH, .timeout_ms = PAGE_TIMEOUT_MS, .data = on_data, .done = on_done};
    if (watch_send(watch, &watch->main, "limit=500", token, request, &err))
        return NEVER;
    fail(watch, &err, 0, now);
    return watch->due_ms;
}
