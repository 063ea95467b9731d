#include "base/calendar.h"

#include <stdio.h>
#include <time.h>

enum { MOST_DAYS = 8191, LAST_FIRST_DAY = 65535, DAYS_SHIFT = 1, FIRST_SHIFT = 14 };

static const char *const period_names[PERIOD_COUNT] = {"Day", "Week", "Month", "Quarter", "Year"};

const char *period_name(enum period period) {
    return period_has_dates(period) ? "Dates" : period_names[period];
}

static bool parse_dates(const char *from, const char *until, enum period *period, struct error *err) {
    int32_t first, last;
    if (!day_parse(from, &first) || first < 0 || first > LAST_FIRST_DAY)
        return error_set(err, "from: want the first day, such as 2027-03-01");
    if (!day_parse(until, &last))
        return error_set(err, "until: want the last day, such as 2027-08-31");
    if (last < first || last - first >= MOST_DAYS)
        return error_set(err, "until: %s is %s %s", until, last < first ? "before" : "more than 22 years after", from);
    *period = PERIOD_DATES | first << FIRST_SHIFT | (last - first + 1) << DAYS_SHIFT;
    return true;
}

bool period_parse(const char *name, const char *from, const char *until, enum period *period, struct error *err) {
    enum period named = name ? PERIOD_DAY : PERIOD_MONTH;
    while (name && named < PERIOD_COUNT && !str_eq(name, period_names[named]))
        named++;
    if (named == PERIOD_COUNT)
        return error_set(err, "period: want Day, Week, Month, Quarter or Year, not \"%.64s\"", name);
    *period = named;
    if (!from && !until)
        return true;
    /* The API server fills in Month. */
    return named == PERIOD_MONTH ? parse_dates(from, until, period, err)
                                 : error_set(err, "period: leave it out if you give from and until");
}

static struct tm date_of(int32_t day) {
    struct tm date = {0};
    gmtime_r(&(time_t){(time_t)day * DAY_S}, &date);
    return date;
}

int32_t period_first_day(enum period period, int32_t day) {
    if (period_has_dates(period))
        return (int32_t)(period >> FIRST_SHIFT & LAST_FIRST_DAY);
    struct tm date = date_of(day);
    if (period < PERIOD_MONTH)
        return day - (period == PERIOD_WEEK ? (date.tm_wday + 6) % 7 : 0);
    date.tm_mday = 1;
    date.tm_mon -= date.tm_mon % (period == PERIOD_YEAR ? 12 : period == PERIOD_QUARTER ? 3 : 1);
    return (int32_t)(timegm(&date) / DAY_S);
}

int32_t period_next(enum period period, int32_t day) {
    static const int longest[PERIOD_COUNT] = {1, 7, 31, 92, 366};
    int32_t first = period_first_day(period, day);
    return period_has_dates(period) ? first + (int32_t)(period >> DAYS_SHIFT & MOST_DAYS)
                                    : period_first_day(period, first + longest[period]);
}

bool period_has_day(enum period period, int32_t day) {
    return !period_has_dates(period) || (day >= period_first_day(period, day) && day < period_next(period, day));
}

static int64_t shown_at(const char *zone, int64_t unix_s) {
    struct civil_time time = civil_time_in(zone, unix_s * SECOND_MS);
    return timegm(&(struct tm){.tm_year = time.year - 1900,
                               .tm_mon = time.month - 1,
                               .tm_mday = time.day,
                               .tm_hour = time.hour,
                               .tm_min = time.minute,
                               .tm_sec = (int)((unix_s % 60 + 60) % 60)});
}

int32_t day_at(const char *zone, int64_t unix_s) {
    int64_t shown_s = shown_at(zone, unix_s);
    return (int32_t)(shown_s / DAY_S - (shown_s % DAY_S < 0));
}

/* No zone is a whole day from UTC. */
int64_t when_clocks_show(const char *zone, int64_t shown_s) {
    int64_t before = shown_s - DAY_S, within = shown_s + DAY_S;
    while (within - before > 1) {
        int64_t middle = before + (within - before) / 2;
        *(shown_at(zone, middle) < shown_s ? &before : &within) = middle;
    }
    return within;
}

int64_t day_start(const char *zone, int32_t day) {
    return when_clocks_show(zone, (int64_t)day * DAY_S);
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
