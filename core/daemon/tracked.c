#include "daemon/tracked.h"

#include "base/json.h"
#include "base/log.h"

enum {
    PAUSE_MS = 200, /* Between writes, so that a fight with another writer stays slow. */
    ECHO_MS = 2 * SECOND_MS,
    TIMEOUT_MS = 10 * SECOND_MS,
};

static bool on_put(void *context, const cJSON *object, struct instant now, struct error *err) {
    struct tracked *tracked = context;
    rv_t rv = 0;
    if (!rv_parse(json_text(object, "metadata.resourceVersion"), &rv))
        return error_set(err, "%s has no resourceVersion", tracked->name);
    if (rv != tracked->rv && !tracked->changed(tracked, object, now, err))
        return false;
    tracked->rv = rv;
    tracked->in_list = true;
    return true;
}

static bool on_remove(void *context, const cJSON *object, struct instant now, struct error *err) {
    (void)object;
    struct tracked *tracked = context;
    if (tracked->rv && !tracked->changed(tracked, NULL, now, err))
        return false;
    tracked->rv = 0;
    return true;
}

static void on_list_begin(void *context) {
    ((struct tracked *)context)->in_list = false;
}

static bool on_list_end(void *context, struct instant now, struct error *err) {
    struct tracked *tracked = context;
    tracked->listed = true;
    return tracked->in_list || on_remove(tracked, NULL, now, err);
}

bool tracked_start(struct tracked *tracked) {
    struct buf selector = {0};
    buf_printf(&selector, "metadata.name=%s", tracked->name);
    struct watch_options options = {.name = tracked->kind,
                                    .paths = {&tracked->collection, 1},
                                    .field_selector = selector.data,
                                    .seed = random_next(&tracked->random)};
    struct watch_sink sink = {
        .context = tracked, .put = on_put, .remove = on_remove, .list_begin = on_list_begin, .list_end = on_list_end};
    tracked->watch = selector.failed ? NULL : watch_new(tracked->api, &options, &sink);
    buf_free(&selector);
    return tracked->watch != NULL;
}

void tracked_stop(struct tracked *tracked) {
    if (tracked->call)
        tracked->api->cancel(tracked->api, tracked->call);
    watch_free(tracked->watch);
}

int64_t tracked_writable_at(const struct tracked *tracked) {
    if (tracked->call || !watch_live(tracked->watch))
        return NEVER;
    return max64(tracked->pause_until, tracked->rv == tracked->written_on ? tracked->echo_until : 0);
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct tracked *tracked = context;
    tracked->call = NULL;
    if (api_succeeded(response) || response->status == 409) { /* A conflict means that another replica was first. */
        tracked->failures = 0;
        tracked->pause_until = now.ms + PAUSE_MS;
        tracked->echo_until = now.ms + ECHO_MS;
        return;
    }
    log_warn("write failed", "kind", tracked->kind, "name", tracked->name, "error", api_error(response).text);
    tracked->pause_until = now.ms + api_backoff_ms(++tracked->failures, response->retry_after_ms, &tracked->random);
}

void tracked_write(struct tracked *tracked, const char *method, struct buf *body, struct instant now) {
    struct buf path = {0};
    buf_puts(&path, tracked->collection);
    if (!str_eq(method, "POST"))
        buf_printf(&path, "/%s", tracked->name);
    buf_puts(&path, "?fieldManager=bursar");
    const char *type = str_eq(method, "PATCH") ? "application/json-patch+json" : NULL;
    struct api_request request = {method, .content_type = type, .timeout_ms = TIMEOUT_MS, .context = tracked,
                                  .done = on_done};
    tracked->written_on = tracked->rv;
    tracked->call = api_send(tracked->api, request, &path, body);
    if (!tracked->call)
        on_done(tracked, &(struct api_response){.error = "the request could not be made", .body = ""}, now);
}
