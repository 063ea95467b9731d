#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool error_set(struct error *err, const char *format, ...) {
    if (!err)
        return false;
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    return false;
}

bool error_wrap(struct error *err, const char *format, ...) {
    if (!err)
        return false;
    struct error cause = *err, context;
    va_list args;
    va_start(args, format);
    vsnprintf(context.text, sizeof context.text, format, args);
    va_end(args);
    return error_set(err, "%s: %s", context.text, cause.text);
}

#define SHORTAGE "out of memory"

bool error_no_memory(struct error *err) {
    return error_set(err, SHORTAGE);
}

bool error_is_shortage(const struct error *err) {
    return str_eq(err->text, SHORTAGE);
}
