#include "cli/shared/remote.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "net/client.h"
#include "sync/split.h"

enum { PAGE_SIZE = 200, PAGE_TIMEOUT_MS = 2 * MINUTE_MS, QUIET_MS = 500, REDRAW_MS = 100, BUSY_ATTEMPTS = 4 };

struct remote {
    struct kubeconfig config;
    uv_loop_t loop;
    struct client *client;
    int status;
    struct buf path, warnings;
};

/* One request and its answer. */
struct exchange {
    struct remote *remote;
    struct buf *answer;
    int64_t retry_after_ms;
    bool done, failed;
    struct error *err;

    /* Of a list. */
    struct split split;
    const struct resource *resource;
    const char *version;
    const struct listing *listing;
    size_t count;
    int64_t draw_at_ms;
    bool drawn;
};

struct resource resource_of(enum kind kind) {
    struct resource resource = {.kind = kind_info[kind].name, .plural = kind_info[kind].resource};
    memcpy(resource.versions, kind_info[kind].versions, sizeof resource.versions);
    return resource;
}

struct remote *remote_open(struct kubeconfig_options options, struct error *err) {
    struct remote *remote = calloc(1, sizeof *remote);
    int fault = remote ? uv_loop_init(&remote->loop) : UV_ENOMEM;
    if (fault) {
        error_set(err, "%s", uv_strerror(fault));
        free(remote);
        return NULL;
    }
    options.files_first = true;
    signal(SIGPIPE, SIG_IGN);
    if (kubeconfig_load(&remote->config, &options, err))
        remote->client = client_new(&remote->loop, &remote->config, err);
    if (remote->client)
        return remote;
    remote_close(remote);
    return NULL;
}

void remote_close(struct remote *remote) {
    if (!remote)
        return;
    client_close(remote->client);
    uv_run(&remote->loop, UV_RUN_DEFAULT);
    uv_loop_close(&remote->loop);
    kubeconfig_free(&remote->config);
    buf_free(&remote->path);
    buf_free(&remote->warnings);
    free(remote);
}

const struct kubeconfig *remote_config(const struct remote *remote) {
    return &remote->config;
}

int remote_status(const struct remote *remote) {
    return remote->status;
}

const char *remote_warnings(const struct remote *remote) {
    return buf_text(&remote->warnings);
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct exchange *exchange = context;
    exchange->done = true;
    exchange->remote->status = response->status;
    exchange->retry_after_ms = response->retry_after_ms;
    buf_clear(&exchange->remote->warnings);
    buf_puts(&exchange->remote->warnings, str_or(response->warnings, ""));
    if (exchange->answer)
        buf_add(exchange->answer, response->body, response->length);
    if (!exchange->failed && !api_succeeded(response))
        exchange->failed = !api_failure(response, exchange->err);
    if (exchange->remote->warnings.failed || (exchange->answer && exchange->answer->failed))
        exchange->failed = !error_no_memory(exchange->err);
}

/* A server that is busy, starting or stopping says when to ask again. */
static bool exchange_run(struct remote *remote, struct exchange *exchange, struct api_request request) {
    struct api *api = client_api(remote->client);
    size_t kept = exchange->answer ? exchange->answer->length : 0;
    exchange->remote = remote;
    request.context = exchange;
    request.done = on_done;
    for (int attempt = 1;; attempt++) {
        remote->status = 0;
        exchange->done = exchange->failed = false;
        uv_update_time(&remote->loop);
        if (!api->send(api, &request))
            return error_no_memory(exchange->err);
        while (!exchange->done)
            uv_run(&remote->loop, UV_RUN_ONCE);
        if ((remote->status != 429 && remote->status < 500) || !exchange->retry_after_ms || attempt == BUSY_ATTEMPTS)
            return !exchange->failed;
        uv_sleep((unsigned)min64(exchange->retry_after_ms, 5 * SECOND_MS));
        if (exchange->answer)
            buf_truncate(exchange->answer, kept);
    }
}

const char *remote_path(struct remote *remote, struct resource resource, const char *namespace, const char *name,
                        const char *query) {
    buf_clear(&remote->path);
    kind_path(&remote->path, resource.versions[0], resource.plural, namespace, name);
    buf_puts(&remote->path, query);
    return remote->path.failed ? NULL : remote->path.data;
}

bool remote_send(struct remote *remote, struct api_request request, struct buf *answer, struct error *err) {
    remote->status = 0;
    if (!request.path)
        return error_no_memory(err);
    request.data = NULL;
    if (request.body && !request.length)
        request.length = strlen(request.body);
    return exchange_run(remote, &(struct exchange){.answer = answer, .err = err}, request);
}

const cJSON *remote_json(struct remote *remote, struct api_request request, struct arena *arena, struct error *err) {
    struct buf answer = {0};
    const cJSON *tree = remote_send(remote, request, &answer, err)
                            ? json_parse_pruned(arena, buf_text(&answer), answer.length, err)
                            : NULL;
    buf_free(&answer);
    return tree;
}

