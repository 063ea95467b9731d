#include "model/pools/pool_work.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

/* A precision in a format may end a name inside a character. */
static void drop_broken_characters(char *text) {
    char *out = text;
    while (*text) {
        size_t length = text_char_length(text);
        memmove(out, text, length);
        out += length;
        text += length ? length : 1;
    }
    *out = '\0';
}

const char *pool_text(struct pool_work *work, enum pool_flaw flaw, const char *format, ...) {
    char sentence[POOL_TEXT_MAX + 1], text[4 * POOL_TEXT_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(sentence, sizeof sentence, format, args);
    va_end(args);
    snprintf(text, sizeof text, "%s: %s in pool %.*s", pool_flaw_name(flaw), sentence, POOL_TEXT_MAX, work->input.name);
    drop_broken_characters(text);
    return arena_strndup(&work->kept, text, text_cut(text, POOL_TEXT_MAX));
}

void *pool_item(struct pool_work *work, const void *scope, const char *name, size_t size) {
    work->effort--;
    struct index_key *item = index_find(&work->index, scope, name);
    if (item)
        return item;
    item = arena_array(&work->scratch, 1, size);
    if (item) {
        *item = (struct index_key){scope, name};
        item = index_add(&work->index, item);
    }
    work->scratch.failed |= !item;
    return item;
}
