/* printable.h: makes a script's text safe for a header, a log and a terminal. */
#pragma once

#include "base/util.h"

/* Copies as many whole characters as fit, and a NUL. `from[length]` is a NUL, as in every Lua string. A line feed
 * becomes `line_feed`, another control character a space, and a byte that is not UTF-8 a question mark. */
void printable_copy(char *to, size_t size, const char *from, size_t length, char line_feed);
