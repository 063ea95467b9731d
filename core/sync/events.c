#include "sync/events.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "model/names.h"

enum {
    REPEAT_MS = MINUTE_MS,
    SOURCE_BURST = 5,
    QUEUE_BURST = 24,
    SOURCE_INTERVAL_MS = 10 * SECOND_MS,
    OVERALL_BURST = 50,
    OVERALL_INTERVAL_MS = 200,
    /* No more than this can be taken while any of them is remembered, so the tables never have to forget early. */
    REMEMBERED = OVERALL_BURST + REPEAT_MS / OVERALL_INTERVAL_MS + 1,
    QUEUE_LENGTH = 64,
    IN_FLIGHT = 2,
    TIMEOUT_MS = 10 * SECOND_MS,
    MESSAGE_BYTES = 1024,
    WORD_BYTES = 128,
    NAME_PREFIX_BYTES = 46, /* With its suffix, the event's name is at most one DNS label long. */
};

/* A rate limit is one number: when all that it has let through is paid off. Each event adds its interval. */
struct debt {
    uint64_t key;
    int64_t until_ms;
};

struct queued {
    char namespace[LABEL_MAX + 1];
    struct buf body;
};

struct events {
    struct api *api;
    char *instance;
    uint64_t random;
    int64_t overall_until_ms;
    struct debt objects[REMEMBERED], sources[REMEMBERED];
    struct queued queue[QUEUE_LENGTH];
    size_t first, count;
    struct api_call *calls[IN_FLIGHT];
};

struct events *events_new(struct api *api, const struct events_options *options) {
    struct events *events = calloc(1, sizeof *events);
    if (!events || !(events->instance = strdup(str_or(options->instance, "")))) {
        free(events);
        return NULL;
    }
    events->api = api;
    events->random = options->seed;
    return events;
}

void events_free(struct events *events) {
    if (!events)
        return;
    for (size_t i = 0; i < IN_FLIGHT; i++)
        events->api->cancel(events->api, events->calls[i]);
    for (size_t i = 0; i < QUEUE_LENGTH; i++)
        buf_free(&events->queue[i].body);
    free(events->instance);
    free(events);
}

static uint64_t mix(uint64_t key, const char *text) {
    text = str_or(text, "");
    key ^= text_digest(text, strlen(text));
    return random_next(&key);
}

/* The key's open debt, else one that is paid off and may be reused, else NULL. */
static struct debt *find_debt(struct debt *table, uint64_t key, int64_t now_ms) {
    struct debt *paid = NULL;
    for (struct debt *debt = table; debt < table + REMEMBERED; debt++) {
        if (debt->until_ms > now_ms && debt->key == key)
            return debt;
        if (debt->until_ms <= now_ms && !paid)
            paid = debt;
        if (debt->until_ms == 0) /* Never used, and neither is any after it. */
            break;
    }
    return paid;
}

static bool within(int64_t until_ms, int64_t now_ms, int64_t burst, int64_t interval_ms) {
    return until_ms - now_ms <= (burst - 1) * interval_ms;
}

/* At most `most` bytes as the API server will count them, where each malformed byte has become three. */
static void put_cut(struct buf *out, const char *key, const char *text, size_t most) {
    char cut[MESSAGE_BYTES + 1];
    size_t length = 0;
    if (!text)
        return;
    for (size_t stored = 0; text[length];) {
        size_t size = text_char_length(text + length);
        stored += size ? size : 3;
        if (stored > most)
            break;
        length += size ? size : 1;
    }
    memcpy(cut, text, length);
    cut[length] = '\0';
    json_put_member(out, key, cut);
}

/* An object's name may be one that no event can have, such as "system:node" or the generateName "train-". */
static void put_name(struct buf *out, const char *name, uint64_t suffix) {
    char prefix[NAME_PREFIX_BYTES + 1];
    size_t length = 0;
    for (; *name && length < NAME_PREFIX_BYTES; name++) {
        if (isascii(*name) && isalnum((unsigned char)*name))
            prefix[length++] = (char)tolower((unsigned char)*name);
        else if (length)
            prefix[length++] = '-';
    }
    while (length && prefix[length - 1] == '-')
        length--;
    prefix[length] = '\0';
    buf_printf(out, "\"name\":\"%s.%016" PRIx64 "\"", length ? prefix : "event", suffix);
}

