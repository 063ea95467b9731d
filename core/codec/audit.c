#include "codec/audit.h"

#include "base/quantity.h"

enum { TENANT, KEY, REASON, NAMESPACE, REQUESTS, LIMIT, PEAK, FIELDS };

static void put_word(struct buf *out, const char *word) {
    for (const char *at = word && *word ? word : "-"; *at; at++)
        buf_putc(out, (unsigned char)*at > ' ' ? *at : '?');
    buf_putc(out, ' ');
}

static void put_subject(struct buf *out, const struct audit_count *count) {
    put_word(out, count->tenant);
    put_word(out, count->key);
    put_word(out, count->reason);
    put_word(out, count->namespace);
}

static struct audit_row *row_of(struct audit *audit, int32_t day, const struct audit_count *count) {
    struct arena *arena = &audit->index.arena;
    struct buf name = {0};
    put_subject(&name, count);
    buf_printf(&name, "%d", (int)day);
    struct audit_row *row = name.failed ? NULL : index_get(&audit->index, NULL, name.data, sizeof *row);
    buf_free(&name);
    arena->failed |= !row;
    if (!row || row->count.reason)
        return row;
    row->day = day;
    row->count = (struct audit_count){arena_strdup(arena, count->tenant), arena_strdup(arena, count->key),
                                      str_or(arena_strdup(arena, count->reason), AUDIT_OTHER),
                                      .namespace = arena_strdup(arena, count->namespace)};
    *(audit->last ? &audit->last->next : &audit->first) = row;
    return audit->last = row;
}

struct audit_row *audit_add(struct audit *audit, int32_t day, struct audit_count count) {
    if (audit->index.count >= AUDIT_MAX_ROWS)
        count = (struct audit_count){.reason = AUDIT_OTHER, .requests = count.requests};
    struct audit_row *row = row_of(audit, day, &count);
    if (!row)
        return NULL;
    row->count.requests = quantity_add(row->count.requests, count.requests);
    if (count.peak >= row->count.peak && count.peak) {
        row->count.peak = count.peak;
        row->count.limit = count.limit;
    }
    return row;
}

static bool read_line(struct audit *audit, int32_t day, char *line) {
    const char *words[FIELDS];
    size_t count = 0;
    for (char *rest, *word = strtok_r(line, " \t", &rest); word && count < FIELDS; word = strtok_r(NULL, " \t", &rest))
        words[count++] = str_eq(word, "-") ? NULL : word;
    int64_t numbers[FIELDS] = {0};
    for (size_t i = REQUESTS; i < count; i++)
        if (words[i] && !quantity_parse(words[i], ROUND_NEVER, &numbers[i], NULL))
            return false;
    if (count < FIELDS || !words[REASON])
        return !count;
    audit_add(audit, day,
              (struct audit_count){words[TENANT], words[KEY], words[REASON], words[NAMESPACE],
                                   numbers[REQUESTS] / MILLI, numbers[LIMIT], numbers[PEAK]});
    return true;
}

bool audit_read(struct audit *audit, int32_t day, const char *text) {
    struct buf copy = {0};
    buf_puts(&copy, str_or(text, ""));
    audit->index.arena.failed |= copy.failed;
    bool whole = true;
    for (char *rest = copy.data; rest;)
        whole &= read_line(audit, day, strsep(&rest, "\r\n"));
    buf_free(&copy);
    return whole;
}

static void put_line(struct buf *out, const struct audit_count *count) {
    put_subject(out, count);
    buf_printf(out, "%lld %s %s\n", (long long)count->requests, count->peak ? quantity_format(count->limit).text : "-",
               count->peak ? quantity_format(count->peak).text : "-");
}

void audit_write(const struct audit *audit, int32_t day, struct buf *text) {
    struct audit_count other = {.reason = AUDIT_OTHER};
    size_t start = text->length;
    for (const struct audit_row *row = audit->first; row; row = row->next) {
        if (row->day != day)
            continue;
        size_t before = text->length;
        put_line(text, &row->count);
        if (str_eq(row->count.reason, AUDIT_OTHER) || text->length - start > AUDIT_DAY_BYTES) {
            buf_truncate(text, before);
            other.requests = quantity_add(other.requests, row->count.requests);
        }
    }
    if (other.requests)
        put_line(text, &other);
}

void audit_free(struct audit *audit) {
    index_free(&audit->index);
    *audit = (struct audit){0};
}
