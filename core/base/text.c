#include "base/text.h"

#include <ctype.h>

size_t text_char_length(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    return overlong || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ? 0 : length;
}

size_t text_cut(const char *text, size_t most) {
    size_t length = strnlen(text, most);
    while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

enum { LONGEST_NAME = 255 };

static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    int64_t row[LONGEST_NAME + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = (int64_t)j;
    for (size_t i = 1; i <= a_length; i++) {
        int64_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            int64_t replace = diagonal + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = min64(replace, min64(row[j], row[j - 1]) + 1);
        }
    }
    return (size_t)row[b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate) {
    size_t wanted = strlen(nearest->wanted), length = strlen(candidate);
    size_t most = wanted < 4 ? 1 : 2 + wanted / 8;
    if (wanted > LONGEST_NAME || length > LONGEST_NAME || length > wanted + most || wanted > length + most)
        return;
    size_t distance = edit_distance(nearest->wanted, wanted, candidate, length);
    if (distance > most)
        return;
    if (!nearest->best || distance < nearest->distance ||
        (distance == nearest->distance && strcmp(candidate, nearest->best) < 0)) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

uint64_t text_digest(const char *bytes, size_t length) {
    uint64_t digest = 0xcbf29ce484222325U;
    for (size_t i = 0; i < length; i++)
        digest = (digest ^ (unsigned char)bytes[i]) * 0x100000001b3U;
    return digest;
}

size_t text_first_sentence(const char *text) {
    size_t line = strcspn(text, "\n");
    const char *stop = memmem(text, line, ". ", 2);
    return stop ? (size_t)(stop - text) + 1 : line;
}
