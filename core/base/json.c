#include "base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/json_scan.h"
#include "base/text.h"

static const cJSON *parse(struct arena *arena, const char *text, size_t length, bool may_prune, struct error *err) {
    if (length == 0)
        return error_set(err, "not JSON: it is empty"), NULL;
    struct json_scan scan = {text, text + length, .line = 1};
    json_scan_bom(&scan);
    const cJSON *tree = json_scan_tree(&scan, arena);
    json_scan_space(&scan);
    if (arena->failed)
        error_no_memory(err);
    else if (scan.pruned && !may_prune)
        error_set(err, "JSON nested more than %d deep", JSON_MAX_DEPTH);
    else if (tree && scan.at == scan.end)
        return tree;
    else if (memchr(text, '\0', length))
        error_set(err, "not JSON: it has a NUL byte");
    else if (tree)
        error_set(err, "not JSON: text follows the value at byte %td", scan.at - text);
    else
        error_set(err, "not JSON: malformed or cut short at byte %td of %zu",
                  scan.fault - text - (scan.fault == scan.end), length);
    return NULL;
}

const cJSON *json_parse(struct arena *arena, const char *text, size_t length, struct error *err) {
    return parse(arena, text, length, false, err);
}

const cJSON *json_parse_pruned(struct arena *arena, const char *text, size_t length, struct error *err) {
    return parse(arena, text, length, true, err);
}

static const cJSON *find_member(const cJSON *object, const char *key, size_t length) {
    if (!object || !(object->type & cJSON_Object))
        return NULL;
    for (const cJSON *child = object->child; child; child = child->next)
        if (child->string[0] == key[0] && strncmp(child->string, key, length) == 0 && !child->string[length])
            return child;
    return NULL;
}

const cJSON *json_get(const cJSON *object, const char *key) {
    return find_member(object, key, strlen(key));
}

const cJSON *json_at(const cJSON *object, const char *path) {
    for (;;) {
        const char *end = strchrnul(path, '.');
        object = find_member(object, path, (size_t)(end - path));
        if (!*end)
            return object;
        path = end + 1;
    }
}

const char *json_text(const cJSON *object, const char *path) {
    return cJSON_GetStringValue(json_at(object, path));
}

bool json_true(const cJSON *object, const char *path) {
    return cJSON_IsTrue(json_at(object, path));
}

const cJSON *json_list(const cJSON *object, const char *path) {
    const cJSON *value = json_at(object, path);
    return cJSON_IsArray(value) ? value : NULL;
}

const cJSON *json_map(const cJSON *object, const char *path) {
    const cJSON *value = json_at(object, path);
    return cJSON_IsObject(value) ? value : NULL;
}

int64_t json_integer(const cJSON *object, const char *path, int64_t fallback) {
    const cJSON *value = json_at(object, path);
    if (!value || !cJSON_IsNumber(value))
        return fallback;
    if (value->valuestring) {
        char *end;
        errno = 0;
        int64_t exact = strtoll(value->valuestring, &end, 10);
        if (!*end)
            return errno ? fallback : exact;
    }
    return fabs(value->valuedouble) < 0x1p63 ? (int64_t)value->valuedouble : fallback;
}

size_t json_count(const cJSON *container) {
    return (size_t)cJSON_GetArraySize(container);
}

void json_put_text(struct buf *out, const char *text) {
    buf_putc(out, '"');
    for (text = str_or(text, ""); *text;) {
        const char *plain = text;
        while (*text >= ' ' && *text < 0x7f && *text != '"' && *text != '\\')
            text++;
        buf_add(out, plain, (size_t)(text - plain));
        if (!*text)
            break;
        size_t length = text_char_length(text);
        unsigned char first = (unsigned char)text[0];
        if (length == 0)
            buf_puts(out, "\xef\xbf\xbd");
        else if (first == 0xc2 && (unsigned char)text[1] < 0xa0) /* The C1 controls, which terminals obey. */
            buf_printf(out, "\\u%04x", (unsigned char)text[1]);
        else if (length > 1)
            buf_add(out, text, length);
        else if (first == '"' || first == '\\' || first == '\n')
            buf_add(out, (const char[]){'\\', (char)(first == '\n' ? 'n' : first)}, 2);
        else
            buf_printf(out, "\\u%04x", first);
        text += length ? length : 1;
    }
    buf_putc(out, '"');
}

void json_put_comma(struct buf *out) {
    if (out->length && !strchr("{[", out->data[out->length - 1]))
        buf_putc(out, ',');
}

void json_put_key(struct buf *out, const char *key) {
    json_put_comma(out);
    json_put_text(out, key);
    buf_putc(out, ':');
}

void json_put_member(struct buf *out, const char *key, const char *text) {
    if (!text)
        return;
    json_put_key(out, key);
    json_put_text(out, text);
}

void json_put_integer(struct buf *out, const char *key, int64_t number) {
    json_put_key(out, key);
    buf_printf(out, "%" PRId64, number);
}

void json_put_texts(struct buf *out, struct strings texts) {
    buf_putc(out, '[');
    for (size_t i = 0; i < texts.count; i++) {
        json_put_comma(out);
        json_put_text(out, texts.items[i]);
    }
    buf_putc(out, ']');
}

void json_put_tree(struct buf *out, const cJSON *tree) {
    if (!tree || cJSON_IsNull(tree)) {
        buf_puts(out, "null");
    } else if (cJSON_IsBool(tree)) {
        buf_puts(out, cJSON_IsTrue(tree) ? "true" : "false");
    } else if (cJSON_IsNumber(tree) && isinf(tree->valuedouble)) {
        buf_puts(out, tree->valuedouble > 0 ? "1e999" : "-1e999"); /* It was too large for a double. */
    } else if (cJSON_IsNumber(tree)) {
        buf_printf(out, "%.*g", tree->valuedouble == floor(tree->valuedouble) ? 17 : 15, tree->valuedouble);
    } else if (cJSON_IsString(tree)) {
        json_put_text(out, tree->valuestring);
    } else {
        bool object = cJSON_IsObject(tree);
        buf_putc(out, object ? '{' : '[');
        for (const cJSON *child = tree->child; child; child = child->next) {
            if (object)
                json_put_key(out, child->string);
            else
                json_put_comma(out);
            json_put_tree(out, child);
        }
        buf_putc(out, object ? '}' : ']');
    }
}

void json_put_copy(struct buf *out, const char *key, const cJSON *tree) {
    if (!tree)
        return;
    json_put_key(out, key);
    json_put_tree(out, tree);
}
