#include "ledger/hold.h"

static bool read_fields(struct hold *hold, char *rest, struct arena *arena) {
    const char *mark = NULL, *base = NULL;
    struct hold_subject *subject = &hold->subject;
    const char **fields[] = {&mark,         &hold->id, &subject->resource, &subject->namespace, &subject->name,
                             &subject->uid, &base};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        char *field = strsep(&rest, " ");
        if (!rest || !*field || !facts_unescape(field))
            return false;
        *fields[i] = field;
    }
    hold->facts = rest;
    struct facts facts = {0};
    bool ok = str_eq(mark, "H") && rv_parse(base, &subject->base) && facts_parse(rest, arena, &facts, NULL);
    hold->fenced = facts.fenced;
    return ok;
}

struct hold *hold_parse(const char *line, size_t length, bool *no_memory, struct error *err) {
    struct hold *hold = calloc(1, sizeof *hold + 2 * (length + 1));
    *no_memory = !hold;
    if (!hold) {
        error_no_memory(err);
        return NULL;
    }
    char *whole = (char *)(hold + 1), *split = whole + length + 1;
    hold->line = memcpy(whole, line, length);
    hold->line_length = length;
    struct arena arena = {0};
    bool ok = read_fields(hold, memcpy(split, line, length), &arena);
    *no_memory = arena.failed;
    arena_free(&arena);
    if (ok)
        return hold;
    if (*no_memory)
        error_no_memory(err);
    else
        error_set(err, "malformed hold \"%.200s\"", whole);
    free(hold);
    return NULL;
}

struct hold *hold_new(const char *id, const struct hold_subject *subject, const struct facts *facts, bool *no_memory,
                      struct error *err) {
    struct buf line = {0};
    const char *fields[] = {"H", id, subject->resource, subject->namespace, subject->name, subject->uid};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        facts_escape(&line, fields[i]);
        buf_putc(&line, ' ');
    }
    buf_puts(&line, rv_format(subject->base).text);
    buf_putc(&line, ' ');
    facts_format(facts, line.length < HOLD_MAX_LINE ? HOLD_MAX_LINE - line.length : 0, &line);
    struct hold *hold = NULL;
    *no_memory = line.failed;
    if (line.failed)
        error_no_memory(err);
    else if (line.length > HOLD_MAX_LINE)
        error_set(err, "its name and its %zu %s take more than %d bytes to record",
                  facts->amounts.count + facts->request_count,
                  facts->request_count ? "different requests" : "kinds of device", HOLD_MAX_LINE);
    else
        hold = hold_parse(line.data, line.length, no_memory, err);
    buf_free(&line);
    return hold;
}
