#include "cluster/client.h"

#include "base/log.h"
#include "cluster/private.h"
#include "model/claim.h"

struct call {
    struct arena arena;
    struct cluster *cluster;
    struct api_call *handle;
    struct call_request request;
    struct call *prev, *next;
};

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct call *call = context;
    struct cluster *cluster = call->cluster;
    DL_DELETE(cluster->calls, call);
    cluster->call_count -= !call->request.in_bulk;
    cluster->now = now;
    struct error err = {""};
    struct call_result result = {response->status, NULL, err.text};
    if (!api_succeeded(response))
        api_failure(response, &err);
    else if (call->request.done && !call->request.in_bulk)
        result.object = json_parse_pruned(&call->arena, response->body, response->length, &err);
    if (call->request.done)
        call->request.done(call->request.caller, &call->request, &result);
    else if (*err.text && response->status != 404 && response->status != 409 && cluster->io.api)
        log_warn("a write failed", "kind", kind_info[call->request.kind].name, "namespace", call->request.namespace,
                 "name", call->request.name, "error", err.text);
    arena_free(&call->arena);
}

static struct call *new_call(struct cluster *cluster, const struct call_request *request) {
    struct arena arena = {0};
    struct call *call = ARENA_NEW(&arena, struct call, 1);
    if (!call)
        return NULL;
    *call = (struct call){.arena = arena, .cluster = cluster, .request = *request};
    call->request.namespace = arena_strdup(&call->arena, request->namespace);
    call->request.name = arena_strdup(&call->arena, request->name);
    call->request.about = arena_strdup(&call->arena, request->about);
    call->request.body = NULL;
    return call;
}

bool client_send(struct cluster *cluster, const struct call_request *request) {
    const struct kind_info *info = &kind_info[request->kind];
    struct buf path = {0}, none = {0}, *body = request->body ? request->body : &none;
    kind_path(&path, request->resource ? str_or(request->api_version, "v1") : info->versions[0],
              str_or(request->resource, info->resource), request->namespace,
              str_eq(request->method, "POST") && !request->subresource ? NULL : request->name);
    if (request->subresource)
        buf_printf(&path, "/%s", request->subresource);
    if (request->labels) {
        buf_puts(&path, "?limit=100");
        api_put_parameter(&path, "labelSelector", request->labels);
    }
    struct call *call = cluster->io.api && !path.failed && !body->failed ? new_call(cluster, request) : NULL;
    if (call && !call->arena.failed)
        call->handle =
            cluster->io.api->send(cluster->io.api, &(struct api_request){.method = request->method,
                                                                         .path = buf_text(&path),
                                                                         .content_type = request->content_type,
                                                                         .body = body->data,
                                                                         .length = body->length,
                                                                         .timeout_ms = request->timeout_ms,
                                                                         .context = call,
                                                                         .done = on_done});
    buf_free(&path);
    buf_free(body);
    if (!call || !call->handle) {
        arena_free(call ? &call->arena : &(struct arena){0});
        return false;
    }
    DL_APPEND(cluster->calls, call);
    cluster->call_count += !request->in_bulk;
    return true;
}

void client_abandon(struct cluster *cluster) {
    struct api *api = cluster->io.api;
    cluster->io.api = NULL;
    while (cluster->calls) {
        api->cancel(api, cluster->calls->handle);
        on_done(cluster->calls, &(struct api_response){.error = "this replica is shutting down", .body = ""},
                cluster->now);
    }
}

void client_connect(struct cluster *cluster, const struct client *client) {
    cluster->io = *client;
}

bool client_is_connected(const struct cluster *cluster) {
    return cluster->io.api != NULL;
}

size_t client_in_flight(const struct cluster *cluster) {
    return cluster->call_count;
}

void client_announce(struct cluster *cluster, const struct notice *notice) {
    if (cluster->io.tell)
        cluster->io.tell(cluster->io.context, notice, cluster->now);
}

