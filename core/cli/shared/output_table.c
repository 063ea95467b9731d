/* output_table.c: a table of cells, aligned for people, or as CSV or JSON. */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/shared/lists.h"
#include "cli/shared/output.h"

enum { GAP = 2 };

void table_cell(struct table *table, struct cell cell) {
    cell.text = arena_strdup(&table->arena, cell.text);
    cell.shown = arena_strdup(&table->arena, cell.shown);
    if (!table->arena.failed)
        LIST_APPEND(&table->arena, table->cells, table->count, cell);
}

void table_text(struct table *table, const char *text) {
    table_cell(table, (struct cell){.text = text});
}

void table_integer(struct table *table, int64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    table_cell(table, (struct cell){text, .literal = true});
}

void table_amount(struct table *table, int64_t milli) {
    table_cell(table, (struct cell){quantity_format(milli).text, .literal = true});
}

void table_known(struct table *table, int64_t milli, const char *otherwise) {
    if (milli < 0)
        table_cell(table, (struct cell){.shown = otherwise});
    else
        table_amount(table, milli);
}

void table_age(struct table *table, int64_t seconds) {
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    size_t unit = 0;
    while (unit + 1 < ARRAY_LEN(units) && seconds < 2 * units[unit].seconds)
        unit++;
    char shown[32];
    snprintf(shown, sizeof shown, "%lld%c", (long long)(seconds / units[unit].seconds), units[unit].letter);
    table_cell(table, seconds < 0 ? (struct cell){0}
                                  : (struct cell){quantity_format(seconds * MILLI).text, shown, .literal = true});
}

void table_note(struct table *table, const char *text, enum colour colour) {
    table_cell(table, (struct cell){text, str_or(text, ""), .colour = colour});
}

void table_bool(struct table *table, bool value) {
    table_cell(table, (struct cell){value ? "true" : "false", value ? "yes" : "no", .literal = true});
}

static size_t column_count(const struct table *table) {
    size_t count = 1;
    while (table->columns[count].header || table->columns[count].key)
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

static struct cell shown_at(const struct table *table, size_t columns, size_t row, size_t column) {
    struct cell cell = row ? table->cells[(row - 1) * columns + column]
                           : (struct cell){table->columns[column].header, .colour = COLOUR_BOLD};
    cell.shown = str_or(cell.shown, str_or(cell.text, "-"));
    return cell;
}

static void put_aligned(struct buf *out, const struct table *table, size_t columns, bool wide) {
    int *widths = calloc(columns, sizeof *widths);
    if (!widths) {
        out->failed = true;
        return;
    }
    size_t rows = table->count / columns;
    for (size_t row = 0; row <= rows; row++)
        for (size_t i = 0; i < columns; i++)
            widths[i] = (int)max64(widths[i], output_width(shown_at(table, columns, row, i).shown));
    for (size_t row = 0; rows && row <= rows; row++) {
        int owed = 0; /* Spaces are written only when something follows them. */
        for (size_t i = 0; i < columns; i++) {
            const struct column *column = &table->columns[i];
            if (!column->header || (!wide && column->traits & COLUMN_WIDE))
                continue;
            struct cell cell = shown_at(table, columns, row, i);
            int padding = widths[i] - output_width(cell.shown), before = column->traits & COLUMN_RIGHT ? padding : 0;
            owed += before;
            if (*cell.shown) {
                buf_printf(out, "%*s", owed, "");
                output_put_coloured(out, stdout, cell.colour, cell.shown);
                owed = 0;
            }
            owed += padding - before + GAP;
        }
        buf_putc(out, '\n');
    }
    free(widths);
}

bool table_print(const struct table *table, enum format format, struct error *err) {
    struct buf out = {.failed = table->arena.failed};
    if (format == FORMAT_CSV) {
        put_csv(&out, table, column_count(table));
    } else if (format_is_for_people(format)) {
        if (table->if_empty && !table->count && !out.failed)
            fprintf(stderr, "%s\n", table->if_empty);
        put_aligned(&out, table, column_count(table), format == FORMAT_WIDE);
    } else {
        buf_puts(&out, "{\"items\":");
        table_put_json(&out, table);
        buf_putc(&out, '}');
        return output_document(format, &out, err);
    }
    return output_write(&out, err);
}

void table_free(struct table *table) {
    arena_free(&table->arena);
    *table = (struct table){.columns = table->columns};
}
