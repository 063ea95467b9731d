#include "daemon/tls_secret.h"

#include "net/base64.h"
#include "sync/metadata.h"

#define ROTATE "bursar.dev/rotate"
#define ROTATING "bursar.dev/rotating"

static const char *read_data(struct arena *arena, const cJSON *object, const char *key) {
    return base64_text(arena, cJSON_GetStringValue(json_get(json_get(object, "data"), key)));
}

static void judge(struct tls_secret *secret, struct tls_pair *pair, const char *name) {
    struct arena *arena = &secret->arena;
    struct error err;
    if (!x509_inspect(arena, pair->certificate, pair->key, str_or(name, ""), &pair->facts, &err))
        pair->flaw = arena_strdup(arena, err.text);
    else if (name && !pair->facts.has_name)
        pair->flaw = arena_printf(arena, "the certificate is not for %s", name);
    else if (name &&
             !(pair->ca = x509_find_issuer(arena, pair->certificate, secret->bundle, &pair->facts.not_after_ms)))
        pair->flaw = "ca.crt lacks the certificate's CA";
}

bool tls_secret_read(struct tls_secret *secret, const cJSON *object, const char *name, struct error *err) {
    *secret = (struct tls_secret){0};
    struct arena *arena = &secret->arena;
    if (!rv_parse(json_text(object, "metadata.resourceVersion"), &secret->rv))
        return error_set(err, "the Secret has no resourceVersion");
    const cJSON *annotations = json_at(object, "metadata.annotations");
    secret->request = arena_strdup(arena, cJSON_GetStringValue(json_get(annotations, ROTATE)));
    secret->serving_request = json_get(annotations, ROTATING) != NULL;
    secret->type = arena_strdup(arena, json_text(object, "type"));
    secret->bundle = read_data(arena, object, "ca.crt");
    secret->current.certificate = read_data(arena, object, "tls.crt");
    secret->current.key = read_data(arena, object, "tls.key");
    secret->next.certificate = read_data(arena, object, "next.crt");
    secret->next.key = read_data(arena, object, "next.key");

    struct buf metadata = {0};
    buf_putc(&metadata, '{');
    metadata_put_foreign(&metadata, object, (struct strings){(const char *[]){ROTATE, ROTATING}, 2});
    secret->metadata = metadata.failed ? NULL : arena_strdup(arena, metadata.data + 1);
    buf_free(&metadata);

    if (!arena->failed) {
        judge(secret, &secret->current, name);
        judge(secret, &secret->next, name);
    }
    if (secret->metadata && !arena->failed)
        return true;
    arena_free(arena);
    return error_no_memory(err);
}

static void put_data(struct buf *out, const char *key, const char *text) {
    base64_put_member(out, key, text && *text ? text : NULL);
}

void tls_secret_put(struct buf *out, const struct tls_secret *secret, const char *object_name) {
    buf_puts(out, "{\"apiVersion\":\"v1\",\"kind\":\"Secret\",\"metadata\":{");
    json_put_member(out, "name", object_name);
    if (secret->rv)
        json_put_member(out, "resourceVersion", rv_format(secret->rv).text);
    json_put_comma(out);
    buf_puts(out,
             str_or(secret->metadata, "\"labels\":{\"app.kubernetes.io/managed-by\":\"bursar\"},\"annotations\":{"));
    json_put_member(out, ROTATE, secret->request);
    json_put_member(out, ROTATING, secret->serving_request ? "true" : NULL);
    buf_puts(out, "}}");
    json_put_member(out, "type", str_or(secret->type, "kubernetes.io/tls"));
    buf_puts(out, ",\"data\":{");
    put_data(out, "ca.crt", secret->bundle);
    put_data(out, "tls.crt", secret->current.certificate);
    put_data(out, "tls.key", secret->current.key);
    put_data(out, "next.crt", secret->next.certificate);
    put_data(out, "next.key", secret->next.key);
    buf_puts(out, "}}");
}
