#include "model/timeline.h"

#include <stdlib.h>

static bool make_room(struct timeline *line, size_t more) {
    if (line->count + more <= line->capacity)
        return true;
    size_t capacity = 2 * line->count + more;
    struct step *steps = reallocarray(line->steps, capacity, sizeof *steps);
    if (steps) {
        line->steps = steps;
        line->capacity = capacity;
    }
    return steps != NULL;
}

bool timeline_change(struct timeline *line, int64_t at, const struct tally *change, enum share share, int sign) {
    bool ok = at <= line->from || make_room(line, change->count);
    for (uint32_t i = 0; ok && i < change->count; i++) {
        const struct tally_item *item = &change->items[i];
        if (item->share != share)
            continue;
        ok = tally_add(&line->rate, item->counter, SHARE_RATE, item->milli * sign);
        if (ok && at > line->from)
            line->steps[line->count++] = (struct step){at, item->counter, item->milli * sign};
    }
    return ok;
}

bool timeline_set(struct timeline *line, int64_t at, const struct tally *use, enum share share) {
    struct tally change = {0};
    bool ok = tally_merge(&change, &line->rate, -1);
    for (uint32_t i = 0; ok && i < use->count; i++)
        if (use->items[i].share == share)
            ok = tally_add(&change, use->items[i].counter, SHARE_RATE, use->items[i].milli);
    ok = ok && timeline_change(line, at, &change, SHARE_RATE, 1);
    tally_free(&change);
    return ok;
}

static void drop_idle_steps(struct timeline *line) {
    size_t kept = 0;
    for (size_t i = 0; i < line->count; i++)
        if (line->steps[i].at > line->from && line->steps[i].change)
            line->steps[kept++] = line->steps[i];
    line->count = kept;
    if (kept > line->capacity / 4)
        return;
    struct step *steps = kept ? malloc(kept * sizeof *steps) : NULL;
    if (kept && !steps)
        return;
    if (kept)
        memcpy(steps, line->steps, kept * sizeof *steps);
    free(line->steps);
    line->steps = steps;
    line->capacity = kept;
}

void timeline_forget(struct timeline *line, int64_t until) {
    line->from = max64(line->from, until);
    drop_idle_steps(line);
}

static int by_time(const void *left, const void *right) {
    const struct step *a = left, *b = right;
    return a->at != b->at ? (a->at < b->at ? -1 : 1) : (a->counter > b->counter) - (a->counter < b->counter);
}

void timeline_tidy(struct timeline *line) {
    if (line->count > 1)
        qsort(line->steps, line->count, sizeof *line->steps, by_time);
    for (size_t i = 1; i < line->count; i++) {
        if (by_time(&line->steps[i - 1], &line->steps[i]) == 0) {
            line->steps[i].change += line->steps[i - 1].change;
            line->steps[i - 1].change = 0;
        }
    }
    drop_idle_steps(line);
    if (line->count > TIMELINE_MAX_STEPS)
        timeline_forget(line, line->steps[line->count / 2].at);
}

void timeline_free(struct timeline *line) {
    tally_free(&line->rate);
    free(line->steps);
    *line = (struct timeline){0};
}

/* The present rate all along, less each step for the time before it. */
bool timeline_sum(const struct timeline *line, int64_t from, int64_t until, enum share share, struct tally *sum) {
    from = max64(from, line->from);
    bool ok = true;
    for (uint32_t i = 0; ok && from < until && i < line->rate.count; i++)
        ok = tally_add(sum, line->rate.items[i].counter, share, line->rate.items[i].milli * (until - from));
    for (size_t i = 0; ok && from < until && i < line->count; i++)
        ok = tally_add(sum, line->steps[i].counter, share,
                       -line->steps[i].change * max64(0, min64(line->steps[i].at, until) - from));
    return ok;
}

int64_t timeline_first_use(const struct timeline *line) {
    __int128 at_first = 0; /* Of all counters together, none of which is negative. */
    for (uint32_t i = 0; i < line->rate.count; i++)
        at_first += line->rate.items[i].milli;
    for (size_t i = 0; i < line->count; i++)
        at_first -= line->steps[i].change;
    return at_first ? line->from : line->count ? line->steps[0].at : INT64_MAX;
}

int64_t timeline_covers_since(const struct timeline *line, const struct tally *use, enum share share) {
    int64_t since = line->from;
    for (uint32_t n = 0; n < use->count; n++) {
        const struct tally_item *item = &use->items[n];
        if (item->share != share)
            continue;
        tally_sum rate = tally_exact(&line->rate, item->counter, SHARE_RATE);
        size_t i = line->count;
        for (; rate >= item->milli && i > 0; i--)
            rate -= line->steps[i - 1].counter == item->counter ? line->steps[i - 1].change : 0;
        if (rate < item->milli)
            since = max64(since, i < line->count ? line->steps[i].at : INT64_MAX);
    }
    return since;
}

int64_t timeline_first_fall(const struct timeline *line) {
    for (size_t i = 0; i < line->count; i++)
        if (line->steps[i].change < 0)
            return line->steps[i].at;
    return INT64_MAX;
}
