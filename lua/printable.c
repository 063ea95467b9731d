#include "lua/printable.h"

#include "base/text.h"

/* C0, DEL and C1. */
static bool is_control(const unsigned char *c) {
    return c[0] < 0x20 || c[0] == 0x7f || (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0);
}

void printable_copy(char *to, size_t size, const char *from, size_t length, char line_feed) {
    const char *end = from + length, *full = to + size - 1;
    while (from < end && to < full) {
        size_t width = *from ? text_char_length(from) : 1;
        if (width == 0) {
            *to++ = '?';
            width = 1;
        } else if (*from == '\n') {
            *to++ = line_feed;
        } else if (is_control((const unsigned char *)from)) {
            *to++ = ' ';
        } else if (width <= (size_t)(full - to)) {
            to = mempcpy(to, from, width);
        } else {
            break;
        }
        from += width;
    }
    *to = '\0';
}