bool remote_get(struct remote *remote, const struct resource *resource, const char *namespace, const char *name,
                struct arena *arena, const cJSON **object, struct error *err) {
    *object = NULL;
    struct error cause = {""};
    for (size_t i = 0; !*object && i < KIND_MAX_VERSIONS && resource->versions[i]; i++) {
        struct resource served = {resource->kind, resource->plural, {resource->versions[i]}};
        *object =
            remote_json(remote, (struct api_request){"GET", .path = remote_path(remote, served, namespace, name, "")},
                        arena, &cause);
        if (!*object && remote->status != 404)
            return error_set(err, "cannot get %s %s: %s", resource->kind, name, cause.text);
    }
    return true;
}

bool remote_try_create(struct remote *remote, const cJSON *object, void (*put)(struct buf *out, const cJSON *object),
                       struct arena *arena, const cJSON **answer, struct error *err) {
    struct resource resource = resource_of(kind_named(json_text(object, "kind")));
    resource.versions[0] = str_or(json_text(object, "apiVersion"), resource.versions[0]);
    const char *path = remote_path(remote, resource, json_text(object, "metadata.namespace"), NULL, "?dryRun=All");
    struct buf body = {0}, text = {0};
    put(&body, object);
    arena->failed |= !path || body.failed;
    bool ok =
        remote_send(remote, (struct api_request){"POST", arena->failed ? NULL : path, .body = body.data}, &text, err);
    *answer = json_parse_pruned(arena, buf_text(&text), text.length, NULL);
    buf_free(&body);
    buf_free(&text);
    return ok;
}

const char *remote_our_words(const char *refusal) {
    const char *mark = ".bursar.dev\" denied the request: ", *found = refusal ? strstr(refusal, mark) : NULL;
    return found ? found + strlen(mark) : NULL;
}

static void on_list_data(void *context, const char *bytes, size_t length, struct instant now) {
    struct exchange *list = context;
    struct span input = {bytes, length}, text;
    while (length && !list->failed) {
        enum split_result result = split_item(&list->split, &input, &text, list->err);
        if (result == SPLIT_NEED_MORE)
            break;
        struct arena arena = {0};
        struct manifest item = {.kind = list->resource->kind, .api_version = list->version};
        item.object = result == SPLIT_PIECE ? json_parse_pruned(&arena, text.bytes, text.length, list->err) : NULL;
        list->failed =
            !item.object || !manifest_emit(item, &arena, list->listing->each, list->listing->context, list->err);
        list->count++;
        arena_free(&arena);
    }
    if (now.ms >= list->draw_at_ms) {
        fprintf(stderr, "\rReading %s: %zu", list->resource->plural, list->count);
        list->draw_at_ms = now.ms + REDRAW_MS;
        list->drawn = true;
    }
}

static bool list_pages(struct remote *remote, struct exchange *list) {
    struct arena arena = {0};
    struct buf path = {0};
    const char *token = NULL;
    bool ok;
    do {
        buf_clear(&path);
        kind_path(&path, list->version, list->resource->plural, list->listing->namespace, NULL);
        buf_printf(&path, "?limit=%d", PAGE_SIZE);
        api_put_parameter(&path, "labelSelector", list->listing->labels);
        api_put_parameter(&path, "fieldSelector", list->listing->fields);
        api_put_parameter(&path, "continue", token);
        arena_free(&arena);
        struct api_request request = {"GET", path.data, .timeout_ms = PAGE_TIMEOUT_MS, .data = on_list_data};
        ok = path.failed ? error_no_memory(list->err) : exchange_run(remote, list, request);
        const struct buf *envelope = &list->split.envelope;
        const cJSON *page = ok ? json_parse(&arena, buf_text(envelope), envelope->length, list->err) : NULL;
        ok = page && (json_get(page, "items") || error_set(list->err, "the answer is not a list"));
        token = json_text(page, "metadata.continue");
        split_free(&list->split);
    } while (ok && token && *token);
    buf_free(&path);
    arena_free(&arena);
    return ok;
}

bool remote_list(struct remote *remote, const struct resource *resource, struct listing listing, struct error *err) {
    struct error cause = {""};
    struct exchange list = {.err = &cause, .resource = resource, .listing = &listing};
    list.draw_at_ms = isatty(STDERR_FILENO) ? clock_now().ms + QUIET_MS : NEVER;
    bool ok = false, absent = true;
    for (size_t i = 0; absent && i < KIND_MAX_VERSIONS && resource->versions[i]; i++) {
        list.version = resource->versions[i];
        ok = list_pages(remote, &list);
        absent = remote->status == 404 && !list.count && strchr(list.version, '/');
    }
    if (list.drawn)
        fputs("\r\033[K", stderr);
    return ok || absent || error_set(err, "cannot list %s: %s", resource->plural, cause.text);
}
