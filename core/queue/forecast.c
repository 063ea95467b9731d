/* When time limits will have freed room under a limit. */
#include "base/clock.h"
#include "base/quantity.h"
#include "queue/private.h"

/* One limit, played forward. */
struct future {
    struct index_key key;
    struct arena *arena;
    uint32_t counter;
    bool begun, firm_only;
    int64_t now_ms;
    tally_sum free;
    struct end {
        int64_t ms, milli;
    } * ends; /* A heap, with the earliest first. */
    size_t count, room;
};

static void push_end(struct future *future, struct end end) {
    if (future->count == future->room)
        ARENA_APPEND(future->arena, future->ends, future->room, 0);
    if (future->count == future->room)
        return;
    size_t at = future->count++;
    for (; at && future->ends[(at - 1) / 2].ms > end.ms; at = (at - 1) / 2)
        future->ends[at] = future->ends[(at - 1) / 2];
    future->ends[at] = end;
}

static struct end pop_end(struct future *future) {
    struct end *ends = future->ends, first = ends[0], last = ends[--future->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < future->count; at = child) {
        child += child + 1 < future->count && ends[child + 1].ms < ends[child].ms;
        if (last.ms <= ends[child].ms)
            break;
        ends[at] = ends[child];
    }
    ends[at] = last;
    return first;
}

static int64_t counted(const struct future *future, const struct tally *charge) {
    return tally_get(charge, future->counter, SHARE_ALL) -
           (future->firm_only ? tally_get(charge, future->counter, SHARE_PREEMPTIBLE) : 0);
}

static void note_end(void *context, int64_t ends_ms, const struct tally *charge) {
    struct future *future = context;
    if (counted(future, charge) > 0)
        push_end(future, (struct end){ends_ms, counted(future, charge)});
}

static void begin(const struct queue *queue, struct branch *at, const struct bound *bound, struct future *future) {
    future->begun = true;
    future->counter = bound->counter;
    future->now_ms = queue->moment.now_ms;
    future->free = (__int128)bound->milli - counted(future, &at->used);
    if (queue->owner.each_end)
        TREE_EACH_DOWN (below, at)
            if (counted(future, &below->own) > 0)
                queue->owner.each_end(queue->owner.context, below, note_end, future);
}

static int64_t wait_for(struct future *future, int64_t milli) {
    while (future->free < milli && future->count) {
        struct end end = pop_end(future);
        future->now_ms = max64(future->now_ms, end.ms);
        future->free += end.milli;
    }
    return future->free < milli || future->arena->failed ? NEVER : future->now_ms;
}

int64_t forecast_room(const struct queue *queue, struct branch *at, const struct bound *bound, const struct job *job) {
    struct arena arena = {0};
    struct future future = {.arena = &arena, .firm_only = true};
    begin(queue, at, bound, &future);
    int64_t free_ms = wait_for(&future, tally_get(job_price(job), bound->counter, SHARE_ALL));
    arena_free(&arena);
    return free_ms;
}

/* The most that the guarantees of others can keep from it. */
static int64_t spared(const struct job *job, const struct branch *at, uint32_t counter) {
    if (charge_is_preemptible(job_price(job)))
        return tally_get(&at->below, counter, SHARE_PREEMPTIBLE);
    const struct branch *child = room_child_of(at, job_tenant(job));
    return tally_get(&at->below, counter, SHARE_ALL) - (child ? guaranteed_to(child, false, counter) : 0);
}

/* NULL if the limit does not hold the job, or when out of memory. */
static struct future *future_of(const struct queue *queue, struct forecast *forecast, struct branch *at,
                                const struct bound *bound, const struct job *job) {
    if (at->enforcement != ENFORCE_DENY || tally_get(job_price(job), bound->counter, SHARE_ALL) <= 0)
        return NULL;
    struct future *future = index_get(&forecast->limits, bound, "", sizeof *future);
    forecast->limits.arena.failed |= !future;
    if (future && !future->begun) {
        future->arena = &forecast->limits.arena;
        begin(queue, at, bound, future);
    }
    return future;
}

/* A job takes its room under each limit as soon as that has any, and so is never in the way for less than it may be. */
int64_t queue_forecast(const struct queue *queue, struct forecast *forecast, const struct job *job) {
    if (!job_waits_only_for_room(queue, job))
        return 0;
    int64_t starts_ms = queue->moment.now_ms;
    for (int takes = 0; takes < 2; takes++) {
        TREE_EACH_UP (at, job_tenant(job)) {
            for (size_t i = 0; i < at->bound_count; i++) {
                struct future *future = future_of(queue, forecast, at, &at->bounds[i], job);
                if (!future)
                    continue;
                int64_t milli = tally_get(job_price(job), future->counter, SHARE_ALL);
                if (!takes) {
                    starts_ms = max64(
                        starts_ms, wait_for(future, quantity_add(milli, max64(0, spared(job, at, future->counter)))));
                    continue;
                }
                future->free -= milli;
                if (starts_ms != NEVER && job->runtime_ms)
                    push_end(future, (struct end){starts_ms + job->runtime_ms, milli});
            }
        }
    }
    return starts_ms == NEVER || starts_ms == queue->moment.now_ms || forecast->limits.arena.failed ? 0 : starts_ms;
}

void forecast_free(struct forecast *forecast) {
    index_free(&forecast->limits);
}
