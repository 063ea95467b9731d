#include "cli/shared/output.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/yaml.h"

enum format format_named(const char *name) {
    static const char *const names[] = {"table", "wide", "json", "yaml", "csv"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (str_eq(name, names[i]))
            return (enum format)i;
    return FORMAT_TABLE;
}

/* `length` is text_char_length's. A malformed byte reads as a control character. */
static uint32_t code_point(const char *text, size_t length) {
    uint32_t point = length ? (unsigned char)text[0] & (length == 1 ? 0x7fU : 0xffU >> (length + 1)) : 0;
    for (size_t i = 1; i < length; i++)
        point = point << 6 | ((unsigned char)text[i] & 0x3fU);
    return point;
}

/* Controls, the marks and overrides of direction, and the separators of lines. */
static bool steers(uint32_t point) {
    return point < ' ' || (point >= 0x7f && point < 0xa0) || point == 0x61c || point == 0x200e || point == 0x200f ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

/* Marks that combine take none, and East Asian scripts and emoji two. */
int output_width(const char *text) {
    int width = 0;
    for (size_t length; *text; text += length ? length : 1) {
        length = text_char_length(text);
        uint32_t point = code_point(text, length);
        bool wide = (point >= 0x2e80 && point < 0xa4d0) || (point >= 0xac00 && point < 0xd7a4) ||
                    (point >= 0xff01 && point < 0xff61) || point >= 0x1f300;
        width += wide ? 2 : point < 0x300 || point >= 0x370;
    }
    return width;
}

void output_put_harmless(struct buf *out, const char *text) {
    for (size_t length; *text; text += length ? length : 1) {
        length = text_char_length(text);
        if (steers(code_point(text, length)))
            buf_putc(out, '?');
        else
            buf_add(out, text, length);
    }
}

void output_put_coloured(struct buf *out, FILE *stream, enum colour colour, const char *text) {
    static const int codes[] = {
        [COLOUR_BOLD] = 1, [COLOUR_DIM] = 2, [COLOUR_RED] = 31, [COLOUR_YELLOW] = 33, [COLOUR_GREEN] = 32};
    bool coloured = colour && *text && !*str_or(getenv("NO_COLOR"), "") && !str_eq(getenv("TERM"), "dumb") &&
                    isatty(fileno(stream));
    if (coloured)
        buf_printf(out, "\033[%dm", codes[colour]);
    output_put_harmless(out, text);
    if (coloured)
        buf_puts(out, "\033[0m");
}

void output_print(FILE *stream, enum colour colour, const char *format, ...) {
    size_t before = strspn(format, "\n"), after = 0, length = strlen(format);
    while (before + after < length && format[length - 1 - after] == '\n')
        after++;
    struct buf text = {0}, out = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    if (!text.failed)
        buf_truncate(&text, text.length - after);
    buf_add(&out, format, before);
    output_put_coloured(&out, stream, colour, text.failed ? "(out of memory)" : buf_text(&text) + before);
    buf_add(&out, format + length - after, after);
    if (stream != stdout)
        fflush(stdout); /* So that both keep their order in one file. */
    fputs(buf_text(&out), stream);
    buf_free(&text);
    buf_free(&out);
}

bool output_unknown(struct error *err, const char *what, const struct nearest *nearest) {
    return error_set(err, "there is no %s named \"%.64s\"%s%s%s", what, nearest->wanted,
                     nearest->best ? "; did you mean " : "", str_or(nearest->best, ""), nearest->best ? "?" : "");
}

/* A string in double quotes, which JSON and YAML read alike. */
static void put_quoted(struct buf *out, const char *text) {
    struct buf json = {0};
    json_put_text(&json, text);
    size_t length;
    for (const char *at = buf_text(&json); *at; at += length ? length : 1) {
        length = text_char_length(at);
        uint32_t point = code_point(at, length);
        if (steers(point) || point == 0xfffe || point == 0xffff)
            buf_printf(out, "\\u%04" PRIx32, point);
        else
            buf_add(out, at, length);
    }
    out->failed |= json.failed;
    buf_free(&json);
}

/* Bare only if it is a simple word that YAML reads back as the same string. */
static void put_string(struct buf *out, const char *text, bool yaml) {
    bool bare = yaml && isalpha((unsigned char)*text);
    for (const char *at = text; bare && *at; at++)
        bare = isalnum((unsigned char)*at) || strchr("-_./", *at);
    if (bare && strlen(text) <= strlen("false")) {
        struct arena arena = {0};
        const struct yaml_document *read;
        bare = yaml_read(&arena, text, strlen(text), &read, NULL) && read && cJSON_IsString(read->tree);
        arena_free(&arena);
    }
    if (bare)
        buf_puts(out, text);
    else
        put_quoted(out, text);
}

void output_put_yaml_text(struct buf *out, const char *text) {
    put_string(out, text, true);
}

static void put_leaf(struct buf *out, const cJSON *leaf, bool yaml) {
    if (cJSON_IsString(leaf))
        put_string(out, leaf->valuestring, yaml);
    else if (cJSON_IsNumber(leaf) && leaf->valuestring)
        buf_puts(out, leaf->valuestring);
    else
        json_put_tree(out, leaf);
}

static void put_indented(struct buf *out, const cJSON *tree, int indent) {
    if (!tree->child) {
        put_leaf(out, tree, false);
        return;
    }
    bool object = cJSON_IsObject(tree);
    buf_putc(out, object ? '{' : '[');
    for (const cJSON *child = tree->child; child; child = child->next) {
        buf_printf(out, "\n%*s", indent + 2, "");
        if (object) {
            put_quoted(out, child->string);
            buf_puts(out, ": ");
        }
        put_indented(out, child, indent + 2);
        buf_puts(out, child->next ? "," : "");
    }
    buf_printf(out, "\n%*s%c", indent, "", object ? '}' : ']');
}

/* The first line is already indented. */
static void put_yaml(struct buf *out, const cJSON *tree, int indent) {
    if (!tree->child)
        put_leaf(out, tree, true);
    for (const cJSON *child = tree->child; child; child = child->next) {
        int inner = indent + (cJSON_IsObject(tree) && cJSON_IsArray(child) ? 0 : 2);
        if (child != tree->child)
            buf_printf(out, "\n%*s", indent, "");
        if (cJSON_IsArray(tree)) {
            buf_puts(out, "- ");
        } else {
            put_string(out, child->string, true);
            buf_printf(out, ":%c%*s", child->child ? '\n' : ' ', child->child ? inner : 0, "");
        }
        put_yaml(out, child, inner);
    }
}

bool output_write(struct buf *out, struct error *err) {
    bool ok = !out->failed || error_no_memory(err);
    if (ok)
        fputs(buf_text(out), stdout);
    buf_free(out);
    return ok;
}

const cJSON *output_parse(struct buf *json, struct arena *arena) {
    const cJSON *tree = json->failed ? NULL : json_parse_pruned(arena, buf_text(json), json->length, NULL);
    arena->failed |= !tree;
    buf_free(json);
    return tree;
}

static bool put_document(struct buf *out, enum format format, struct buf *json, struct error *err) {
    struct arena arena = {0};
    const cJSON *tree = output_parse(json, &arena);
    if (tree) {
        (format == FORMAT_YAML ? put_yaml : put_indented)(out, tree, 0);
        buf_putc(out, '\n');
    }
    arena_free(&arena);
    if (!tree)
        error_no_memory(err);
    return tree != NULL;
}

bool output_document(enum format format, struct buf *json, struct error *err) {
    struct buf out = {0};
    return put_document(&out, format, json, err) && output_write(&out, err);
}

bool long_document_begin(struct long_document *document, struct buf *head, struct error *err) {
    struct buf out = {0};
    bool yaml = document->format == FORMAT_YAML;
    if (!put_document(&out, document->format, head, err))
        return false;
    if (!yaml)
        buf_truncate(&out, out.length - strlen("\n}\n"));
    buf_puts(&out, yaml ? "items:" : ",\n  \"items\": [");
    return output_write(&out, err);
}

bool long_document_add(struct long_document *document, const struct table *table, struct error *err) {
    struct arena arena = {0};
    struct buf json = {0}, out = {0};
    table_put_json(&json, table);
    const cJSON *rows = output_parse(&json, &arena), *row;
    cJSON_ArrayForEach (row, rows) {
        if (document->format == FORMAT_YAML) {
            buf_puts(&out, "\n- ");
            put_yaml(&out, row, 2);
        } else {
            buf_puts(&out, document->has_items ? ",\n    " : "\n    ");
            put_indented(&out, row, 4);
        }
        document->has_items = true;
    }
    arena_free(&arena);
    return rows ? output_write(&out, err) : error_no_memory(err);
}

bool long_document_end(struct long_document *document, struct buf *tail, struct error *err) {
    struct buf out = {0};
    bool yaml = document->format == FORMAT_YAML;
    if (!put_document(&out, document->format, tail, err))
        return false;
    if (yaml)
        fputs(document->has_items ? "\n" : " []\n", stdout);
    else
        fputs(document->has_items ? "\n  ]" : "]", stdout);
    if (!yaml && !out.failed)
        out.data[0] = ','; /* In place of the tail's own brace. */
    return output_write(&out, err);
}
