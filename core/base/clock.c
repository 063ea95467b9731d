#include "base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int64_t read_ms(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * SECOND_MS + time.tv_nsec / 1000000;
}

struct instant clock_now(void) {
    return (struct instant){read_ms(CLOCK_MONOTONIC) + 1, read_ms(CLOCK_REALTIME)};
}

bool timestamp_parse(const char *text, int64_t *unix_ms) {
    *unix_ms = 0;
    struct tm parts = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &parts) : NULL;
    if (!rest)
        return false;
    int64_t fraction = 0;
    if (*rest == '.')
        for (int64_t place = 100; isdigit((unsigned char)*++rest); place /= 10)
            fraction += (*rest - '0') * place;
    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return false;
    int day = parts.tm_mday, second = parts.tm_sec;
    int64_t seconds = timegm(&parts) - zone.tm_gmtoff;
    if (parts.tm_mday != day && second < 60) /* timegm carries a day that the month lacks into the next. */
        return false;
    *unix_ms = seconds * SECOND_MS + fraction;
    return true;
}

static struct timestamp_text format_with(int64_t unix_ms, bool micro) {
    struct timestamp_text out = {""};
    struct tm parts = {0};
    time_t seconds = unix_ms / SECOND_MS;
    gmtime_r(&seconds, &parts);
    size_t length = strftime(out.text, sizeof out.text - 10, "%Y-%m-%dT%H:%M:%S", &parts);
    if (micro)
        snprintf(out.text + length, 10, ".%03d000Z", (int)(max64(unix_ms, 0) % SECOND_MS));
    else
        memcpy(out.text + length, "Z", 2);
    return out;
}

struct timestamp_text timestamp_format(int64_t unix_ms) {
    return format_with(unix_ms, false);
}

struct timestamp_text timestamp_format_micro(int64_t unix_ms) {
    return format_with(unix_ms, true);
}

struct timestamp_text duration_format(int64_t seconds) {
    const int64_t parts[] = {seconds / 3600, seconds / 60 % 60, seconds % 60};
    struct timestamp_text out = {""};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        size_t length = strlen(out.text);
        if (parts[i])
            snprintf(out.text + length, sizeof out.text - length, "%lld%c", (long long)parts[i], "hms"[i]);
    }
    return out;
}

bool duration_parse(const char *text, int64_t *ms, struct error *err) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1}, {"s", SECOND_MS}, {"m", MINUTE_MS}, {"h", HOUR_MS}};
    *ms = 0;
    const char *rest = text;
    do {
        size_t digits = strspn(rest, "0123456789"), unit = 0;
        while (unit < ARRAY_LEN(units) && !str_starts(rest + digits, units[unit].name))
            unit++;
        if (digits == 0 || digits > 9 || unit == ARRAY_LEN(units) || *ms > INT64_MAX / 4)
            return error_set(err, "want a duration such as 90s or 1h30m, got \"%.64s\"", text);
        *ms += strtol(rest, NULL, 10) * units[unit].ms;
        rest += digits + strlen(units[unit].name);
    } while (*rest);
    return true;
}

/* libc takes an unknown zone for UTC without a word, so look for the zone's file. */
bool time_zone_check(const char *zone, struct error *err) {
    if (str_eq(zone, "UTC"))
        return true;
    char path[512], magic[4] = "";
    snprintf(path, sizeof path, "%s/%s", str_or(getenv("TZDIR"), "/usr/share/zoneinfo"), zone);
    FILE *file = strstr(zone, "..") || *zone == '/' ? NULL : fopen(path, "rb");
    bool known = file && fread(magic, 1, sizeof magic, file) == sizeof magic && memcmp(magic, "TZif", 4) == 0;
    if (file)
        fclose(file);
    return known || error_set(err, "unknown time zone \"%.64s\"; want a name such as Europe/Berlin", zone);
}

struct civil_time civil_time_in(const char *zone, int64_t unix_ms) {
    if (!str_eq(getenv("TZ"), zone)) {
        setenv("TZ", zone, 1);
        tzset();
    }
    struct tm parts = {0};
    time_t seconds = unix_ms / SECOND_MS;
    localtime_r(&seconds, &parts);
    return (struct civil_time){.year = parts.tm_year + 1900,
                               .month = parts.tm_mon + 1,
                               .day = parts.tm_mday,
                               .hour = parts.tm_hour,
                               .minute = parts.tm_min,
                               .weekday = parts.tm_wday ? parts.tm_wday : 7};
}
