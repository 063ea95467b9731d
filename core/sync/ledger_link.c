#include "sync/ledger_link.h"

#include "base/log.h"
#include "codec/fields.h"
#include "codec/kinds.h"

#define LEDGER_NAME "cluster"
#define LEDGERS_PATH "/apis/" BURSAR_API "/gpuledgers"
#define LEDGER_HEAD \
    "{\"apiVersion\":\"" BURSAR_API "\",\"kind\":\"GPULedger\",\"metadata\":{\"name\":\"" LEDGER_NAME "\""
#define ORIGIN_NAME "bursar-ledger-origin"

enum { SILENCE_MS = 3 * SECOND_MS };

struct object_read {
    struct ledger_link *link;
    struct api_call *call;
    struct object_read *prev, *next;
    char hold_id[];
};

struct ledger_link {
    struct api *api;
    struct ledger_link_options options;
    struct ledger *ledger;
    struct watch *watch;
    struct api_call *call;
    struct object_read *reads;
    struct buf body; /* Of the request that is being made. */
    struct error last_failure;
};

static void note_failure(struct ledger_link *link, const struct api_response *response) {
    struct error err = api_error(response);
    if (!str_eq(err.text, link->last_failure.text))
        log_warn("a request of the ledger failed", "error", err.text);
    link->last_failure = err;
}

static enum reply reply_of(const struct api_response *response) {
    if (api_succeeded(response))
        return REPLY_OK;
    return response->status == 409 ? REPLY_CONFLICT : response->status == 404 ? REPLY_NOT_FOUND : REPLY_UNKNOWN;
}

static bool decode_copy(const cJSON *object, struct ledger_copy *copy) {
    struct meta meta = decode_meta(object);
    *copy = (struct ledger_copy){meta.uid, meta.generation, meta.rv, str_or(json_text(object, "data"), ""),
                                 json_at(object, "metadata.managedFields") != NULL};
    return str_eq(meta.name, LEDGER_NAME) && *meta.uid && meta.rv;
}

static void on_reply(void *context, const struct api_response *response, struct instant now) {
    struct ledger_link *link = context;
    struct arena arena = {0};
    struct ledger_copy copy = {0};
    enum reply reply = reply_of(response);
    link->call = NULL;
    if (reply == REPLY_OK && !decode_copy(json_parse_pruned(&arena, response->body, response->length, NULL), &copy))
        reply = REPLY_UNKNOWN;
    if (reply == REPLY_UNKNOWN)
        note_failure(link, response);
    ledger_on_reply(link->ledger, reply, &copy, now);
    arena_free(&arena);
}

static bool send_for_reply(struct ledger_link *link, const char *method, const char *path) {
    struct api_request request = {method,          path, .timeout_ms = SILENCE_MS, .lane = LANE_LEDGER, .context = link,
                                  .done = on_reply};
    link->call = api_send(link->api, request, NULL, &link->body);
    return link->call != NULL;
}

static bool read_ledger(void *context) {
    return send_for_reply(context, "GET", LEDGERS_PATH "/" LEDGER_NAME);
}

static bool create_ledger(void *context) {
    struct ledger_link *link = context;
    buf_puts(&link->body, LEDGER_HEAD "},\"data\":\"\"}");
    return send_for_reply(link, "POST", LEDGERS_PATH);
}

/* A list of one empty entry makes the API server stop tracking who wrote which field, which would cost every write.
 * Field validation is off for the same reason: it parses the body a second time. */
static bool write_ledger(void *context, const struct ledger_copy *next) {
    struct ledger_link *link = context;
    buf_puts(&link->body, LEDGER_HEAD);
    json_put_member(&link->body, "uid", next->uid);
    json_put_member(&link->body, "resourceVersion", rv_format(next->rv).text);
    buf_puts(&link->body, next->has_managed_fields ? ",\"managedFields\":[{}]}" : "}");
    json_put_member(&link->body, "data", next->data);
    buf_putc(&link->body, '}');
    return send_for_reply(link, "PUT", LEDGERS_PATH "/" LEDGER_NAME "?fieldValidation=Ignore");
}

static bool send_for_origin(struct ledger_link *link, const char *method, const char *name);

static void on_origin(void *context, const struct api_response *response, struct instant now) {
    struct ledger_link *link = context;
    link->call = NULL;
    if (response->status == 409 && send_for_origin(link, "GET", ORIGIN_NAME))
        return;
    struct arena arena = {0};
    const cJSON *origin =
        api_succeeded(response) ? json_parse_pruned(&arena, response->body, response->length, NULL) : NULL;
    const char *uid = json_text(origin, "data.uid");
    if (!origin)
        note_failure(link, response);
    ledger_on_origin(link->ledger, !origin ? NULL : uid && *uid ? uid : "none", now);
    arena_free(&arena);
}

