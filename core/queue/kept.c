/* The room that is kept for jobs that have starved. Under each limit it is kept for one job: the one that has been
 * first in its namespace for longest. A job keeps room from its own tenant up to the nearest limit that stops it, so it
 * takes nothing from others while a limit of its own is in its way. */
#include "base/clock.h"
#include "queue/private.h"

bool job_is_allowed_but_for_room(const struct queue *queue, const struct job *job) {
    if (!job_fits_its_person(queue, job) || budget_too_small(job_tenant(job), job->user, job_price(job)).tenant)
        return false;
    struct decision decision =
        budget_decide(queue->budgets, job_tenant(job), (struct charges){.start = *job_price(job), .user = job->user},
                      queue->moment.now_ms / SECOND_MS);
    return !decision_refusal(&decision);
}

/* A job that room would not help keeps none, and stands in no other's way. */
bool job_waits_only_for_room(const struct queue *queue, const struct job *job) {
    return job_price(job)->count && guarantees_leave_room(job_tenant(job), job_price(job)) &&
           job_is_allowed_but_for_room(queue, job) && queue->owner.may_start(queue->owner.context, job);
}

static struct job *first_of(const struct queue *queue, struct line *line) {
    struct job *first = NULL;
    for (struct batch *batch = line->batches; batch; batch = batch->next) {
        struct job *job = batch_first(batch);
        if ((!first || job_goes_first(queue, job, first)) && job_waits_only_for_room(queue, job))
            first = job;
    }
    if (first && !first->first_ms)
        first->first_ms = line->has_had_first ? queue->moment.now_ms : max64(1, first->since_ms);
    line->has_had_first = true;
    return first;
}

static int by_time_as_first(const void *first, const void *second) {
    const struct job *a = (*(struct line *const *)first)->job, *b = (*(struct line *const *)second)->job;
    if (a->first_ms != b->first_ms)
        return a->first_ms < b->first_ms ? -1 : 1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static bool any_has_time_limit(const struct queue *queue) {
    for (const struct line *line = queue->lines; line; line = line->hh.next)
        for (const struct batch *batch = line->batches; batch; batch = batch->next)
            if (batch->jobs->runtime_ms)
                return true;
    return false;
}

static bool is_kept_for(const struct bound *bound, const struct job *job) {
    return bound->kept.milli && bound->kept.job == job->id && bound->kept.round == job->kept_round;
}

/* Opens the job's room to those that will have ended before the rest of it is free. That time never gets later, or jobs
 * that started late could put it off without end. */
static void let_fill_in(const struct queue *queue, struct job *job) {
    int64_t free_ms = 0;
    TREE_EACH_UP (at, job_tenant(job))
        for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < at->bound_count; i++)
            if (is_kept_for(&at->bounds[i], job))
                free_ms = max64(free_ms, forecast_room(queue, at, &at->bounds[i], job));
    if (free_ms > queue->moment.now_ms && free_ms != NEVER && !job->free_by_ms)
        job->free_by_ms = free_ms;
    TREE_EACH_UP (at, job_tenant(job))
        for (size_t i = 0; i < at->bound_count; i++)
            if (is_kept_for(&at->bounds[i], job))
                at->bounds[i].kept.until_ms = min64(free_ms, job->free_by_ms);
}

static void keep_for(struct queue *queue, struct job *job) {
    /* What is owed does not stop it, or its own evictions would end its claim further up. */
    struct charges charges = {*job_price(job), .job = job->id, .reclaims = true};
    TREE_EACH_UP (at, job_tenant(job)) {
        bool stops = false;
        for (size_t i = 0; i < at->bound_count; i++) {
            struct objection found = room_object(queue->budgets, job_tenant(job), at, &at->bounds[i], &charges);
            stops |= found.tenant != NULL;
            if (room_keep(queue->budgets, &at->bounds[i], &charges)) {
                job->kept_round = budgets_round(queue->budgets, ROUND_OF_KEPT);
                queue->keeps = true;
            } else {
                stops |= tally_get(&charges.add, at->bounds[i].counter, SHARE_ALL) > 0;
            }
        }
        if (stops)
            return;
    }
}

int64_t queue_keep_room(struct queue *queue) {
    int64_t next_ms = NEVER;
    size_t count = 0;
    budgets_end_round(queue->budgets, ROUND_OF_KEPT);
    queue->keeps = false;
    for (struct line *line = queue->lines; line; line = line->hh.next) {
        line->job = first_of(queue, line);
        int64_t starves_ms = line->job ? line->job->first_ms + queue->starve_after_ms : NEVER;
        if (starves_ms <= queue->moment.now_ms)
            queue->chosen[count++] = line;
        else
            next_ms = min64(next_ms, starves_ms);
    }
    if (count)
        qsort(queue->chosen, count, sizeof(struct line *), by_time_as_first);
    bool timed = count && any_has_time_limit(queue);
    for (size_t i = 0; i < count; i++) {
        struct job *job = queue->chosen[i]->job;
        keep_for(queue, job);
        if (timed && job_keeps_room(queue, job))
            let_fill_in(queue, job);
    }
    return next_ms;
}
