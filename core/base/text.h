/* text.h: UTF-8, and finding the name that someone meant. */
#pragma once

#include "base/util.h"

/* The length of the well-formed character at the start of a NUL-terminated text, or 0 if it is malformed. */
size_t text_char_length(const char *text);

/* The longest prefix of at most `most` bytes that does not end inside a character. */
size_t text_cut(const char *text, size_t most);

/* The length up to the first line feed, or through the first full stop that a space follows. */
size_t text_first_sentence(const char *text);

/* Offer candidates one by one; `best` is then the closest that could be a typo of `wanted`, or NULL. It is borrowed. */
struct nearest {
    const char *wanted, *best;
    size_t distance;
};
void nearest_offer(struct nearest *nearest, const char *candidate);

/* FNV-1a, to notice change. It does not resist an attacker. */
uint64_t text_digest(const char *bytes, size_t length);
