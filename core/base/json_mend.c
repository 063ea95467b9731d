#include "base/json_mend.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

enum { ESCAPE_LENGTH = 6, LONGEST_NUMBER = 63 };

/* The code unit of a \uXXXX at the start of the text, else -1. */
static long escaped_unit(const char *text, size_t length) {
    if (length < ESCAPE_LENGTH || text[0] != '\\' || text[1] != 'u')
        return -1;
    char digits[] = {text[2], text[3], text[4], text[5], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* Returns the length of the escape, or of the pair of them, that starts the text. */
static size_t measure_escape(const char *text, size_t length, bool *readable) {
    long unit = escaped_unit(text, length);
    bool paired = unit >= 0xd800 && unit < 0xdc00 &&
                  (escaped_unit(text + ESCAPE_LENGTH, length - ESCAPE_LENGTH) & ~0x3ffL) == 0xdc00;
    *readable = paired || (unit != 0 && (unit < 0xd800 || unit > 0xdfff));
    return paired ? 2 * ESCAPE_LENGTH : unit < 0 ? 2 : ESCAPE_LENGTH;
}

static size_t measure_number(const char *text, size_t length, bool *readable) {
    size_t size = 1;
    while (size < length && text[size] && strchr("+-.0123456789Ee", text[size]))
        size++;
    *readable = size <= LONGEST_NUMBER;
    return size;
}

static void shorten_number(char *text, size_t size) {
    char *end, rounded[32];
    int length = snprintf(rounded, sizeof rounded, "%.17g", strtod(text, &end));
    if (end != text + size)
        return;
    memset(text, ' ', size);
    memcpy(text, rounded, (size_t)length);
}

const char *json_mend(struct arena *arena, const char *text, size_t length) {
    char *copy = NULL;
    bool quoted = false;
    for (size_t at = 0, size; at < length; at += size) {
        bool readable = true;
        size = 1;
        if (text[at] == '"')
            quoted = !quoted;
        else if (quoted && text[at] == '\\')
            size = measure_escape(text + at, length - at, &readable);
        else if (!quoted && isdigit((unsigned char)text[at + (text[at] == '-' && at + 1 < length)]))
            size = measure_number(text + at, length - at, &readable);
        if (readable)
            continue;
        copy = copy ? copy : arena_strndup(arena, text, length);
        if (!copy)
            break;
        if (quoted)
            memcpy(copy + at + 2, (const char[]){'f', 'f', 'f', 'd'}, 4);
        else
            shorten_number(copy + at, size);
    }
    return copy ? copy : text;
}