static bool send_for_origin(struct ledger_link *link, const char *method, const char *name) {
    struct buf path = {0};
    kind_path(&path, "v1", "configmaps", link->options.namespace, name);
    struct api_request request = {method, .timeout_ms = SILENCE_MS, .lane = LANE_LEDGER, .context = link,
                                  .done = on_origin};
    link->call = api_send(link->api, request, &path, &link->body);
    return link->call != NULL;
}

static bool claim_origin(void *context, const char *uid) {
    struct ledger_link *link = context;
    buf_puts(&link->body, "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"name\":\"" ORIGIN_NAME
                          "\",\"labels\":{\"app.kubernetes.io/name\":\"bursar\"}},\"immutable\":true,\"data\":{");
    json_put_member(&link->body, "uid", uid);
    buf_puts(&link->body, "}}");
    return send_for_origin(link, "POST", NULL);
}

static void on_object(void *context, const struct api_response *response, struct instant now) {
    struct object_read *read = context;
    struct arena arena = {0};
    enum reply reply = reply_of(response);
    struct meta meta =
        decode_meta(reply == REPLY_OK ? json_parse_pruned(&arena, response->body, response->length, NULL) : NULL);
    DL_DELETE(read->link->reads, read);
    ledger_on_object(read->link->ledger, read->hold_id, reply == REPLY_OK && !meta.rv ? REPLY_UNKNOWN : reply, meta.uid,
                     meta.rv, now);
    arena_free(&arena);
    free(read);
}

static bool read_object(void *context, const struct hold *hold) {
    struct ledger_link *link = context;
    enum kind kind = kind_of_resource(hold->subject.resource);
    const char *version = link->options.version(link->options.context, kind);
    size_t id_size = strlen(hold->id) + 1;
    struct object_read *read = malloc(sizeof *read + id_size);
    if (!read)
        return false;
    read->link = link;
    memcpy(read->hold_id, hold->id, id_size);
    struct buf path = {0};
    kind_path(&path, version, hold->subject.resource, kind == KIND_BUDGET ? NULL : hold->subject.namespace,
              hold->subject.name);
    read->call = api_send(link->api, (struct api_request){"GET", .context = read, .done = on_object}, &path, NULL);
    if (!read->call) {
        free(read);
        return false;
    }
    DL_APPEND(link->reads, read);
    return true;
}

static void relist(void *context, bool forget) {
    struct ledger_link *link = context;
    if (forget)
        watch_reset(link->watch);
    link->options.relist(link->options.context, forget);
}

struct ledger_store ledger_link_store(struct ledger_link *link) {
    return (struct ledger_store){link, read_ledger, create_ledger, write_ledger, claim_origin, read_object, relist};
}

static bool on_event(struct ledger_link *link, const cJSON *object, bool deleted, struct instant now) {
    struct ledger_copy copy;
    if (decode_copy(object, &copy))
        ledger_on_event(link->ledger, &copy, deleted, now);
    return true;
}

static bool on_put(void *context, const cJSON *object, struct instant now, struct error *err) {
    (void)err;
    return on_event(context, object, false, now);
}

static bool on_remove(void *context, const cJSON *object, struct instant now, struct error *err) {
    (void)err;
    return on_event(context, object, true, now);
}

static void on_list_begin(void *context) {
    (void)context;
}

static bool on_list_end(void *context, struct instant now, struct error *err) {
    (void)now;
    (void)err;
    ledger_on_doubt(((struct ledger_link *)context)->ledger);
    return true;
}

static void on_restored(void *context, struct instant now) {
    (void)now;
    ledger_on_restored(((struct ledger_link *)context)->ledger);
}

struct ledger_link *ledger_link_new(struct api *api, const struct ledger_link_options *options) {
    struct ledger_link *link = calloc(1, sizeof *link);
    if (!link)
        return NULL;
    link->api = api;
    link->options = *options;
    struct watch_options watch = {
        .name = "gpuledgers", .paths = {(const char *[]){LEDGERS_PATH}, 1}, .seed = options->seed};
    struct watch_sink sink = {link, on_put, on_remove, on_list_begin, on_list_end, .restored = on_restored};
    link->watch = watch_new(api, &watch, &sink);
    if (link->watch)
        return link;
    free(link);
    return NULL;
}

void ledger_link_free(struct ledger_link *link) {
    if (!link)
        return;
    struct object_read *read, *next;
    DL_FOREACH_SAFE (link->reads, read, next) {
        link->api->cancel(link->api, read->call);
        free(read);
    }
    link->api->cancel(link->api, link->call);
    watch_free(link->watch);
    free(link);
}

void ledger_link_attach(struct ledger_link *link, struct ledger *ledger) {
    link->ledger = ledger;
}

int64_t ledger_link_step(struct ledger_link *link, struct instant now) {
    return watch_step(link->watch, now);
}
