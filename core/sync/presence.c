#include "sync/presence.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "codec/kinds.h"

#define KEY_PREFIX "replica.bursar.dev/"

enum { PAUSE_MS = 100, TIMEOUT_MS = 3 * SECOND_MS, FORGET_MS = 2 * MINUTE_MS };

struct presence {
    struct api *api;
    const char *namespace;
    char key[sizeof KEY_PREFIX + 16]; /* A digest, as a name may not fit a key. */
    struct buf sent, wanted;          /* Reports, still open for their time. */
    struct buf forgotten;             /* The members of the next patch that remove others. */
    struct api_call *call;
    int64_t pause_until_ms, renew_at_ms;
    uint64_t random;
    int failures;
    bool absent, left;
};

struct presence *presence_new(struct api *api, const char *namespace, const char *name) {
    struct presence *presence = calloc(1, sizeof *presence);
    if (!presence)
        return NULL;
    *presence = (struct presence){api, namespace, .random = text_digest(name, strlen(name))};
    snprintf(presence->key, sizeof presence->key, KEY_PREFIX "%016" PRIx64, presence->random);
    return presence;
}

void presence_free(struct presence *presence) {
    if (!presence)
        return;
    presence->api->cancel(presence->api, presence->call);
    buf_free(&presence->sent);
    buf_free(&presence->wanted);
    buf_free(&presence->forgotten);
    free(presence);
}

bool presence_read(const cJSON *annotation, struct arena *arena, struct replica_report *report) {
    const char *text = cJSON_GetStringValue(annotation);
    if (!text || !str_starts(annotation->string, KEY_PREFIX))
        return false;
    const cJSON *tree = json_parse(arena, text, strlen(text), NULL);
    *report = (struct replica_report){json_text(tree, "name"),       str_or(json_text(tree, "version"), ""),
                                      json_text(tree, "policyHash"), json_text(tree, "policyError"),
                                      json_text(tree, "notReady"),   .leader = json_true(tree, "leader")};
    return report->name && timestamp_parse(json_text(tree, "time"), &report->seen_ms);
}

static void find_forgotten(struct presence *presence, const struct api_response *response, struct instant now) {
    struct arena arena = {0};
    const cJSON *lease = json_parse_pruned(&arena, response->body, response->length, NULL), *annotation;
    cJSON_ArrayForEach (annotation, json_map(lease, "metadata.annotations")) {
        struct replica_report other;
        if (presence_read(annotation, &arena, &other) && other.seen_ms < now.unix_ms - FORGET_MS &&
            !str_eq(annotation->string, presence->key)) {
            buf_putc(&presence->forgotten, ',');
            json_put_text(&presence->forgotten, annotation->string);
            buf_puts(&presence->forgotten, ":null");
        }
    }
    arena_free(&arena);
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    struct presence *presence = context;
    presence->call = NULL;
    presence->absent = response->status == 404;
    buf_clear(&presence->forgotten);
    if (api_succeeded(response)) {
        presence->failures = 0;
        find_forgotten(presence, response, now);
        return;
    }
    if (!presence->failures && !presence->absent && response->status != 409)
        log_warn("lease request failed", "lease", PRESENCE_LEASE, "error", api_error(response).text);
    presence->renew_at_ms = now.ms;
    presence->pause_until_ms =
        now.ms + api_backoff_ms(++presence->failures, response->retry_after_ms, &presence->random);
}

static void publish(struct presence *presence, struct instant now) {
    struct buf path = {0}, body = {0}, value = {0};
    bool create = presence->absent && !presence->left;
    kind_path(&path, "coordination.k8s.io/v1", "leases", presence->namespace, create ? NULL : PRESENCE_LEASE);
    buf_puts(&body, "{\"apiVersion\":\"coordination.k8s.io/v1\",\"kind\":\"Lease\",\"metadata\":{\"name\":"
                    "\"" PRESENCE_LEASE "\",\"annotations\":{");
    buf_printf(&value, "%s,\"time\":\"%s\"}", buf_text(&presence->sent), timestamp_format(now.unix_ms).text);
    json_put_key(&body, presence->key);
    if (presence->left)
        buf_puts(&body, "null");
    else
        json_put_text(&body, buf_text(&value));
    buf_printf(&body, "%s}}}", presence->forgotten.failed ? "" : buf_text(&presence->forgotten));
    struct api_request request = {create ? "POST" : "PATCH",
                                  .content_type = create ? NULL : "application/merge-patch+json",
                                  .timeout_ms = TIMEOUT_MS, .context = presence, .done = on_done};
    body.failed |= value.failed || presence->sent.failed;
    presence->call = api_send(presence->api, request, &path, &body);
    presence->pause_until_ms = now.ms + PAUSE_MS;
    presence->renew_at_ms = now.ms + PRESENCE_RENEW_MS;
    buf_free(&value);
}

int64_t presence_step(struct presence *presence, const struct replica_report *report, struct instant now) {
    if (presence->call || presence->left)
        return NEVER;
    if (!report) {
        presence->left = true;
        publish(presence, now);
        return NEVER;
    }
    if (now.ms < presence->pause_until_ms)
        return presence->pause_until_ms;
    struct buf *wanted = &presence->wanted;
    buf_clear(wanted);
    buf_puts(wanted, report->leader ? "{\"leader\":true" : "{\"leader\":false");
    json_put_member(wanted, "name", report->name);
    json_put_member(wanted, "version", report->version);
    json_put_member(wanted, "policyHash", report->policy_hash);
    json_put_member(wanted, "policyError", report->policy_error);
    json_put_member(wanted, "notReady", report->trouble);
    if (now.ms >= presence->renew_at_ms || !str_eq(wanted->data, presence->sent.data)) {
        struct buf earlier = presence->sent;
        presence->sent = *wanted;
        *wanted = earlier;
        publish(presence, now);
    }
    return presence->renew_at_ms;
}

bool presence_left(const struct presence *presence) {
    return presence->left && !presence->call;
}
