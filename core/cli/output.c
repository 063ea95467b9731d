#include "cli/output.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/quantity.h"
#include "base/text.h"
#include "codec/yaml.h"

enum { MAX_COLUMNS = 32, GAP = 2 };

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

void output_put_harmless(struct buf *out, const char *text) {
    for (size_t length; *text; text += length ? length : 1) {
        length = text_char_length(text);
        if (steers(code_point(text, length)))
            buf_putc(out, '?');
        else
            buf_add(out, text, length);
    }
}

static void put_coloured(struct buf *out, FILE *stream, enum colour colour, const char *text) {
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
    put_coloured(&out, stream, colour, text.failed ? "(out of memory)" : buf_text(&text) + before);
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

static bool write_and_free(struct buf *out, struct error *err) {
    bool ok = !out->failed || error_no_memory(err);
    if (ok)
        fputs(buf_text(out), stdout);
    buf_free(out);
    return ok;
}

bool output_document(enum format format, const struct buf *json, struct error *err) {
    struct arena arena = {0};
    struct buf out = {0};
    if (json->failed)
        return error_no_memory(err);
    const cJSON *tree = json_parse(&arena, buf_text(json), json->length, err);
    if (tree) {
        (format == FORMAT_YAML ? put_yaml : put_indented)(&out, tree, 0);
        buf_putc(&out, '\n');
    }
    arena_free(&arena);
    return tree && write_and_free(&out, err);
}

void table_cell(struct table *table, struct cell cell) {
    cell.text = arena_strdup(&table->arena, cell.text);
    cell.shown = arena_strdup(&table->arena, cell.shown);
    struct cell *cells = table->arena.failed ? NULL : ARENA_GROW(&table->arena, table->cells, table->count);
    if (cells) {
        table->cells = cells;
        cells[table->count++] = cell;
    }
}

void table_text(struct table *table, const char *text) {
    table_cell(table, (struct cell){.text = text});
}

void table_integer(struct table *table, int64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    table_cell(table, (struct cell){text, .literal = true});
}

struct amount_text amount_text(int64_t milli) {
    struct amount_text amount;
    snprintf(amount.text, sizeof amount.text, "%s%s", milli < 0 ? "-" : "",
             quantity_format(milli < 0 ? -max64(milli, -INT64_MAX) : milli).text);
    return amount;
}

void table_amount(struct table *table, int64_t milli) {
    table_cell(table, (struct cell){amount_text(milli).text, .literal = true});
}

void table_bool(struct table *table, bool value) {
    table_cell(table, (struct cell){value ? "true" : "false", value ? "yes" : "no", .literal = true});
}

static size_t column_count(const struct table *table) {
    size_t count = 1;
    while (count < MAX_COLUMNS && (table->columns[count].header || table->columns[count].key))
        count++;
    return count;
}

void table_put_json(struct buf *out, const struct table *table) {
    size_t columns = column_count(table);
    out->failed |= table->arena.failed;
    buf_putc(out, '[');
    for (size_t row = 0; row + columns <= table->count; row += columns) {
        buf_puts(out, row ? ",{" : "{");
        for (size_t i = 0; i < columns; i++) {
            const struct cell *cell = &table->cells[row + i];
            if (!table->columns[i].key)
                continue;
            json_put_key(out, table->columns[i].key);
            if (cell->literal || !cell->text)
                buf_puts(out, str_or(cell->text, "null"));
            else
                json_put_text(out, cell->text);
        }
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

/* A spreadsheet runs a text that starts as a formula does, even in quotes, unless an apostrophe comes first. */
static void put_csv_cell(struct buf *out, struct cell cell) {
    struct buf safe = {0};
    const char *text = str_or(cell.text, ""), *first = text + strspn(text, " ");
    if (!cell.literal && *first && strchr("=+-@", *first))
        buf_putc(&safe, '\'');
    output_put_harmless(&safe, text);
    const char *quote = strpbrk(text, ",;\"") ? "\"" : "";
    buf_puts(out, quote);
    for (const char *at = buf_text(&safe); *at; at++)
        buf_add(out, (const char[]){*at, *at}, *at == '"' ? 2 : 1);
    buf_puts(out, quote);
    out->failed |= safe.failed;
    buf_free(&safe);
}

/* Row 0 is the header. */
static void put_csv(struct buf *out, const struct table *table, size_t columns) {
    for (size_t row = table->continued; row <= table->count / columns; row++) {
        const char *comma = "";
        for (size_t i = 0; i < columns; i++) {
            if (!table->columns[i].key)
                continue;
            buf_puts(out, comma);
            put_csv_cell(out,
                         row ? table->cells[(row - 1) * columns + i] : (struct cell){.text = table->columns[i].key});
            comma = ",";
        }
        buf_putc(out, '\n');
    }
}

/* In a terminal's cells: marks that combine take none, and East Asian scripts and emoji two. */
static int width_of(const char *text) {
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

static struct cell shown_at(const struct table *table, size_t columns, size_t row, size_t column) {
    struct cell cell = row ? table->cells[(row - 1) * columns + column]
                           : (struct cell){table->columns[column].header, .colour = COLOUR_BOLD};
    cell.shown = str_or(cell.shown, str_or(cell.text, "-"));
    return cell;
}

static void put_aligned(struct buf *out, const struct table *table, size_t columns, bool wide) {
    int widths[MAX_COLUMNS] = {0};
    size_t rows = table->count / columns;
    for (size_t row = 0; row <= rows; row++)
        for (size_t i = 0; i < columns; i++)
            widths[i] = (int)max64(widths[i], width_of(shown_at(table, columns, row, i).shown));
    for (size_t row = 0; rows && row <= rows; row++) {
        int owed = 0; /* Spaces are written only when something follows them. */
        for (size_t i = 0; i < columns; i++) {
            const struct column *column = &table->columns[i];
            if (!column->header || (!wide && column->traits & COLUMN_WIDE))
                continue;
            struct cell cell = shown_at(table, columns, row, i);
            int padding = widths[i] - width_of(cell.shown), before = column->traits & COLUMN_RIGHT ? padding : 0;
            owed += before;
            if (*cell.shown) {
                buf_printf(out, "%*s", owed, "");
                put_coloured(out, stdout, cell.colour, cell.shown);
                owed = 0;
            }
            owed += padding - before + GAP;
        }
        buf_putc(out, '\n');
    }
}

bool table_print(const struct table *table, enum format format, struct error *err) {
    struct buf out = {.failed = table->arena.failed};
    if (format == FORMAT_CSV) {
        put_csv(&out, table, column_count(table));
    } else if (format_is_for_people(format)) {
        put_aligned(&out, table, column_count(table), format == FORMAT_WIDE);
    } else {
        buf_puts(&out, "{\"items\":");
        table_put_json(&out, table);
        buf_putc(&out, '}');
        bool ok = output_document(format, &out, err);
        buf_free(&out);
        return ok;
    }
    return write_and_free(&out, err);
}

void table_free(struct table *table) {
    arena_free(&table->arena);
    *table = (struct table){.columns = table->columns};
}
