#include "cli/replay/csv.h"

#include "base/strings.h"

/* `text` is after the opening quote. Returns the closing one, or NULL. */
static const char *closing_quote(const char *text) {
    const char *quote = strchr(text, '"');
    while (quote && quote[1] == '"')
        quote = strchr(quote + 2, '"');
    return quote;
}

static char *copy_cell(struct csv *csv, const char *from, const char *until, bool quoted, struct arena *arena) {
    from += strspn(from, " ");
    while (until > from && until[-1] == ' ')
        until--;
    char *cell = arena_strndup(arena, from, (size_t)(until - from)), *to = cell;
    if (!cell || !quoted)
        return cell;
    for (; from < until; from += 1 + (*from == '"')) {
        csv->lines += *from == '\n';
        *to++ = *from;
    }
    *to = '\0';
    return cell;
}

bool csv_read_row(struct csv *csv, struct arena *arena, struct strings *cells, struct error *err) {
    const char ends[] = {csv->separator, '\r', '\n', '\0'}, *at = csv->next;
    *cells = (struct strings){0};
    for (;; at++) {
        at += strspn(at, " ");
        bool quoted = *at == '"';
        const char *end = quoted ? closing_quote(++at) : at + strcspn(at, ends);
        if (!end)
            return error_set(err, "a quote is not closed");
        const char *cell = copy_cell(csv, at, end, quoted, arena);
        if (!cell || !strings_add(cells, cell, arena))
            return error_no_memory(err);
        at = end + quoted + strspn(end + quoted, " ");
        if (!strchr(ends, *at))
            return error_set(err, "text follows a closing quote");
        if (*at != csv->separator)
            break;
    }
    at += *at == '\r';
    csv->next = at + (*at == '\n');
    csv->lines++;
    return true;
}
