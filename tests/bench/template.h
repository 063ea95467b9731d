/* template.h: numbered objects from one text, in which <n> is the number, and <n%M> is its remainder by M. */
#pragma once

#include <limits.h>
#include <stdlib.h>

#include "base/buf.h"

static inline void template_expand(struct buf *out, const char *template, long number) {
    for (const char *mark; (mark = strstr(template, "<n"));) {
        char *end = (char *)mark + strlen("<n");
        long modulus = *end == '%' ? strtol(end + 1, &end, 10) : LONG_MAX;
        bool valid = *end == '>' && modulus > 0;
        buf_add(out, template, (size_t)((valid ? mark : end) - template));
        if (valid)
            buf_printf(out, "%ld", number % modulus);
        template = end + valid;
    }
    buf_puts(out, template);
}
