#include "base/calendar.h"

#include <stdio.h>
#include <time.h>

static const char *const period_names[PERIOD_COUNT] = {"Day", "Week", "Month"};

const char *period_name(enum period period) {
    return period_names[period];
}

bool period_parse(const char *name, enum period *period) {
    for (enum period each = 0; each < PERIOD_COUNT; each++) {
        if (str_eq(name, period_names[each])) {
            *period = each;
            return true;
        }
    }
    return false;
}

static struct tm date_of(int32_t day) {
    struct tm date = {0};
    gmtime_r(&(time_t){(time_t)day * DAY_S}, &date);
    return date;
}

int32_t period_first_day(enum period period, int32_t day) {
    struct tm date = date_of(day);
    return day - (period == PERIOD_MONTH ? date.tm_mday - 1 : period == PERIOD_WEEK ? (date.tm_wday + 6) % 7 : 0);
}

int32_t period_next(enum period period, int32_t day) {
    static const int longest[PERIOD_COUNT] = {1, 7, 31};
    return period_first_day(period, period_first_day(period, day) + longest[period]);
}

int32_t day_at(const char *zone, int64_t unix_s) {
    struct civil_time time = civil_time_in(zone, unix_s * SECOND_MS);
    return (int32_t)(timegm(&(struct tm){.tm_year = time.year - 1900, .tm_mon = time.month - 1, .tm_mday = time.day}) /
                     DAY_S);
}

/* No zone is a whole day from UTC. */
int64_t day_start(const char *zone, int32_t day) {
    int64_t before = ((int64_t)day - 1) * DAY_S, within = ((int64_t)day + 1) * DAY_S;
    while (within - before > 1) {
        int64_t middle = before + (within - before) / 2;
        *(day_at(zone, middle) < day ? &before : &within) = middle;
    }
    return within;
}

struct day_text day_format(int32_t day) {
    struct day_text out = {""};
    struct tm date = date_of(day);
    strftime(out.text, sizeof out.text, "%Y-%m-%d", &date);
    return out;
}

struct day_text month_format(int32_t day) {
    struct day_text out = day_format(day);
    out.text[sizeof "2027-03" - 1] = '\0';
    return out;
}

static bool parse(const char *text, size_t length, const char *rest, int32_t *day) {
    char whole[32];
    int64_t unix_ms = 0;
    if (!text || strlen(text) != length)
        return false;
    snprintf(whole, sizeof whole, "%s%sT00:00:00Z", text, rest);
    bool ok = timestamp_parse(whole, &unix_ms);
    *day = (int32_t)(unix_ms / SECOND_MS / DAY_S);
    return ok && str_starts(day_format(*day).text, text);
}

bool day_parse(const char *text, int32_t *day) {
    return parse(text, sizeof "2027-03-08" - 1, "", day);
}

bool month_parse(const char *text, int32_t *day) {
    return parse(text, sizeof "2027-03" - 1, "-01", day);
}
