#include "base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/json_mend.h"
#include "base/json_scan.h"
#include "base/text.h"

/* cJSON's allocator is global, so it is pointed at the arena for the length of one parse. */
static struct arena *parsing_into;

static void *parse_alloc(size_t size) {
    return arena_alloc(parsing_into, size);
}

static void parse_free(void *bytes) {
    (void)bytes;
}

static bool is_rounded(const cJSON *value) {
    return (value->type & cJSON_Number) && fabs(value->valuedouble) >= 0x1p53;
}

/* On the same walk, notes whether some number is too large for a double to hold every digit. */
static bool tree_too_deep(const cJSON *tree, int room, bool *rounded) {
    for (const cJSON *child = tree->child; child; child = child->next) {
        *rounded |= is_rounded(child);
        if ((child->type & (cJSON_Array | cJSON_Object)) && (room == 1 || tree_too_deep(child, room - 1, rounded)))
            return true;
    }
    return false;
}

static const char *next_number(const char *text, const char *end) {
    for (bool quoted = false; text < end && (quoted || !strchr("-0123456789", *text)); text++) {
        quoted ^= *text == '"';
        text += *text == '\\';
    }
    return text;
}

/* Gives each rounded number its text as `valuestring`. The tree has its numbers in the order of the text. */
static const char *keep_digits(struct arena *arena, cJSON *tree, const char *text, const char *end) {
    for (cJSON *child = tree->child; child; child = child->next) {
        if (!cJSON_IsNumber(child)) {
            text = keep_digits(arena, child, text, end);
            continue;
        }
        const char *start = text = next_number(text, end);
        while (text < end && strchr("+-.0123456789Ee", *text))
            text++;
        if (is_rounded(child))
            child->valuestring = arena_strndup(arena, start, (size_t)(text - start));
    }
    return text;
}

/* Counts brackets, and says whether they nest too deep. If `pruned` is given, it gets the text without those parts. */
static bool text_too_deep(const char *text, const char *end, struct buf *pruned) {
    bool quoted = false, escaped = false, too_deep = false;
    for (int depth = 0; text < end; text++) {
        bool opens = !quoted && (*text == '[' || *text == '{'), closes = !quoted && (*text == ']' || *text == '}');
        quoted ^= *text == '"' && !escaped;
        escaped = quoted && !escaped && *text == '\\';
        depth += opens;
        too_deep |= depth > JSON_MAX_DEPTH;
        if (pruned && depth <= JSON_MAX_DEPTH)
            buf_putc(pruned, *text);
        else if (pruned && opens && depth == JSON_MAX_DEPTH + 1)
            buf_puts(pruned, "null");
        depth -= closes;
    }
    return too_deep;
}

static cJSON *parse_into(struct arena *arena, const char *text, size_t length, const char **end) {
    parsing_into = arena;
    cJSON_InitHooks(&(cJSON_Hooks){parse_alloc, parse_free});
    cJSON *tree = cJSON_ParseWithLengthOpts(text, length, end, false);
    cJSON_InitHooks(NULL);
    return tree;
}

const cJSON *json_parse_general(struct arena *arena, const char *text, size_t length, struct error *err) {
    if (length == 0 || memchr(text, '\0', length)) {
        error_set(err, "not JSON: %s", length ? "it has a NUL byte" : "it is empty");
        return NULL;
    }
    arena_reserve(arena, (size_t)min64((int64_t)length * 6, (int64_t)64 * 1024));
    const char *end = text;
    bool has_nul = memmem(text, length, "\\u0000", strlen("\\u0000")) != NULL;
    cJSON *tree = has_nul ? NULL : parse_into(arena, text, length, &end);
    const char *mended = tree ? text : json_mend(arena, text, length);
    if (has_nul || mended != text)
        tree = parse_into(arena, text = mended, length, &end);
    while (tree && end < text + length && strchr(" \t\r\n", *end))
        end++;
    bool rounded = false;
    bool too_deep = tree ? tree_too_deep(tree, JSON_MAX_DEPTH, &rounded)
                         : text_too_deep(text, end, NULL); /* cJSON does not say why it gave up. */
    if (rounded && !too_deep)
        keep_digits(arena, tree, text, end);
    if (arena->failed)
        error_no_memory(err);
    else if (too_deep)
        error_set(err, "JSON nested more than %d deep", JSON_MAX_DEPTH);
    else if (!tree)
        error_set(err, "not JSON: malformed or cut short at byte %td of %zu", end - text, length);
    else if (end != text + length)
        error_set(err, "not JSON: text follows the value at byte %td", end - text);
    else
        return tree;
    return NULL;
}

const cJSON *json_parse(struct arena *arena, const char *text, size_t length, struct error *err) {
    struct arena before = *arena;
    if (length) {
        struct json_scan scan = {text, text + length, 1};
        const cJSON *tree = json_scan_tree(&scan, arena);
        json_scan_space(&scan);
        if (tree && scan.at == scan.end && !arena->failed)
            return tree;
    }
    arena_rewind(arena, &before);
    return json_parse_general(arena, text, length, err);
}

const cJSON *json_parse_pruned(struct arena *arena, const char *text, size_t length, struct error *err) {
    const cJSON *tree = json_parse(arena, text, length, err);
    struct buf pruned = {0};
    if (!tree && text_too_deep(text, text + length, &pruned) && !pruned.failed)
        tree = json_parse(arena, buf_text(&pruned), pruned.length, err);
    buf_free(&pruned);
    return tree;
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
