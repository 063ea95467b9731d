/* queue.h: which waiting job is next, and what room is kept. Jobs, use and the time go in; releases come out. Pure.
 * From the root down, the next job comes from the child with the least use for its share. Within a namespace, higher
 * priority goes first, then the older job. A job that does not fit is passed by those that do.
 * Ownership: a job is embedded in its owner, and must be removed before it or its tenant is freed.
 * Errors:    false means out of memory, and nothing has changed. */
#pragma once

#include "budget/decision.h"

struct job {
    uint64_t id; /* Not 0. Kept room is under this name. */
    double priority;
    int64_t since_ms; /* Unix ms: when it joined the queue. */
    uint64_t serial;  /* Orders jobs that joined together. */
    int64_t pods;
    bool gang;
    int64_t first_ms; /* The queue's: since when it has been first in its namespace; 0 if it has not. */

    struct batch *batch; /* NULL while it is in no queue. */
    struct job *prev, *next;
};

struct queue_owner {
    void *context;
    /* Whether a job that fits its budgets may start. The answer must be the same for equal prices and numbers of pods.
     */
    bool (*may_start)(void *context, const struct job *job);
};

struct queue;
struct queue *queue_new(struct budgets *budgets, struct queue_owner owner, int64_t starve_after_ms);
void queue_free(struct queue *queue); /* Accepts NULL. It must be empty. */
size_t queue_length(const struct queue *queue);

/* A job with no price has its room already, and goes before all others. */
bool queue_put(struct queue *queue, struct job *job, struct branch *tenant, const struct tally *price);
void queue_remove(struct queue *queue, struct job *job); /* Accepts one that is in no queue. Its room stays kept. */
struct branch *job_tenant(const struct job *job);
const struct tally *job_price(const struct job *job);

/* What the calls below go by. */
struct queue_moment {
    int64_t now_ms;    /* Unix ms. */
    uint64_t revision; /* Must change whenever a limit or a parent does. */
    uint32_t total;    /* The counter by which tenants' use is compared. */
};
void queue_begin(struct queue *queue, struct queue_moment moment); /* Also forgets what was planned. */

/* Counts a job that is being released, and is not charged yet, until the next queue_begin. */
bool queue_plan(struct queue *queue, struct branch *tenant, const struct tally *price);

struct job *queue_next(struct queue *queue); /* The first that can start; NULL for none. It stays in the queue. */

/* Keeps room, on the limits of the tree, for the jobs that have starved. Returns when (Unix ms) the next one will. */
int64_t queue_keep_room(struct queue *queue);

struct decision job_decide(const struct queue *queue, const struct job *job); /* Without what is planned. */

/* The first of each set of jobs that differ only in their place. It may be removed in the call. */
void queue_each_first(struct queue *queue, void (*each)(void *context, struct job *job), void *context);

/* For each namespace that has jobs: how many, and when (Unix ms) the oldest joined. */
void queue_each_line(const struct queue *queue,
                     void (*each)(void *context, const struct branch *tenant, size_t jobs, int64_t since_ms),
                     void *context);

/* Every job, in the order in which they would start if there were room for all. */
bool queue_each_in_order(const struct queue *queue, void (*each)(void *context, const struct job *job), void *context);
