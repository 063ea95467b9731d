#include "codec/yaml_scalar.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/util.h"

static const char DIGITS[] = "0123456789";

static const struct {
    int type;
    double number;
    const char *spellings[12];
} words[] = {
    {cJSON_NULL, 0, {"", "~", "null", "Null", "NULL"}},
    {cJSON_True, 0, {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"}},
    {cJSON_False, 0, {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"}},
    {cJSON_Number, INFINITY, {".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"}},
    {cJSON_Number, -INFINITY, {"-.inf", "-.Inf", "-.INF"}},
    {cJSON_Number, NAN, {".nan", ".NaN", ".NAN"}},
};

static bool read_integer(const char *text, double *number) {
    int base = text[0] == '0' ? 8 : 10;
    if (text[0] == '0' && text[1] && strchr("xXoObB", text[1])) {
        base = strchr("xX", text[1]) ? 16 : strchr("oO", text[1]) ? 8 : 2;
        text += 2;
    }
    if (!*text || text[strspn(text, base == 16 ? "0123456789abcdefABCDEF" : DIGITS)])
        return false;
    char *end;
    errno = 0;
    *number = (double)strtoull(text, &end, base);
    return !*end && errno == 0;
}

static bool read_float(const char *text, double *number) {
    if (!*text || strchr("+-", *text) || text[strspn(text, "0123456789.eE+-")])
        return false;
    char *end;
    *number = strtod(text, &end);
    return !*end && isfinite(*number);
}

static bool read_number(const char *text, double *number) {
    char plain[400];
    size_t length = 0;
    bool negative = *text == '-';
    for (text += negative || *text == '+'; *text && length < sizeof plain - 1; text++)
        if (*text != '_')
            plain[length++] = *text;
    plain[length] = '\0';
    if (*text || !(read_integer(plain, number) || read_float(plain, number)))
        return false;
    if (negative && *number != 0)
        *number = -*number;
    return true;
}

int yaml_scalar_type(const char *text, double *number) {
    *number = 0;
    bool may_be_word = strnlen(text, 6) < 6;
    for (size_t i = 0; may_be_word && i < ARRAY_LEN(words); i++) {
        for (const char *const *spelling = words[i].spellings; *spelling; spelling++) {
            if (**spelling == *text && str_eq(*spelling, text)) {
                *number = words[i].number;
                return words[i].type;
            }
        }
    }
    return strchr("+-.0123456789", *text) && read_number(text, number) ? cJSON_Number : cJSON_String;
}
