/* Orders GPUs one claim at a time, and times each from the answer to its create until a watch shows it Bound. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "codec/kinds.h"
#include "net/client.h"
#include "sync/split.h"

static const char USAGE[] =
    "Usage: order KUBECONFIG NAMESPACE CLASS COUNT\n"
    "Creates the GPUClaims order-0, order-1 and so on, of one unit each, in an empty namespace.\n"
    "Prints {latencies_us}. COUNT is at most 10000. Gives up after 2 minutes.\n";

enum { MAX_COUNT = 10000, RUN_MS = 2 * MINUTE_MS };

struct run {
    const char *class;
    long count, ordered;
    struct api *api;
    struct buf path, latencies;
    struct split split;
    char name[32];                 /* Of the order under way. */
    int64_t answered_us, bound_us; /* 0 until it has happened. */
    bool over;
    struct error err;
};

static int64_t now_us(void) {
    return (int64_t)(uv_hrtime() / 1000);
}

static void on_created(void *context, const struct api_response *response, struct instant now);

static void order_next(struct run *run) {
    run->over = run->ordered == run->count;
    if (run->over)
        return;
    snprintf(run->name, sizeof run->name, "order-%ld", run->ordered++);
    run->answered_us = run->bound_us = 0;
    struct buf body = {0};
    buf_printf(&body, "{\"apiVersion\":\"" GPU_API "\",\"kind\":\"GPUClaim\",\"metadata\":{\"name\":\"%s\"},",
               run->name);
    buf_puts(&body, "\"spec\":{\"count\":1");
    json_put_member(&body, "className", run->class);
    buf_puts(&body, "}}");
    struct api_request request = {.method = "POST",
                                  .path = buf_text(&run->path),
                                  .body = buf_text(&body),
                                  .length = body.length,
                                  .context = run,
                                  .done = on_created};
    if (body.failed || !run->api->send(run->api, &request))
        run->over = !error_no_memory(&run->err);
    buf_free(&body);
}

/* The watch and the answer come on two connections, so either may be first. */
static void advance(struct run *run) {
    if (run->over || !run->answered_us || !run->bound_us)
        return;
    buf_printf(&run->latencies, "%s%" PRId64, run->latencies.length ? "," : "",
               max64(0, run->bound_us - run->answered_us));
    order_next(run);
}

static void on_created(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct run *run = context;
    run->answered_us = now_us();
    if (!api_succeeded(response))
        run->over = !api_failure(response, &run->err);
    advance(run);
}

static void on_events(void *context, const char *bytes, size_t length, struct instant now) {
    (void)now;
    struct run *run = context;
    if (length == 0) {
        order_next(run);
        return;
    }
    struct span input = {bytes, length}, line;
    for (enum split_result result;
         !run->over && (result = split_line(&run->split, &input, &line, &run->err)) != SPLIT_NEED_MORE;) {
        struct arena arena = {0};
        const cJSON *event = result == SPLIT_PIECE ? json_parse(&arena, line.bytes, line.length, &run->err) : NULL;
        run->over = !event;
        if (str_eq(json_text(event, "type"), "ERROR"))
            run->over = !error_set(&run->err, "the watch failed: %s", str_or(json_text(event, "object.message"), ""));
        if (!run->bound_us && str_eq(json_text(event, "object.metadata.name"), run->name) &&
            str_eq(json_text(event, "object.status.phase"), "Bound"))
            run->bound_us = now_us();
        arena_free(&arena);
        advance(run);
    }
}

static void on_watch_end(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct run *run = context;
    if (run->over)
        return;
    api_failure(response, &run->err);
    run->over = !error_wrap(&run->err, "the watch ended");
}

static bool order_all(struct run *run, const char *kubeconfig_path, const char *namespace) {
    static struct kubeconfig kubeconfig;
    if (!kubeconfig_load(&kubeconfig, &(struct kubeconfig_options){.path = kubeconfig_path}, &run->err))
        return false;
    const char *port = str_starts(kubeconfig.server, "https://127.0.0.1:") ? strrchr(kubeconfig.server, ':') + 1 : "";
    if (!*port || port[strspn(port, "0123456789")])
        return error_set(&run->err, "the server must be https://127.0.0.1:PORT, not \"%s\"", kubeconfig.server);
    struct client *client = client_new(uv_default_loop(), &kubeconfig, &run->err);
    if (!client)
        return false;
    run->api = client_api(client);
    kind_path(&run->path, GPU_API, "gpuclaims", namespace, NULL);
    struct buf path = {0};
    buf_printf(&path, "%s?watch=true&resourceVersion=0", buf_text(&run->path));
    struct api_request watch = {.method = "GET",
                                .path = buf_text(&path),
                                .timeout_ms = RUN_MS,
                                .lane = LANE_WATCH,
                                .context = run,
                                .data = on_events,
                                .done = on_watch_end};
    if (run->path.failed || path.failed || !run->api->send(run->api, &watch))
        run->over = !error_no_memory(&run->err);
    buf_free(&path);
    while (!run->over)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    return !*run->err.text && (!run->latencies.failed || error_no_memory(&run->err));
}

int main(int argc, char **argv) {
    static struct run run; /* Lives until the process ends. */
    char *end = NULL;
    run.count = argc == 5 ? strtol(argv[4], &end, 10) : 0;
    if (run.count < 1 || run.count > MAX_COUNT || *end) {
        fputs(USAGE, stderr);
        return 2;
    }
    run.class = argv[3];
    signal(SIGPIPE, SIG_IGN);
    if (!order_all(&run, argv[1], argv[2])) {
        fprintf(stderr, "order: %s%s%s\n", run.name, *run.name ? ": " : "", run.err.text);
        return 1;
    }
    printf("{\"latencies_us\":[%s]}\n", buf_text(&run.latencies));
    return 0;
}
