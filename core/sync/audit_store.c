#include "sync/audit_store.h"

#include "base/calendar.h"
#include "base/json.h"
#include "base/log.h"
#include "codec/kinds.h"

enum { GATHER_MS = SECOND_MS, TIMEOUT_MS = 5 * SECOND_MS }; /* The first makes one write of a burst. */

static int32_t today(const struct audit_store *store, struct instant now) {
    return day_at(store->time_zone, now.unix_ms / SECOND_MS);
}

bool audit_store_is_done(const struct audit_store *store) {
    return !store->counted.first && !store->batch.first;
}

void audit_store_count(struct audit_store *store, struct audit_count count, struct instant now) {
    if (audit_store_is_done(store))
        store->due_at_ms = max64(store->due_at_ms, now.ms + GATHER_MS);
    audit_add(&store->counted, today(store, now), count);
}

static void add_all(struct audit *to, const struct audit *from) {
    for (const struct audit_row *row = from->first; row; row = row->next)
        audit_add(to, row->day, row->count);
}

static void put_day(struct buf *body, const struct audit *batch, int32_t day, const cJSON *stored) {
    struct audit sum = {0};
    struct buf text = {0};
    audit_read(&sum, day, json_text(stored, day_format(day).text));
    add_all(&sum, batch);
    audit_write(&sum, day, &text);
    json_put_member(body, day_format(day).text, buf_text(&text));
    body->failed |= text.failed || sum.index.arena.failed;
    buf_free(&text);
    audit_free(&sum);
}

/* A merge patch with only the days that change; without a `map`, the object to create. */
static void put_write(struct buf *body, const struct audit *batch, const cJSON *map, int32_t last) {
    const cJSON *stored = json_map(map, "data"), *entry;
    buf_puts(body, "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"name\":\"" AUDIT_CONFIGMAP "\"");
    json_put_member(body, "resourceVersion", json_text(map, "metadata.resourceVersion"));
    buf_puts(body, ",\"labels\":{\"app.kubernetes.io/name\":\"bursar\"}},\"data\":{");
    int32_t day;
    cJSON_ArrayForEach (entry, stored) {
        if (day_parse(entry->string, &day) && day <= last - AUDIT_DAYS) {
            json_put_key(body, entry->string);
            buf_puts(body, "null");
        }
    }
    for (day = last - AUDIT_DAYS + 1; day <= last; day++) {
        const struct audit_row *row = batch->first;
        while (row && row->day != day)
            row = row->next;
        if (row)
            put_day(body, batch, day, stored);
    }
    buf_puts(body, "}}");
}

static void retry_later(struct audit_store *store, const struct api_response *response, struct instant now) {
    if (!store->failures && response && response->status != 409)
        log_warn("a write failed", "configMap", AUDIT_CONFIGMAP, "error", api_error(response).text);
    store->retry_at_ms =
        now.ms + api_backoff_ms(++store->failures, response ? response->retry_after_ms : 0, &store->random);
}

static void on_read(void *context, const struct api_response *response, struct instant now) {
    struct audit_store *store = context;
    store->call = NULL;
    store->creates = response->status == 404;
    if (!api_succeeded(response) && !store->creates) {
        retry_later(store, response, now);
        return;
    }
    struct arena arena = {0};
    const cJSON *map = store->creates ? NULL : json_parse_pruned(&arena, response->body, response->length, NULL);
    add_all(&store->batch, &store->counted);
    audit_free(&store->counted);
    put_write(&store->body, &store->batch, map, today(store, now));
    if (store->body.failed || (!map && !store->creates)) {
        buf_free(&store->body);
        retry_later(store, NULL, now);
    }
    arena_free(&arena);
}

static void on_written(void *context, const struct api_response *response, struct instant now) {
    struct audit_store *store = context;
    store->call = NULL;
    bool outdated = response->status == 409 || response->status == 404;
    bool stored = api_succeeded(response) || (store->in_doubt && outdated);
    store->in_doubt = !stored && (store->in_doubt || response->status == 0 || response->status >= 500);
    if (!store->in_doubt)
        buf_free(&store->body);
    if (!stored) {
        retry_later(store, response, now);
        return;
    }
    audit_free(&store->batch);
    store->failures = 0;
    store->due_at_ms = now.ms + AUDIT_STORE_EVERY_MS;
}

int64_t audit_store_step(struct audit_store *store, bool stopping, struct instant now) {
    if (store->call || audit_store_is_done(store))
        return NEVER;
    int64_t at_ms = stopping ? store->retry_at_ms : max64(store->retry_at_ms, store->due_at_ms);
    if (now.ms < at_ms)
        return at_ms;
    struct api_request request = {"GET", .timeout_ms = TIMEOUT_MS, .context = store, .done = on_read};
    struct buf path = {0}, body = {0};
    if (store->body.length) {
        request.method = store->creates ? "POST" : "PATCH";
        request.content_type = store->creates ? NULL : "application/merge-patch+json";
        buf_puts(&body, store->body.data);
        request.done = on_written;
    }
    kind_path(&path, "v1", "configmaps", store->namespace, str_eq(request.method, "POST") ? NULL : AUDIT_CONFIGMAP);
    store->call = api_send(store->api, request, &path, &body);
    if (store->call)
        return NEVER;
    retry_later(store, NULL, now);
    return store->retry_at_ms;
}

void audit_store_free(struct audit_store *store) {
    if (store->call)
        store->api->cancel(store->api, store->call);
    audit_free(&store->counted);
    audit_free(&store->batch);
    buf_free(&store->body);
}
