/* output.h: all that commands print. Names and messages come from whoever can write an object, so they reach a terminal
 * or a spreadsheet only through here.
 * Errors: a table remembers that it ran out of memory, and table_print reports it. */
#pragma once

#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/shared/flags.h"

enum format { FORMAT_TABLE, FORMAT_WIDE, FORMAT_JSON, FORMAT_YAML, FORMAT_CSV };

/* The row for -o. `text` is a const char **, which format_named reads; NULL is FORMAT_TABLE. */
#define OUTPUT_FLAG(text) \
    { "output,o", FLAG_CHOICE, text, "table|wide|json|yaml|csv", "Default table." }
enum format format_named(const char *name);

static inline bool format_is_for_people(enum format format) {
    return format == FORMAT_TABLE || format == FORMAT_WIDE;
}

enum colour { COLOUR_NONE, COLOUR_BOLD, COLOUR_DIM, COLOUR_RED, COLOUR_YELLOW, COLOUR_GREEN };

/* Appends the text with '?' for each control character (line breaks too), bidi override and malformed byte. */
void output_put_harmless(struct buf *out, const char *text);

void output_put_yaml_text(struct buf *out, const char *text); /* A harmless scalar, quoted if it must be. */

void output_put_coloured(struct buf *out, FILE *stream, enum colour colour, const char *text); /* As output_print. */
int output_width(const char *text);                    /* In a terminal's cells. */
bool output_write(struct buf *out, struct error *err); /* To standard output, unless it has failed. Frees it. */

/* Prints harmless text, in colour if the stream is a terminal and NO_COLOR is not set. The only line breaks that pass
 * are those at the start and the end of `format` itself, so print one line a call. */
void output_print(FILE *stream, enum colour colour, const char *format, ...) PRINTF_LIKE(3);

/* The error for a name that was looked for in vain, with what may have been meant. Always false. */
bool output_unknown(struct error *err, const char *what, const struct nearest *nearest);

/* Parses the JSON that was written to a buffer, and frees that. NULL only when out of memory, which the arena notes. */
const cJSON *output_parse(struct buf *json, struct arena *arena);

/* Prints a JSON text to standard output, indented, or as YAML for FORMAT_YAML, and frees it. Fails if the buffer has.
 */
bool output_document(enum format format, struct buf *json, struct error *err);

enum {
    COLUMN_RIGHT = 1, /* Aligned as numbers are. */
    COLUMN_WIDE = 2,  /* Left out of -o table. */
};

struct column {
    const char *header; /* "USED". NULL: only in JSON, YAML and CSV. */
    const char *key;    /* "used", for those three. NULL: only in tables. A row of {0} is the end. */
    unsigned traits;
};

struct cell {
    const char *text;  /* NULL is null in JSON, empty in CSV and "-" in a table. */
    const char *shown; /* What a table has in its place, if not NULL. */
    bool literal;      /* The text is JSON already: a number, a boolean, a list. */
    enum colour colour;
};

/* Start with {.columns = ...}, and add every column's cell, row after row. Texts are copied. */
struct table {
    const struct column *columns;
    const char *if_empty; /* Optional: a line on standard error, for people, in place of no rows. */
    struct arena arena;
    struct cell *cells;
    size_t count;
    bool continued; /* As CSV it has no header: it goes on from a part that was printed. */
};

void table_cell(struct table *table, struct cell cell);
void table_text(struct table *table, const char *text);
void table_integer(struct table *table, int64_t number);
void table_amount(struct table *table, int64_t milli);                       /* A plain decimal: 1500 is 1.5. */
void table_known(struct table *table, int64_t milli, const char *otherwise); /* A negative one is shown as that. */
void table_note(struct table *table, const char *text, enum colour colour);  /* NULL is shown as nothing. */
void table_age(struct table *table, int64_t seconds); /* Shown as 90s, 5h or 3d; a negative one is absent. */
void table_bool(struct table *table, bool value);

/* To standard output. JSON and YAML are {"items": [ROW, ...]}. A table for people with no rows prints nothing. */
bool table_print(const struct table *table, enum format format, struct error *err);
void table_put_json(struct buf *out, const struct table *table); /* [ROW, ...], for a document of several parts. */
void table_free(struct table *table);                            /* Leaves it with its columns and no rows. */

/* What output_document would print for an object whose `items` are too many to hold: the members of `head`, the rows of
 * any number of tables, and the members of `tail`. Both are JSON objects that are not empty, and are freed. Start with
 * {.format =}. */
struct long_document {
    enum format format;
    bool has_items;
};
bool long_document_begin(struct long_document *document, struct buf *head, struct error *err);
bool long_document_add(struct long_document *document, const struct table *table, struct error *err);
bool long_document_end(struct long_document *document, struct buf *tail, struct error *err);