static void put_event(struct buf *out, struct events *events, const struct event *event, struct instant now) {
    struct timestamp_text stamp = timestamp_format(now.unix_ms);
    buf_puts(out, "{\"apiVersion\":\"v1\",\"kind\":\"Event\",\"metadata\":{");
    put_name(out, str_or(event->name, ""), random_next(&events->random) ^ (uint64_t)now.unix_ms);
    buf_puts(out, "},\"involvedObject\":{");
    put_cut(out, "apiVersion", event->api_version, RESOURCE_NAME_MAX);
    put_cut(out, "kind", event->kind, WORD_BYTES);
    put_cut(out, "namespace", event->namespace, LABEL_MAX);
    put_cut(out, "name", event->name, SUBDOMAIN_MAX);
    put_cut(out, "uid", event->uid, WORD_BYTES);
    buf_putc(out, '}');
    json_put_member(out, "type", str_eq(event->reason, "Waiting") ? "Normal" : "Warning");
    put_cut(out, "reason", event->reason, WORD_BYTES);
    put_cut(out, "message", event->message, MESSAGE_BYTES);
    json_put_member(out, "firstTimestamp", stamp.text);
    json_put_member(out, "lastTimestamp", stamp.text);
    buf_puts(out, ",\"count\":1,\"source\":{\"component\":\"bursar\"},\"reportingComponent\":\"bursar\"");
    put_cut(out, "reportingInstance", events->instance, WORD_BYTES);
    buf_putc(out, '}');
}

static bool enqueue(struct events *events, const struct event *event, const char *namespace, struct instant now) {
    struct queued *queued = &events->queue[(events->first + events->count) % QUEUE_LENGTH];
    if (!name_is_label(namespace))
        return false;
    put_event(&queued->body, events, event, now);
    if (queued->body.failed) {
        buf_free(&queued->body);
        return false;
    }
    snprintf(queued->namespace, sizeof queued->namespace, "%s", namespace);
    events->count++;
    return true;
}

bool events_record(struct events *events, const struct event *event, struct instant now) {
    struct event scoped = *event;
    bool is_namespace = str_eq(event->kind, "Namespace") && str_eq(event->api_version, "v1");
    if (is_namespace || str_eq(event->namespace, ""))
        scoped.namespace = NULL;

    uint64_t source_key = mix(event->of_queue, is_namespace ? event->name : str_or(scoped.namespace, event->kind));
    struct debt *source = find_debt(events->sources, source_key, now.ms);
    if (!source || !within(source->until_ms, now.ms, event->of_queue ? QUEUE_BURST : SOURCE_BURST, SOURCE_INTERVAL_MS))
        return false;
    int share = source->until_ms <= now.ms ? 1 : 2; /* One that has spoken lately gets half of the room. */
    if (events->count >= (size_t)(QUEUE_LENGTH / share) ||
        !within(events->overall_until_ms, now.ms, OVERALL_BURST / share, OVERALL_INTERVAL_MS))
        return false;
    /* Without the uid: each attempt to create one pod has another. */
    uint64_t object_key = mix(mix(mix(source_key, event->kind), event->name), event->reason);
    struct debt *object = find_debt(events->objects, object_key, now.ms);
    if (!object || object->until_ms > now.ms || !enqueue(events, &scoped, str_or(scoped.namespace, "default"), now))
        return false;

    *object = (struct debt){object_key, now.ms + REPEAT_MS};
    *source = (struct debt){source_key, max64(source->until_ms, now.ms) + SOURCE_INTERVAL_MS};
    events->overall_until_ms = max64(events->overall_until_ms, now.ms) + OVERALL_INTERVAL_MS;
    return true;
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    *(struct api_call **)context = NULL;
    struct error err;
    if (api_succeeded(response))
        return;
    api_failure(response, &err);
    log_debug("event dropped", "error", err.text);
}

static void send_first(struct events *events, struct api_call **slot) {
    struct queued *queued = &events->queue[events->first];
    char path[128];
    snprintf(path, sizeof path, "/api/v1/namespaces/%s/events", queued->namespace);
    struct api_request request = {.method = "POST",
                                  .path = path,
                                  .body = queued->body.data,
                                  .length = queued->body.length,
                                  .timeout_ms = TIMEOUT_MS,
                                  .context = slot,
                                  .done = on_done};
    if (!(*slot = events->api->send(events->api, &request)))
        log_debug("event dropped", "error", "out of memory");
    buf_free(&queued->body);
    events->first = (events->first + 1) % QUEUE_LENGTH;
    events->count--;
}

int64_t events_step(struct events *events, struct instant now) {
    (void)now;
    for (size_t i = 0; i < IN_FLIGHT; i++)
        while (events->count && !events->calls[i])
            send_first(events, &events->calls[i]);
    return NEVER;
}
