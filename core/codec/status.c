#include "codec/status.h"

#include "base/clock.h"
#include "base/text.h"
#include "codec/fields.h"

static uint64_t digest_of(const char *text) {
    return text_digest(text, strlen(text));
}

struct published published_decode(const cJSON *object) {
    struct buf text = {0};
    json_put_tree(&text, json_get(object, "status"));
    struct published published = {.digest = digest_of(buf_text(&text))};
    buf_free(&text);
    size_t count = 0;
    const cJSON *condition;
    cJSON_ArrayForEach (condition, json_list(object, "status.conditions")) {
        if (count == STATUS_MAX_CONDITIONS)
            break;
        published.conditions[count].type = digest_of(str_or(json_text(condition, "type"), ""));
        published.conditions[count].on = str_eq(json_text(condition, "status"), "True");
        published.conditions[count++].since_ms = decode_time(condition, "lastTransitionTime");
    }
    return published;
}

bool published_equals(const struct published *published, const char *status, size_t length) {
    return published->digest == text_digest(status, length);
}

static int64_t since(const struct condition *condition, const struct published *published, int64_t unix_ms) {
    for (size_t i = 0; i < STATUS_MAX_CONDITIONS; i++)
        if (published->conditions[i].type == digest_of(condition->type) && published->conditions[i].on == condition->on)
            return published->conditions[i].since_ms;
    return unix_ms;
}

void status_put_conditions(struct buf *out, const struct condition *conditions, size_t count,
                           const struct published *published, int64_t generation, int64_t unix_ms) {
    json_put_key(out, "conditions");
    buf_putc(out, '[');
    for (size_t i = 0; i < count; i++) {
        json_put_comma(out);
        buf_putc(out, '{');
        json_put_member(out, "lastTransitionTime", timestamp_format(since(&conditions[i], published, unix_ms)).text);
        json_put_member(out, "message", str_or(conditions[i].message, ""));
        json_put_integer(out, "observedGeneration", generation);
        json_put_member(out, "reason", str_or(conditions[i].reason, "None"));
        json_put_member(out, "status", conditions[i].on ? "True" : "False");
        json_put_member(out, "type", conditions[i].type);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

void status_put_envelope(struct buf *out, enum kind kind, const char *name, rv_t rv) {
    buf_printf(out, "{\"apiVersion\":\"%s\",\"kind\":\"%s\",\"metadata\":{", kind_info[kind].versions[0],
               kind_info[kind].name);
    json_put_member(out, "name", name);
    json_put_member(out, "resourceVersion", rv_format(rv).text);
    buf_puts(out, "},\"status\":");
}
