/* buf.h: a growing, always NUL-terminated byte string. {0} is an empty buffer.
 * Errors: running out of memory sets `failed` and makes later appends do nothing, so a writer checks once, at its end.
 */
#pragma once

#include <stdarg.h>

#include "base/util.h"

struct buf {
    char *data; /* NULL until the first append. */
    size_t length, capacity;
    bool failed;
};

void buf_add(struct buf *buf, const void *bytes, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_putc(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2);
void buf_vprintf(struct buf *buf, const char *format, va_list args) __attribute__((format(printf, 2, 0)));

const char *buf_text(const struct buf *buf);       /* Never NULL; valid until the next change. */
void buf_truncate(struct buf *buf, size_t length); /* Keeps the first `length` bytes. */
void buf_clear(struct buf *buf);                   /* Empties it and forgets a failure; keeps the memory. */
void buf_free(struct buf *buf);                    /* Leaves it as {0}. */
