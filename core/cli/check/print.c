/* print.c: the verdicts of `bursar check`, as lines or as a table. */
#include "cli/check/check.h"
#include "cli/shared/command.h"

static const char *const GRADES[] = {NULL, "admitted", "audited", "warned", "waiting", "waiting", "unknown", "refused"};

static void print_line(const struct item *item) {
    static const enum colour colours[] = {0,          COLOUR_GREEN,  COLOUR_GREEN, COLOUR_YELLOW, COLOUR_YELLOW,
                                          COLOUR_RED, COLOUR_YELLOW, COLOUR_RED};
    const struct workload *workload = &item->workload;
    output_print(stdout, COLOUR_NONE, "%s:%zu: ", item->manifest->file, item->manifest->line);
    output_print(stdout, colours[item->grade], "%s", GRADES[item->grade]);
    output_print(stdout, COLOUR_NONE, ": %s %s%s%s", item->manifest->kind, workload->namespace,
                 *workload->namespace ? "/" : "", workload->name);
    if (workload->kind && workload->kind->read && !workload->vmi && item->count && item->grade != GRADE_UNKNOWN)
        output_print(stdout, COLOUR_NONE, ": %lld of %lld pods fit", (long long)item->fit, (long long)item->count);
    if (item->autoscaler)
        output_print(stdout, COLOUR_NONE, " at the maximum of HorizontalPodAutoscaler %s", item->autoscaler);
    if (item->message)
        output_print(stdout, COLOUR_NONE, ": %s", item->message);
    for (size_t i = 0; i < item->warnings.count; i++)
        output_print(stdout, COLOUR_NONE, "%s %s", i || item->message ? " Also:" : ":", item->warnings.items[i]);
    output_print(stdout, COLOUR_NONE, "\n");
}

static void add_row(struct table *table, const struct item *item) {
    table_text(table, item->manifest->file);
    table_integer(table, (int64_t)item->manifest->line);
    table_text(table, item->manifest->kind);
    table_text(table, *item->workload.namespace ? item->workload.namespace : NULL);
    table_text(table, item->workload.name);
    table_text(table, GRADES[item->grade]);
    table_integer(table, item->count);
    table_integer(table, item->fit);
    table_text(table, item->reason);
    table_text(table, item->message);
    struct buf warnings = {0};
    json_put_texts(&warnings, item->warnings);
    table->arena.failed |= warnings.failed;
    table_cell(table, (struct cell){buf_text(&warnings), .literal = true});
    buf_free(&warnings);
}

int check_print(const struct check *check, size_t read, enum format format, struct error *err) {
    static const struct column columns[] = {{.key = "file"},      {.key = "line"},     {.key = "kind"},
                                            {.key = "namespace"}, {.key = "name"},     {.key = "verdict"},
                                            {.key = "count"},     {.key = "fit"},      {.key = "reason"},
                                            {.key = "message"},   {.key = "warnings"}, {0}};
    struct table table = {.columns = columns};
    enum grade worst = GRADE_NONE;
    for (const struct item *item = check->items; item; item = item->hh.next) {
        worst = item->grade > worst ? item->grade : worst;
        if (item->grade && format_is_for_people(format))
            print_line(item);
        else if (item->grade)
            add_row(&table, item);
    }
    if (!worst && format_is_for_people(format))
        output_print(stdout, COLOUR_NONE, "Nothing asks for a GPU in %zu object%s.\n", read, read == 1 ? "" : "s");
    bool ok = format_is_for_people(format) || table_print(&table, format, err);
    table_free(&table);
    *err->text = ok ? 0 : *err->text;
    return !ok ? EXIT_USAGE : worst >= GRADE_WAITS_FOR_EVER ? EXIT_NO : EXIT_YES;
}
