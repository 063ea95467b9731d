/* quantity.h: Kubernetes quantities as exact 64-bit integers of milli-units. */
#pragma once

#include "base/error.h"

enum { MILLI = 1000 };

/* What to do with a fraction finer than a milli-unit. Amounts round up and limits down, so rounding never admits. */
enum rounding { ROUND_UP, ROUND_DOWN, ROUND_NEVER };

/* Reads "2", "0.5", "500m", "1e3", "40Gi". Fails on other text, on a negative value and on overflow. */
bool quantity_parse(const char *text, enum rounding rounding, int64_t *milli, struct error *err);

/* The same for a JSON or Lua number, read as its 15 significant digits: 0.29 is 290 and never 289. */
bool quantity_from_double(double number, enum rounding rounding, int64_t *milli, struct error *err);

/* A plain decimal such as "8" or "1.25". Use as quantity_format(milli).text within one expression. */
struct quantity_text {
    char text[24];
};
struct quantity_text quantity_format(int64_t milli);

/* As Kubernetes writes an amount that is not negative: "500m", "2k", or if `binary`, "40Gi". */
struct quantity_text quantity_format_suffixed(int64_t milli, bool binary);
bool quantity_is_binary(const char *text); /* Whether it ends in Ki, Mi and so on. Accepts NULL. */

/* Both take amounts that are not negative, and stop at INT64_MAX, which exceeds every limit. */
int64_t quantity_add(int64_t a, int64_t b);
int64_t quantity_multiply(int64_t a, int64_t b); /* Rounds up. */
