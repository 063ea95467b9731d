#include "base/quantity.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef unsigned __int128 wide;

/* digits * 10^exponent * 2^shift, and a little more if `inexact`. */
struct decimal {
    wide digits;
    long exponent;
    int shift;
    bool inexact;
};

static const struct {
    const char *text;
    int exponent, shift;
} suffixes[] = {
    {"", 0, 0},    {"n", -9, 0},  {"u", -6, 0},  {"m", -3, 0},  {"k", 3, 0},   {"M", 6, 0},
    {"G", 9, 0},   {"T", 12, 0},  {"P", 15, 0},  {"E", 18, 0},  {"Ki", 0, 10}, {"Mi", 0, 20},
    {"Gi", 0, 30}, {"Ti", 0, 40}, {"Pi", 0, 50}, {"Ei", 0, 60},
};

/* Keeps 20 significant digits: enough for every int64_t, and few enough to shift by 60 bits. */
static const char *read_digits(const char *text, struct decimal *number) {
    const wide full = (wide)10000000000U * 1000000000U;
    bool any = false, fraction = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        any = true;
        if (number->digits < full) {
            number->digits = number->digits * 10 + (unsigned)(*text - '0');
            number->exponent -= fraction;
        } else {
            number->inexact |= *text != '0';
            number->exponent += !fraction;
        }
    }
    return any ? text : NULL;
}

static bool read_suffix(const char *text, struct decimal *number) {
    for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
        if (str_eq(text, suffixes[i].text)) {
            number->exponent += suffixes[i].exponent;
            number->shift = suffixes[i].shift;
            return true;
        }
    }
    if (*text != 'e' && *text != 'E')
        return false;
    const char *digits = text + 1 + (text[1] == '-' || text[1] == '+');
    if (!*digits || digits[strspn(digits, "0123456789")])
        return false;
    number->exponent += max64(-INT32_MAX, min64(INT32_MAX, strtol(text + 1, NULL, 10)));
    return true;
}

bool quantity_parse(const char *text, enum rounding rounding, int64_t *milli, struct error *err) {
    *milli = 0;
    struct decimal number = {.exponent = 3};
    const char *suffix = read_digits(text + (*text == '-' || *text == '+'), &number);
    if (!suffix || !read_suffix(suffix, &number))
        return error_set(err, "want a quantity such as 8, 0.5 or 500m, got \"%.64s\"", text);
    if (*text == '-' && number.digits)
        return error_set(err, "%.64s is negative", text);
    wide value = number.digits << number.shift;
    for (; value && number.exponent < 0; number.exponent++) {
        number.inexact |= value % 10 != 0;
        value /= 10;
    }
    for (; value && value < INT64_MAX && number.exponent > 0; number.exponent--)
        value *= 10;
    if (number.inexact && rounding == ROUND_NEVER)
        return error_set(err, "%.64s is finer than 0.001", text);
    value += number.inexact && rounding == ROUND_UP;
    if (value >= INT64_MAX)
        return error_set(err, "%.64s is too large", text);
    *milli = (int64_t)value;
    return true;
}

bool quantity_from_double(double number, enum rounding rounding, int64_t *milli, struct error *err) {
    *milli = 0;
    if (!isfinite(number))
        return error_set(err, "want a finite number, got %s", isnan(number) ? "NaN" : "infinity");
    char text[32];
    snprintf(text, sizeof text, "%.*g", number == floor(number) ? 17 : 15, number);
    return quantity_parse(text, rounding, milli, err);
}

/* Without snprintf, whose calls from here took a twentieth of a review. */
struct quantity_text quantity_format(int64_t milli) {
    struct quantity_text out;
    char *end = out.text + sizeof out.text, *start = end;
    *--start = '\0';
    uint64_t rest = milli < 0 ? -(uint64_t)milli : (uint64_t)milli;
    for (int place = -3; rest || place <= 0; place++, rest /= 10) {
        if (place == 0 && *start)
            *--start = '.';
        if (place >= 0 || *start || rest % 10)
            *--start = (char)('0' + rest % 10);
    }
    if (milli < 0)
        *--start = '-';
    memmove(out.text, start, (size_t)(end - start));
    return out;
}

struct quantity_text quantity_format_suffixed(int64_t milli, bool binary) {
    static const char *const steps[2][6] = {{"", "k", "M", "G", "T", "P"}, {"", "Ki", "Mi", "Gi", "Ti", "Pi"}};
    int64_t number = milli / MILLI;
    binary &= number >= 1024;
    int64_t base = binary ? 1024 : 1000;
    size_t step = 0;
    for (; number && number % base == 0 && step + 1 < ARRAY_LEN(steps[0]); step++)
        number /= base;
    struct quantity_text out;
    if (milli % MILLI)
        snprintf(out.text, sizeof out.text, "%" PRId64 "m", milli);
    else
        snprintf(out.text, sizeof out.text, "%" PRId64 "%s", number, steps[binary][step]);
    return out;
}

bool quantity_is_binary(const char *text) {
    return text && str_ends(text, "i");
}

int64_t quantity_add(int64_t a, int64_t b) {
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

int64_t quantity_multiply(int64_t a, int64_t b) {
    wide product = ((wide)a * (wide)b + MILLI - 1) / MILLI;
    return product > INT64_MAX || (a == INT64_MAX && b) ? INT64_MAX : (int64_t)product;
}
