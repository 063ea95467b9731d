/* grant.h: extra limits or hours for a while. Times are Unix seconds. */
#pragma once

#include "model/limit.h"

struct grant_time {
    const char *text; /* As it was written; NULL for a grant with no start. */
    int64_t seconds;  /* Without an offset, what the clocks show, read as UTC. */
    bool has_offset;
};

struct grant {
    struct grant_time from, until;
    const char *reason; /* May be NULL. */
    struct limits limits, hours;
};

struct grants {
    struct grant *items;
    size_t count;
};

/* A day, with or without a time and an offset. With `is_end`, a day alone stands for its end. Borrows the text. */
bool grant_time_parse(const char *text, bool is_end, struct grant_time *time);
int64_t grant_time_in(const char *zone, struct grant_time time);

enum grant_phase { GRANT_TO_COME, GRANT_IN_FORCE, GRANT_LAPSED };
enum grant_phase grant_phase(const struct grant *grant, const char *zone, int64_t now_s);
int64_t grants_next_change(struct grants grants, const char *zone, int64_t now_s); /* NEVER for none. */

/* What a grant's limits, or its hours, add to a key, however each is spelled. */
int64_t grant_amount(struct limits extra, const char *key);
bool limits_have_key(struct limits limits, const char *key); /* In any spelling. */

/* Adds those in force. A key that has no limit gets none. */
void grants_raise(struct grants grants, const char *zone, int64_t now_s, struct limits *limits, struct limits *hours);
