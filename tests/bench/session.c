#include "tests/bench/session.h"

#include <signal.h>
#include <stdio.h>

#include "tests/bench/wire.h"

int64_t now_us(void) {
    return (int64_t)(uv_hrtime() / 1000);
}

void session_step(void) {
    uv_run(uv_default_loop(), UV_RUN_ONCE);
}

static void on_events(void *context, const char *bytes, size_t length, struct instant now) {
    (void)now;
    struct session *session = context;
    session->watching = true;
    struct error err;
    struct span input = {bytes, length}, line;
    for (enum split_result result;
         length && (result = split_line(&session->split, &input, &line, &err)) != SPLIT_NEED_MORE;) {
        struct arena arena = {0};
        const cJSON *event = result == SPLIT_PIECE ? json_parse(&arena, line.bytes, line.length, &err) : NULL;
        if (!event || str_eq(json_text(event, "type"), "ERROR"))
            wire_die("the watch failed: %s", event ? str_or(json_text(event, "object.message"), "") : err.text);
        snprintf(session->position, sizeof session->position, "%s",
                 str_or(json_text(event, "object.metadata.resourceVersion"), ""));
        session->on_event(session->context, json_text(event, "type"), json_get(event, "object"));
        arena_free(&arena);
    }
}

static void on_answer(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct session *session = context;
    struct error err;
    if (!api_succeeded(response) && !api_failure(response, &err))
        wire_die("%s", err.text);
    session->unanswered--;
    session->answered_us = now_us();
}

/* Only the lane of watches has enough connections for SESSION_MOST_REQUESTS. */
static void send_request(struct session *session, const struct buf *path, struct api_request request) {
    request.path = buf_text(path);
    request.lane = LANE_WATCH;
    request.context = session;
    if (path->failed || !session->api->send(session->api, &request))
        wire_die("out of memory");
}

static void start_watch(struct session *session);

/* The API server ends a watch that it cannot feed fast enough. */
static void on_watch_end(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct error err;
    if (!api_succeeded(response) && !api_failure(response, &err))
        wire_die("the watch ended: %s", err.text);
    start_watch(context);
}

static void start_watch(struct session *session) {
    struct buf path = {0};
    buf_printf(&path, "%s?watch=true&sendInitialEvents=false&resourceVersionMatch=NotOlderThan", session->path);
    api_put_parameter(&path, "resourceVersion", *session->position ? session->position : NULL);
    split_free(&session->split);
    send_request(
        session, &path,
        (struct api_request){.method = "GET", .timeout_ms = 10 * MINUTE_MS, .data = on_events, .done = on_watch_end});
    buf_free(&path);
}

void session_open(struct session *session, const char *kubeconfig_path, const char *path) {
    static struct kubeconfig kubeconfig;
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    if (!kubeconfig_load(&kubeconfig, &(struct kubeconfig_options){.path = kubeconfig_path}, &err))
        wire_die("%s", err.text);
    const char *port = str_starts(kubeconfig.server, "https://127.0.0.1:") ? strrchr(kubeconfig.server, ':') + 1 : "";
    if (!*port || port[strspn(port, "0123456789")])
        wire_die("the server must be https://127.0.0.1:PORT, not \"%s\"", kubeconfig.server);
    struct client *client = client_new(uv_default_loop(), &kubeconfig, &err);
    if (!client)
        wire_die("%s", err.text);
    session->api = client_api(client);
    session->path = path;
    start_watch(session);
    while (!session->watching)
        session_step();
}

void session_send(struct session *session, const char *method, const char *body, const char *path_format, ...) {
    while (session->unanswered == SESSION_MOST_REQUESTS)
        session_step();
    struct buf path = {0};
    va_list args;
    va_start(args, path_format);
    buf_vprintf(&path, path_format, args);
    va_end(args);
    session->sent++;
    session->unanswered++;
    send_request(session, &path,
                 (struct api_request){.method = method,
                                      .content_type = str_eq(method, "PATCH") ? "application/merge-patch+json" : NULL,
                                      .body = body,
                                      .length = body ? strlen(body) : 0,
                                      .done = on_answer});
    buf_free(&path);
}
