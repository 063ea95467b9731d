/* error.h: an error is a sentence. Each layer adds what only it knows, and the top reports it once.
 * Every function returns false, so that `return error_set(...)` ends a failing function. err may be NULL. */
#pragma once

#include "base/util.h"

struct error {
    char text[512];
};

bool error_set(struct error *err, const char *format, ...) PRINTF_LIKE(2);
bool error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2); /* Puts "context: " in front. */
bool error_no_memory(struct error *err);
