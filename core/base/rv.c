#include "base/rv.h"

bool rv_parse(const char *text, rv_t *rv) {
    *rv = 0;
    size_t length = text ? strspn(text, "0123456789") : 0;
    if (length == 0 || length > 38 || text[length] || (text[0] == '0' && length > 1))
        return false;
    for (; *text; text++)
        *rv = *rv * 10 + (unsigned)(*text - '0');
    return true;
}

struct rv_text rv_format(rv_t rv) {
    struct rv_text out;
    char *end = out.text + sizeof out.text, *start = end;
    *--start = '\0';
    do {
        *--start = (char)('0' + (int)(rv % 10));
        rv /= 10;
    } while (rv);
    memmove(out.text, start, (size_t)(end - start));
    return out;
}
