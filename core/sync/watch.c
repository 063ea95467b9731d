#include <stdlib.h>

#include "base/log.h"
#include "sync/watch_state.h"

/* A watch that fails sooner than this after going live keeps its longer backoff. */
enum { SETTLED_MS = 10 * SECOND_MS };

struct watch *watch_new(struct api *api, const struct watch_options *options, const struct watch_sink *sink) {
    struct watch *watch = options->paths.count ? malloc(sizeof *watch) : NULL;
    if (!watch)
        return NULL;
    *watch = (struct watch){
        .api = api, .sink = *sink, .options = *options, .random = options->seed, .trouble = {"not listed yet"}};
    struct arena *arena = &watch->arena;
    watch->options.name = arena_strdup(arena, options->name);
    watch->options.field_selector = arena_strdup(arena, options->field_selector);
    watch->options.paths.items = ARENA_NEW(arena, const char *, options->paths.count);
    for (size_t i = 0; !arena->failed && i < options->paths.count; i++)
        watch->options.paths.items[i] = arena_strdup(arena, options->paths.items[i]);
    if (!arena->failed)
        return watch;
    watch_free(watch);
    return NULL;
}

void watch_free(struct watch *watch) {
    if (!watch)
        return;
    watch_abandon(watch, PHASE_LIST);
    arena_free(&watch->arena);
    free(watch);
}

int64_t watch_step(struct watch *watch, struct instant now) {
    if (watch->phase == PHASE_LIST)
        return watch_list_step(watch, now);
    int64_t next_ms = watch_stream_step(watch, now);
    return watch->stream.open ? min64(next_ms, watch_probe_step(watch, now)) : next_ms;
}

bool watch_live(const struct watch *watch) {
    return watch->live;
}

size_t watch_path(const struct watch *watch) {
    return watch->served_path;
}

bool watch_served(const struct watch *watch) {
    return watch->served;
}

rv_t watch_position(const struct watch *watch) {
    return watch->position;
}

const char *watch_trouble(const struct watch *watch) {
    return watch->live ? NULL : watch->trouble.text;
}

const char *watch_failure(const struct watch *watch) {
    return watch->failing && !watch->live ? watch->logged.text : NULL;
}

struct watch_counts watch_counts(const struct watch *watch) {
    return watch->counts;
}

void watch_relist(struct watch *watch) {
    watch_abandon(watch, PHASE_LIST);
    if (watch->live)
        error_set(&watch->trouble, "listing again");
    watch->live = false;
}

void watch_reset(struct watch *watch) {
    watch_relist(watch);
    watch->position = 0;
    watch->served = false;
}

rv_t watch_floor(const struct watch *watch) {
    return watch->sink.floor ? watch->sink.floor(watch->sink.context) : 0;
}

bool watch_send(struct watch *watch, struct exchange *exchange, const char *query, const char *token,
                struct api_request request, struct error *err) {
    struct buf path = {0};
    buf_printf(&path, "%s?%s", watch->options.paths.items[watch->path], query);
    api_put_parameter(&path, "continue", token);
    api_put_parameter(&path, "fieldSelector", watch->options.field_selector);
    request.method = "GET";
    request.context = watch;
    exchange->call = api_send(watch->api, request, &path, NULL);
    return exchange->call || error_no_memory(err);
}

void watch_drop(struct watch *watch, struct exchange *exchange) {
    watch->api->cancel(watch->api, exchange->call);
    exchange->call = NULL;
    split_free(&exchange->split);
}

void watch_abandon(struct watch *watch, enum watch_phase next) {
    watch_drop(watch, &watch->main);
    watch_drop(watch, &watch->probe.exchange);
    buf_free(&watch->list.token);
    watch->epoch++;
    watch->stream.open = false;
    watch->phase = next;
    watch->due_ms = 0;
    if (next == PHASE_LIST)
        watch->path = 0;
}

void watch_go_live(struct watch *watch, struct instant now) {
    if (watch->live)
        return;
    if (watch->logged.text[0])
        log_info("watch recovered", "kind", watch->options.name);
    watch->logged.text[0] = '\0';
    watch->live = true;
    watch->failing = false;
    watch->live_since_ms = now.ms;
}

void watch_set_trouble(struct watch *watch, const char *trouble) {
    watch->live = false;
    error_set(&watch->trouble, "%s", trouble);
    if (!str_eq(watch->logged.text, watch->trouble.text))
        log_warn("watch failed", "kind", watch->options.name, "error", trouble);
    watch->logged = watch->trouble;
    watch->failing = true;
}

static int failures_so_far(const struct watch *watch, struct instant now) {
    return watch->live && now.ms - watch->live_since_ms >= SETTLED_MS ? 0 : watch->failures;
}

void watch_fail(struct watch *watch, enum watch_phase next, const struct error *err, int64_t retry_after_ms,
                struct instant now) {
    watch->failures = (int)min64(failures_so_far(watch, now) + 1, 100);
    watch->counts.failures++;
    watch_abandon(watch, next);
    watch_set_trouble(watch, err->text);
    watch->due_ms = now.ms + api_backoff_ms(watch->failures, retry_after_ms, &watch->random);
}

void watch_expire(struct watch *watch, const struct error *err, struct instant now) {
    if (failures_so_far(watch, now) > 0) {
        watch_fail(watch, PHASE_LIST, err, 0, now);
        return;
    }
    log_info("listing again", "kind", watch->options.name, "cause", err->text);
    watch_relist(watch);
    watch->failures = 1;
    watch->trouble = *err;
}

void watch_restored(struct watch *watch, rv_t answer, struct instant now) {
    struct error err;
    error_set(&err, "the API server is at resourceVersion %s, before %s: etcd was restored", rv_format(answer).text,
              rv_format(watch->position).text);
    watch_fail(watch, PHASE_LIST, &err, 0, now);
    if (watch->sink.restored)
        watch->sink.restored(watch->sink.context, now);
    else
        watch_reset(watch);
}
