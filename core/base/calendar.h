/* calendar.h: days and longer periods in a time zone. A day is a number: 0 is 1970-01-01. Times are Unix seconds. */
#pragma once

#include "base/clock.h"

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S };

/* A week starts on Monday. The periods below PERIOD_COUNT repeat. One between two dates does not: it has the bit
 * PERIOD_DATES, and its dates in the bits below that, of which the lowest is 0. */
enum period {
    PERIOD_DAY,
    PERIOD_WEEK,
    PERIOD_MONTH,
    PERIOD_QUARTER,
    PERIOD_YEAR,
    PERIOD_COUNT,
    PERIOD_DATES = 1 << 30
};

static inline bool period_has_dates(enum period period) {
    return period & PERIOD_DATES;
}

const char *period_name(enum period period); /* "Day", "Week", "Month", "Quarter", "Year" or "Dates". */

/* The fields `period`, `from` and `until`, each NULL if unset. The error starts with the field's name. */
bool period_parse(const char *name, const char *from, const char *until, enum period *period, struct error *err);

/* Of the period that has the day. One between two dates is the same for any day. */
int32_t period_first_day(enum period period, int32_t day);
int32_t period_next(enum period period, int32_t day); /* The first day of the one after. */
bool period_has_day(enum period period, int32_t day); /* False only outside its dates. */

int32_t day_at(const char *zone, int64_t unix_s);
int64_t day_start(const char *zone, int32_t day); /* Also where a change of the clocks skips or repeats midnight. */
int64_t when_clocks_show(const char *zone, int64_t shown_s); /* `shown_s` is their date and time, read as UTC. */

/* Use as day_format(day).text within one expression. */
struct day_text {
    char text[16];
};
struct day_text day_format(int32_t day);   /* 2027-03-08 */
struct day_text month_format(int32_t day); /* 2027-03 */

/* Both are false for NULL. A month is read as its first day. */
bool day_parse(const char *text, int32_t *day);
bool month_parse(const char *text, int32_t *day);
