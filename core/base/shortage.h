/* shortage.h: tells a lack of memory, which passes, from a failure that would come again and so may be remembered. */
#pragma once

#include "base/error.h"

/* Whether the error is that of error_no_memory, with no context added. */
static inline bool error_is_shortage(const struct error *err) {
    struct error shortage;
    error_no_memory(&shortage);
    return str_eq(err->text, shortage.text);
}
