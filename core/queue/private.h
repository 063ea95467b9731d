/* private.h: how jobs are filed. A namespace has a line, and in it a batch for each price and person. Only the first
 * job of a batch is ever tried, so the work for a release does not grow with the number of jobs. */
#pragma once

#include "base/table.h"
#include "budget/guarantees.h"
#include "budget/room.h"
#include "queue/queue.h"

struct batch {
    struct line *line;
    struct job *jobs;
    struct job *next_to_reclaim; /* Scratch. */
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
    bool clears_nodes;    /* Nodes are being cleared for a job of its namespace. */
    int failures;         /* Scratch: how many of its jobs could take no room back in this round. */
    struct job *job;      /* Scratch: the one that stands for it in the choice under way. */
    struct branch *child; /* Scratch: its ancestor at the level that is being compared; NULL for its own namespace. */
};

struct plan {
    UT_hash_handle hh;
    struct branch *tenant;
    struct tally own, below; /* As `remove` in struct charges. `below` includes `own`. */
    struct person *people;   /* Likewise. */
};

struct queue {
    struct budgets *budgets;
    struct queue_owner owner;
    int64_t starve_after_ms, min_runtime_ms;
    size_t owed;   /* How many jobs room is owed to. */
    int64_t turns; /* The last that a job was given. */
    bool keeps;
    struct queue_moment moment;
    struct line *lines;
    struct job *unschedulable; /* Each has a line and a batch of its own. */
    struct line **chosen;      /* Scratch, with room for every line. */
    size_t room, length, unpriced;
    struct plan *plans;
};

bool job_goes_first(const struct queue *queue, const struct job *a, const struct job *b); /* Within a namespace. */
bool job_fits_its_person(const struct queue *queue, const struct job *job);               /* With what is planned. */
struct job *batch_first(struct batch *batch);
const struct plan *queue_plan_of(const struct queue *queue, const struct branch *tenant); /* Never NULL. */

/* Of `count` lines in queue->chosen, each with its `job`, the one whose turn it is. Overwrites the array. */
struct line *order_choose(struct queue *queue, size_t count);

struct plans queue_plans(const struct queue *queue);
bool plan_change(struct queue *queue, struct branch *tenant, const struct tally *price, int times);
bool job_waits_only_for_room(const struct queue *queue, const struct job *job);
bool job_is_allowed_but_for_room(const struct queue *queue, const struct job *job);
bool job_is_owed_room(const struct queue *queue, const struct job *job);

/* The nearest limit under which the job lacks room, with what is planned. Its tenant is NULL if there is none. */
struct objection job_lacks_room(const struct queue *queue, const struct job *job, struct charges charges);

/* forecast.c: the earliest that time limits can be counted on to free room for the job under one limit, if all that
 * is preemptible makes way; or NEVER. */
int64_t forecast_room(const struct queue *queue, struct branch *at, const struct bound *bound, const struct job *job);

/* victims.c: the choice for one job. It plans the end of those that it returns, and the job's start. */
struct reclaim {
    struct queue *queue;
    struct arena arena;
    int tried;                 /* Jobs. */
    bool awaited;              /* One of them awaits its victims. */
    struct node_change *nodes; /* What the choices so far do to the nodes. */
    struct taken *taken;       /* And whom they have chosen. */
};
struct victims {
    bool suffice;
    bool for_nodes;
    struct running_job *items;
    size_t count;
};
struct victims victims_choose(struct reclaim *reclaim, const struct job *job);
void victims_end(struct reclaim *reclaim);
