#include "ledger/page.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* Every step asks for each kind's, so most names are told apart without a call. */
rv_t floors_get(const struct floors *floors, const char *resource) {
    for (size_t i = 0; i < floors->count; i++)
        if (*floors->items[i].resource == *resource && str_eq(floors->items[i].resource, resource))
            return floors->items[i].rv;
    return 0;
}

void floors_raise(struct floors *floors, const char *resource, rv_t rv) {
    size_t i = 0;
    while (i < floors->count && !str_eq(floors->items[i].resource, resource))
        i++;
    floors->overflowed |= rv != 0 && i == PAGE_MAX_FLOORS;
    if (rv == 0 || i == PAGE_MAX_FLOORS)
        return;
    if (i == floors->count) {
        floors->items[floors->count++] = (struct floor){0};
        memcpy(floors->items[i].resource, resource, strnlen(resource, sizeof floors->items[i].resource - 1));
    }
    floors->items[i].rv = rv_max(floors->items[i].rv, rv);
}

/* Returns where the word ends, or NULL if it is empty or does not fit. */
static const char *copy_until(const char *text, const char *ends, char *word, size_t size) {
    size_t length = strcspn(text, ends);
    if (length == 0 || length >= size)
        return NULL;
    *(char *)mempcpy(word, text, length) = '\0';
    return text + length;
}

static const char *read_floors(const char *text, struct floors *floors) {
    if (*text++ != 'F')
        return NULL;
    while (*text == ' ') {
        char resource[sizeof floors->items[0].resource], digits[sizeof(struct rv_text)];
        rv_t rv = 0;
        text = copy_until(text + 1, "= \n", resource, sizeof resource);
        if (!text || *text != '=' || resource[strspn(resource, "abcdefghijklmnopqrstuvwxyz0123456789.-")] ||
            !(text = copy_until(text + 1, " \n", digits, sizeof digits)) || !rv_parse(digits, &rv))
            return NULL;
        floors_raise(floors, resource, rv);
    }
    return *text == '\n' && !floors->overflowed ? text + 1 : NULL;
}

enum seal page_read_head(const char *data, const char *uid, int64_t generation, struct floors *floors,
                         const char **holds) {
    floors->count = 0;
    floors->overflowed = false;
    *holds = NULL;
    char *end = NULL;
    if (data[0] == 'v' && isdigit((unsigned char)data[1]) && strtol(data + 1, &end, 10) > PAGE_VERSION && *end == ' ')
        return SEAL_LATER;
    char seal[256];
    snprintf(seal, sizeof seal, "v%d %.200s %" PRId64 "\n", PAGE_VERSION, uid, generation);
    if (str_starts(data, seal))
        *holds = read_floors(data + strlen(seal), floors);
    return *holds ? SEAL_INTACT : SEAL_BROKEN;
}

void page_write_head(struct buf *out, const char *uid, int64_t generation, const struct floors *floors) {
    buf_printf(out, "v%d %s %" PRId64 "\nF", PAGE_VERSION, uid, generation);
    for (size_t i = 0; i < floors->count; i++)
        buf_printf(out, " %s=%s", floors->items[i].resource, rv_format(floors->items[i].rv).text);
    buf_putc(out, '\n');
    out->failed |= floors->overflowed;
}

void page_write_hold(struct buf *out, const struct hold *hold) {
    buf_add(out, hold->line, hold->line_length);
    buf_putc(out, '\n');
}
