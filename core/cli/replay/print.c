#include "cli/replay/print.h"

enum { WIDTH = 1 + SUMMARY_CELLS };

struct columns {
    struct column items[WIDTH + 2];
};

static struct columns columns_of(struct column name, bool with_side) {
    struct columns columns = {{name}};
    memcpy(columns.items + 1, SUMMARY_COLUMNS, sizeof SUMMARY_COLUMNS);
    columns.items[WIDTH].key = with_side ? "rules" : NULL;
    return columns;
}

static void add_rows(struct table *table, const struct summary *rows, size_t count, const char *side) {
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].jobs)
            continue;
        table_text(table, rows[i].name);
        summary_add_cells(table, &rows[i]);
        if (side)
            table_text(table, side);
    }
}

/* Each cell that the rules can change gets the other table's after an arrow. */
static void pair_cells(struct table *table, const struct table *other) {
    table->arena.failed |= other->arena.failed;
    for (size_t column = 2; column < WIDTH && !table->arena.failed; column++) {
        int width = 0;
        for (size_t i = column; i < table->count; i += WIDTH)
            width = (int)max64(width, output_width(str_or(other->cells[i].shown, "-")));
        for (size_t i = column; i < table->count; i += WIDTH)
            table->cells[i].shown = arena_printf(&table->arena, "%s → %*s", str_or(table->cells[i].shown, "-"), width,
                                                 str_or(other->cells[i].shown, "-"));
    }
}

static bool print_text(const struct trace *trace, const struct side *sides, size_t count, bool by_size,
                       enum format format, struct error *err) {
    struct columns columns = columns_of((struct column){.header = by_size ? "GPUS" : "TENANT"}, false);
    struct table tables[2] = {{.columns = columns.items}, {.columns = columns.items}};
    for (size_t i = 0; i < count; i++) {
        add_rows(&tables[i], by_size ? sides[i].sizes : sides[i].tenants, by_size ? SIZES : trace->tenant_count, NULL);
        add_rows(&tables[i], &sides[i].totals, !by_size, NULL);
    }
    if (count > 1)
        pair_cells(&tables[0], &tables[1]);
    if (by_size)
        putchar('\n');
    else if (count > 1)
        output_print(stdout, COLOUR_NONE, "%s → %s\n\n", sides[0].name, sides[1].name);
    bool ok = table_print(&tables[0], format, err);
    table_free(&tables[0]);
    table_free(&tables[1]);
    return ok;
}

static bool print_csv(const struct trace *trace, const struct side *sides, size_t count, struct error *err) {
    struct columns columns = columns_of((struct column){.key = "tenant"}, count > 1);
    struct table table = {.columns = columns.items};
    for (size_t i = 0; i < count; i++)
        add_rows(&table, sides[i].tenants, trace->tenant_count, count > 1 ? sides[i].name : NULL);
    bool ok = table_print(&table, FORMAT_CSV, err);
    table_free(&table);
    return ok;
}

/* With no key for their names, the one row is an object and no list. */
static void put_rows(struct buf *out, const char *key, const char *name_key, const struct summary *rows, size_t count) {
    struct columns columns = columns_of((struct column){"", .key = name_key}, false);
    struct table table = {.columns = columns.items};
    struct buf list = {0};
    add_rows(&table, rows, count, NULL);
    table_put_json(&list, &table);
    json_put_key(out, key);
    if (!(out->failed |= list.failed))
        buf_add(out, list.data + !name_key, list.length - (name_key ? 0 : 2));
    buf_free(&list);
    table_free(&table);
}

static bool print_document(const struct trace *trace, const struct side *sides, size_t count, enum format format,
                           struct error *err) {
    struct buf out = {0};
    for (size_t i = 0; i < count; i++) {
        buf_puts(&out, i ? ",\"versus\":{" : "{");
        put_rows(&out, "items", "tenant", sides[i].tenants, trace->tenant_count);
        put_rows(&out, "sizes", "gpus", sides[i].sizes, SIZES);
        put_rows(&out, "totals", NULL, &sides[i].totals, 1);
    }
    buf_add(&out, "}}", count);
    return output_document(format, &out, err);
}

bool replay_print(const struct trace *trace, const struct side *sides, size_t count, enum format format,
                  struct error *err) {
    if (!format_is_for_people(format))
        return format == FORMAT_CSV ? print_csv(trace, sides, count, err)
                                    : print_document(trace, sides, count, format, err);
    return print_text(trace, sides, count, false, format, err) &&
           (format != FORMAT_WIDE || print_text(trace, sides, count, true, format, err));
}

bool replay_print_jobs(const struct trace *trace, const struct side *side, enum format format, struct error *err) {
    static const char *const fates[FATES] = {"Waiting", "Finished", "Refused", "TimedOut", "NoNode"};
    static const struct column columns[] = {
        {"LINE", "line", COLUMN_RIGHT},
        {"TENANT", "tenant", 0},
        {"GPUS", "gpus", COLUMN_RIGHT},
        {"SUBMIT", "submit", 0},
        {"START", "start", 0},
        {"END", "end", 0},
        {"EVICTIONS", "evictions", COLUMN_RIGHT},
        {"OUTCOME", "outcome", 0},
        {0},
    };
    struct table table = {.columns = columns};
    for (size_t i = 0; i < trace->count; i++) {
        const struct trace_job *job = &trace->jobs[i];
        const struct played_job *played = &side->history.jobs[i];
        bool ran = played->fate == FATE_FINISHED || played->fate == FATE_TIMED_OUT;
        table_integer(&table, (int64_t)job->line);
        table_text(&table, job->shape->tenant->key.name);
        table_amount(&table, job->shape->milli);
        table_text(&table, timestamp_format(job->submit_ms).text);
        table_text(&table, played->start_ms == NEVER ? NULL : timestamp_format(played->start_ms).text);
        table_text(&table, ran ? timestamp_format(played->end_ms).text : NULL);
        table_integer(&table, played->evictions);
        table_text(&table, fates[played->fate]);
    }
    bool ok = table_print(&table, format, err);
    table_free(&table);
    return ok;
}
