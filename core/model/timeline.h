/* timeline.h: a use that changes in steps, from some second up to now, so that any stretch of it can be summed.
 * Pure. Times are Unix seconds, rates milli-units, and sums milli-unit-seconds. {0} is empty.
 * Errors: false means out of memory. The use is then unchanged, or a sum is incomplete. */
#pragma once

#include "model/tally.h"

enum { TIMELINE_MAX_STEPS = 1 << 16 }; /* Past that the older half is forgotten. */

struct step {
    int64_t at;
    uint32_t counter;
    tally_sum change;
};

struct timeline {
    int64_t from;       /* What came before is forgotten. */
    struct tally rate;  /* After the last step, as SHARE_RATE. */
    struct step *steps; /* All later than `from`. */
    size_t count, capacity;
};

/* Adds `sign` times the items of one share to the use from `at` on. Steps may come in any order. */
bool timeline_change(struct timeline *line, int64_t at, const struct tally *change, enum share share, int sign);
bool timeline_set(struct timeline *line, int64_t at, const struct tally *use, enum share share);

void timeline_forget(struct timeline *line, int64_t until);
void timeline_tidy(struct timeline *line); /* Sorts the steps, and joins those of one second. */
void timeline_free(struct timeline *line);

/* Adds to `sum`, as `share`, the use from one second up to another. */
bool timeline_sum(const struct timeline *line, int64_t from, int64_t until, enum share share, struct tally *sum);

/* Of a tidy timeline: when anything was first in use, and when a use first fell. INT64_MAX for never. */
int64_t timeline_first_use(const struct timeline *line);
int64_t timeline_first_fall(const struct timeline *line);

/* Of a tidy timeline: since when the use has been at least the items of one share. INT64_MAX if it is less now. */
int64_t timeline_covers_since(const struct timeline *line, const struct tally *use, enum share share);
