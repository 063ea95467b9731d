/* error.h: an error is a sentence. Callers add their own context on the way up, and only the last one reports it.
 * Every function returns false, so that `return error_set(...)` ends a failing function. err may be NULL. */
#pragma once

#include "base/util.h"

struct error {
    char text[512];
};

bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2); /* Puts "context: " in front. */
bool error_no_memory(struct error *err);

/* Whether the error is that of error_no_memory, with no context added. Such a failure passes, so it is not remembered.
 */
bool error_is_shortage(const struct error *err);
