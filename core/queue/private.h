/* private.h: how jobs are filed. A namespace has a line, and in it a batch for each price. Only the first job of a
 * batch is ever tried, so the work for a release does not grow with the number of jobs. */
#pragma once

#include "base/table.h"
#include "queue/queue.h"

struct batch {
    struct line *line;
    struct job *jobs;
    bool unsorted;
    struct tally price;
    struct {
        struct branch *tenant;
        const struct bound *bound;
        uint64_t revision;
    } stop; /* The limit that last refused it, which is cheaper to look at again than all of them. */
    struct batch *prev, *next;
};

struct line {
    UT_hash_handle hh;
    struct branch *tenant;
    struct batch *batches;
    bool has_had_first;
    struct job *job;      /* Scratch: the one that stands for it in the choice under way. */
    struct branch *child; /* Scratch: its ancestor at the level that is being compared; NULL for its own namespace. */
};

struct plan {
    UT_hash_handle hh;
    struct branch *tenant;
    struct tally own, below; /* Both negative, as in struct charges. `below` includes `own`. */
};

struct queue {
    struct budgets *budgets;
    struct queue_owner owner;
    int64_t starve_after_ms;
    struct queue_moment moment;
    struct line *lines;
    struct line **chosen; /* Scratch, with room for every line. */
    size_t room, length, unpriced;
    struct plan *plans;
};

bool job_precedes(const struct job *a, const struct job *b); /* Within a namespace. */
struct job *batch_first(struct batch *batch);
const struct plan *queue_plan_of(const struct queue *queue, const struct branch *tenant); /* Never NULL. */

/* Of `count` lines in queue->chosen, each with its `job`, the one whose turn it is. Overwrites the array. */
struct line *order_choose(struct queue *queue, size_t count);
