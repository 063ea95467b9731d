#include "cli/replay/times.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/calendar.h"

#define DIGITS "0123456789"

static const char *const DATES[] = {"%Y-%m-%d", "%Y/%m/%d",  "%d.%m.%Y", "%d %b %Y",
                                    "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y"};
static const char *const TIMES[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", ""};

/* Returns the rest of the text, or NULL if no format fits. */
static const char *read_any(const char *text, const char *const *formats, size_t count, struct tm *parts) {
    for (size_t i = 0; i < count; i++) {
        struct tm tried = *parts;
        const char *rest = strptime(text, formats[i], &tried);
        if (rest && tried.tm_year >= 70) {
            *parts = tried;
            return rest;
        }
    }
    return NULL;
}

static int64_t zone_offset_ms(const char *zone, int64_t unix_ms) {
    struct civil_time time = civil_time_in(zone, unix_ms);
    struct tm parts = {0, time.minute, time.hour, time.day, time.month - 1, .tm_year = time.year - 1900};
    return timegm(&parts) * SECOND_MS - unix_ms / MINUTE_MS * MINUTE_MS;
}

/* Puts it in the form of RFC 3339, and leaves the checks to timestamp_parse. */
static bool parse_written(const char *text, const char *zone, int64_t *unix_ms) {
    struct tm parts = {0};
    const char *rest = read_any(text, DATES, ARRAY_LEN(DATES), &parts);
    if (!rest || !(rest = read_any(rest + strspn(rest, "T, "), TIMES, ARRAY_LEN(TIMES), &parts)))
        return false;
    int fraction = *rest == '.' ? 1 + (int)strspn(rest + 1, DIGITS) : 0;
    const char *offset = rest + fraction + strspn(rest + fraction, " ");
    char plain[96];
    size_t length = strftime(plain, sizeof plain, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(plain + length, sizeof plain - length, "%.*s%.16s", (int)min64(fraction, 4), rest,
             !*offset || str_eq(offset, "UTC") || str_eq(offset, "GMT") ? "Z" : offset);
    if (!timestamp_parse(plain, unix_ms))
        return false;
    if (!*offset)
        *unix_ms -= zone_offset_ms(zone, *unix_ms - zone_offset_ms(zone, *unix_ms));
    return true;
}

/* As seconds, twelve digits would be after the year 5000. */
static bool parse_number(const char *text, int64_t *unix_ms, struct error *err) {
    size_t digits = strspn(text, DIGITS);
    double number = strtod(text, NULL);
    if (digits > 13 || (digits == 5 && number != (double)(int64_t)number))
        return error_set(err, "%.64s may be no number of seconds; write it as in 2027-03-01T09:00:00Z", text);
    *unix_ms = (int64_t)(number * (digits >= 12 ? 1 : SECOND_MS));
    return true;
}

bool times_parse(const char *text, const char *time_zone, int64_t *unix_ms, struct error *err) {
    size_t digits = strspn(text, DIGITS);
    const char *rest = text + digits;
    if (digits && (!*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, DIGITS)])))
        return parse_number(text, unix_ms, err);
    if (parse_written(text, time_zone, unix_ms) && *unix_ms >= 0)
        return true;
    return error_set(err, "want a time such as 2027-03-01T09:00:00Z, got \"%.64s\"%s", text,
                     digits && digits <= 2 && (*rest == '/' || *rest == '-')
                         ? ", in which the day and the month could be taken for each other"
                         : "");
}
