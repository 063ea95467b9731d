#include "model/grant.h"

#include <stdio.h>
#include <time.h>

#include "base/quantity.h"
#include "model/key.h"

bool grant_time_parse(const char *text, bool is_end, struct grant_time *time) {
    struct tm parts = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    bool whole_day = rest && !*rest;
    if (rest && !whole_day)
        rest = *rest == 'T' || *rest == ' ' ? strptime(rest + 1, "%H:%M", &parts) : NULL;
    if (rest && *rest == ':')
        rest = strptime(rest, ":%S", &parts);
    if (!rest || parts.tm_year < 70 || strlen(rest) > 32)
        return false;
    bool has_offset = strpbrk(rest, "Z+-");
    char full[80];
    size_t length = strftime(full, sizeof full, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(full + length, sizeof full - length, "%s%s", rest, has_offset ? "" : "Z");
    int64_t unix_ms;
    if (!timestamp_parse(full, &unix_ms))
        return false;
    *time = (struct grant_time){text, unix_ms / SECOND_MS + (whole_day && is_end ? DAY_S : 0), has_offset};
    return true;
}

int64_t grant_time_in(const char *zone, struct grant_time time) {
    return time.has_offset || !time.text ? time.seconds : when_clocks_show(zone, time.seconds);
}

enum grant_phase grant_phase(const struct grant *grant, const char *zone, int64_t now_s) {
    if (now_s >= grant_time_in(zone, grant->until))
        return GRANT_LAPSED;
    return now_s < grant_time_in(zone, grant->from) ? GRANT_TO_COME : GRANT_IN_FORCE;
}

int64_t grants_next_change(struct grants grants, const char *zone, int64_t now_s) {
    int64_t next = NEVER;
    for (size_t i = 0; i < grants.count; i++) {
        enum grant_phase phase = grant_phase(&grants.items[i], zone, now_s);
        if (phase != GRANT_LAPSED)
            next =
                min64(next, grant_time_in(zone, phase == GRANT_TO_COME ? grants.items[i].from : grants.items[i].until));
    }
    return next;
}

/* The sum of its spellings; -1 if there is none. */
static int64_t amount_of(struct limits limits, const char *key) {
    struct key wanted, each;
    int64_t milli = -1;
    bool known = limits.count && key_parse(key, &wanted, NULL);
    for (size_t i = 0; known && i < limits.count; i++)
        if (key_parse(limits.items[i].key, &each, NULL) && str_eq(each.name, wanted.name))
            milli = quantity_add(max64(0, milli), limits.items[i].milli);
    return milli;
}

int64_t grant_amount(struct limits extra, const char *key) {
    return max64(0, amount_of(extra, key));
}

bool limits_have_key(struct limits limits, const char *key) {
    return amount_of(limits, key) >= 0;
}

static void raise_by(struct limits *limits, struct limits extra) {
    for (size_t i = 0; i < limits->count; i++)
        limits->items[i].milli = quantity_add(limits->items[i].milli, grant_amount(extra, limits->items[i].key));
}

void grants_raise(struct grants grants, const char *zone, int64_t now_s, struct limits *limits, struct limits *hours) {
    for (size_t i = 0; i < grants.count; i++) {
        if (grant_phase(&grants.items[i], zone, now_s) == GRANT_IN_FORCE) {
            raise_by(limits, grants.items[i].limits);
            raise_by(hours, grants.items[i].hours);
        }
    }
}
