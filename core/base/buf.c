#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>

static bool grow(struct buf *buf, size_t extra) {
    size_t capacity = buf->capacity ? buf->capacity : 256;
    while (capacity - buf->length <= extra && capacity < SIZE_MAX / 2)
        capacity *= 2;
    char *data = capacity - buf->length > extra ? realloc(buf->data, capacity) : NULL;
    if (!data) {
        buf->failed = true;
        return false;
    }
    buf->data = data;
    buf->capacity = capacity;
    return true;
}

static inline bool make_room(struct buf *buf, size_t extra) {
    return !buf->failed && ((buf->data && extra < buf->capacity - buf->length) || grow(buf, extra));
}

void buf_add(struct buf *buf, const void *bytes, size_t length) {
    if (!make_room(buf, length))
        return;
    if (length)
        memcpy(buf->data + buf->length, bytes, length);
    buf->length += length;
    buf->data[buf->length] = '\0';
}

void buf_puts(struct buf *buf, const char *text) {
    buf_add(buf, text, strlen(text));
}

void buf_putc(struct buf *buf, char c) {
    if (!make_room(buf, 1))
        return;
    buf->data[buf->length++] = c;
    buf->data[buf->length] = '\0';
}

void buf_vprintf(struct buf *buf, const char *format, va_list args) {
    if (!make_room(buf, 64))
        return;
    va_list again;
    va_copy(again, args);
    size_t room = buf->capacity - buf->length;
    int length = vsnprintf(buf->data + buf->length, room, format, args);
    if (length < 0)
        buf->failed = true;
    else if ((size_t)length >= room && make_room(buf, (size_t)length))
        vsnprintf(buf->data + buf->length, (size_t)length + 1, format, again);
    va_end(again);
    if (!buf->failed)
        buf->length += (size_t)length;
    buf->data[buf->length] = '\0';
}

void buf_printf(struct buf *buf, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

const char *buf_text(const struct buf *buf) {
    return buf->data ? buf->data : "";
}

void buf_truncate(struct buf *buf, size_t length) {
    if (length >= buf->length)
        return;
    buf->length = length;
    buf->data[length] = '\0';
}

void buf_clear(struct buf *buf) {
    buf_truncate(buf, 0);
    buf->failed = false;
}

void buf_free(struct buf *buf) {
    free(buf->data);
    *buf = (struct buf){0};
}
