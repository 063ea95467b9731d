/* clock.h: time as a value, and its written forms. Only net/, webhook/, daemon/ and cli/ call clock_now. */
#pragma once

#include "base/error.h"

#define NEVER INT64_MAX /* What a step function returns when it needs no timer. */

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS };

struct instant {
    int64_t ms;      /* Monotonic and above 0: for ages, deadlines and timers. */
    int64_t unix_ms; /* The wall clock: for timestamps in objects and for policies. */
};
struct instant clock_now(void);

/* RFC 3339, with any offset and fraction. False for NULL. */
bool timestamp_parse(const char *text, int64_t *unix_ms);

/* Use as timestamp_format(t).text within one expression. */
struct timestamp_text {
    char text[40];
};
struct timestamp_text timestamp_format(int64_t unix_ms);       /* 2027-03-01T19:59:59Z */
struct timestamp_text timestamp_format_micro(int64_t unix_ms); /* 2027-03-01T19:59:59.250000Z */

/* Go's durations with whole numbers: "250ms", "90s", "1h30m". */
bool duration_parse(const char *text, int64_t *ms, struct error *err);

struct timestamp_text duration_format(int64_t seconds); /* Above 0. Such as 48h or 1h30m. */

struct civil_time {
    int year, month, day, hour, minute;
    int weekday; /* 1 is Monday and 7 is Sunday. */
};
bool time_zone_check(const char *zone, struct error *err); /* An IANA name that this machine knows, or "UTC". */
struct civil_time civil_time_in(const char *zone, int64_t unix_ms);