void client_announce_with_owner(struct cluster *cluster, struct notice notice, const char *owner) {
    client_announce(cluster, &notice);
    char *copy = strdup(owner), *rest = copy;
    notice.api_version = strsep(&rest, " ");
    notice.kind_name = strsep(&rest, " ");
    notice.uid = strsep(&rest, " ");
    notice.name = rest;
    if (rest)
        client_announce(cluster, &notice);
    free(copy);
}

void client_tell(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, const char *uid,
                 const char *reason, const char *text) {
    client_announce(cluster, &(struct notice){kind, namespace, name, uid, reason, .text = text});
}

static void send_patch(struct cluster *cluster, enum kind kind, const char *namespace, const char *name,
                       struct buf *body) {
    client_send(cluster, &(struct call_request){"PATCH", kind, .namespace = namespace, .name = name,
                                                .content_type = MERGE_PATCH, .body = body});
}

void client_set_finalizer(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, rv_t rv,
                          struct strings finalizers, bool wanted) {
    struct buf body = {0};
    buf_printf(&body, "{\"metadata\":{\"resourceVersion\":\"%s\",\"finalizers\":[", rv_format(rv).text);
    for (size_t i = 0; i <= finalizers.count; i++) {
        const char *finalizer = i < finalizers.count ? finalizers.items[i] : kind_info[kind].finalizer;
        if (i < finalizers.count ? str_eq(finalizer, kind_info[kind].finalizer) : !wanted)
            continue;
        json_put_comma(&body);
        json_put_text(&body, finalizer);
    }
    buf_puts(&body, "]}}");
    send_patch(cluster, kind, namespace, name, &body);
}

void client_put_delete_options(struct buf *body, struct delete_options options) {
    buf_puts(body, "{\"apiVersion\":\"v1\",\"kind\":\"DeleteOptions\",\"preconditions\":{");
    json_put_member(body, "uid", options.uid);
    json_put_member(body, "resourceVersion", options.rv ? rv_format(options.rv).text : NULL);
    buf_putc(body, '}');
    if (options.grace_s)
        json_put_integer(body, "gracePeriodSeconds", options.grace_s);
    buf_puts(body, options.dry_run ? ",\"dryRun\":[\"All\"]}" : "}");
}

void client_delete(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, const char *uid,
                   rv_t rv) {
    struct buf body = {0};
    client_put_delete_options(&body, (struct delete_options){uid, .rv = rv});
    client_send(cluster, &(struct call_request){"DELETE", kind, .namespace = namespace, .name = name, .body = &body});
}

/* Any write on top of `rv` defeats every other that was decided on it. */
void client_fence(struct cluster *cluster, enum kind kind, const char *namespace, const char *name, rv_t rv) {
    struct buf body = {0};
    struct rv_text text = rv_format(rv);
    buf_printf(&body, "{\"metadata\":{\"resourceVersion\":\"%s\",\"annotations\":{\"" FENCE_ANNOTATION "\":\"%s\"}}}",
               text.text, text.text);
    send_patch(cluster, kind, namespace, name, &body);
}

void client_write_map(const struct cluster *cluster, const char *name, const rv_t *rv, struct labels files,
                      struct write *write) {
    write->method = rv ? "PUT" : "POST";
    kind_path(&write->path, "v1", "configmaps", cluster->settings->namespace, rv ? name : NULL);
    buf_puts(&write->body, "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{");
    json_put_member(&write->body, "name", name);
    json_put_member(&write->body, "resourceVersion", rv ? rv_format(*rv).text : NULL);
    buf_puts(&write->body, ",\"labels\":{\"app.kubernetes.io/name\":\"bursar\"}},\"data\":{");
    for (size_t i = 0; i < files.count; i++)
        json_put_member(&write->body, files.items[i].key, files.items[i].value);
    buf_puts(&write->body, "}}");
}
