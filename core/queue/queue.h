/* queue.h: which waiting job is next, and what room is kept. Jobs, use and the time go in; releases come out. Pure.
 * From the root down, the next job comes from the child with the least use for its share. Within a namespace, the
 * person with the least use goes first, if it counts people; then higher priority, then the older job. A job that does
 * not fit is passed by those that do. Ownership: a job is embedded in its owner, and must be removed before it or its
 * tenant is freed. Errors:    false means out of memory, and nothing has changed. */
#pragma once

#include "base/index.h"
#include "budget/decision.h"
#include "model/price.h"

struct job {
    uint64_t id; /* Not 0. Kept room is under this name. */
    double priority;
    int64_t since_ms; /* Unix ms: when it joined the queue. */
    uint64_t serial;  /* Orders jobs that joined together. */
    int64_t pods;
    bool gang;
    int32_t pod_priority; /* Kubernetes' own, by which it may evict within its namespace. */
    int64_t runtime_ms;   /* Its time limit; 0 for none. */
    const char *user;     /* Borrowed while it is in the queue; NULL for none. */

    /* The queue's. Times are Unix ms, and 0 for never. */
    int64_t first_ms;      /* Since when it has been first in its namespace. */
    int64_t reclaiming_ms; /* Since when others have been evicted for it. */
    int64_t sufficed_ms;   /* When evictions were last found to be enough. */
    int64_t turn;          /* Its place among the jobs that evict, from 1; 0 while evictions are not enough. */
    uint64_t kept_round, owed_round; /* When room was last kept for it, and owed to it. */
    int64_t free_by_ms;              /* By when time limits have promised it the room that is kept for it. */
    bool evicts_others;              /* Some of its victims were in other namespaces. */
    enum awaits { AWAITS_NOTHING, AWAITS_ROOM, AWAITS_NODES } awaits; /* What evictions have yet to free for it. */
    bool cleared_nodes;                                               /* They have freed nodes for it, or will. */
    bool unschedulable;                                               /* See queue_put_unschedulable. */
    int64_t nodes_clear_ms; /* Since when such a job has had the nodes that were cleared for it. */

    struct batch *batch; /* NULL while it is in no queue. */
    struct job *prev, *next;
};

/* A preemptible job that runs. Its pointers are good until the call into the queue returns. */
struct running_job {
    void *job; /* The owner's. */
    struct branch *tenant;
    const struct tally *charge; /* What its end would free. */
    int32_t priority;
    int64_t started_ms; /* Unix ms. */
    bool leaving;       /* It has been evicted, or deleted. */
    bool broken;        /* It is a gang that is being evicted, and has lost a member. */
    bool had_kept_room; /* It started in room that was kept for it, and so has filled in no other's. */
    bool pending;       /* None of its pods has a node, so it has not begun its minimum runtime. */
    bool shielded;      /* A disruption budget has refused its eviction, or it is slow to stop. */
    enum eviction_cause { EVICT_FOR_GUARANTEE, EVICT_FOR_PRIORITY, EVICT_FOR_KEPT_ROOM } cause; /* The queue's. */
    struct running_pod {
        const void *node;
        const struct tally *charge;
    } * pods; /* Those whose end would soon free a node. */
    size_t pod_count;
};

/* The nodes that a job's pods could run on. */
struct job_nodes {
    uint32_t counter; /* NO_COUNTER if nodes play no part. */
    int64_t each;     /* What one pod needs of it. */
    struct free_node {
        const void *node;
        int64_t milli;
    } * nodes;
    size_t count;
};

struct queue_owner {
    void *context;
    /* Whether a job that fits its budgets may start. The answer must be the same for equal prices and numbers of pods.
     */
    bool (*may_start)(void *context, const struct job *job);
    /* Calls `each` for the preemptible jobs of one namespace. It may leave out those that started before `since_ms`. */
    void (*each_running)(void *context, struct branch *tenant, int64_t since_ms, struct arena *arena,
                         void (*each)(void *of_queue, const struct running_job *job), void *of_queue);
    struct job_nodes (*nodes_for)(void *context, const struct job *job, struct arena *arena); /* Optional. */
    /* Optional. Calls `each` for the charges of one namespace that time limits will end, by when (Unix ms). */
    void (*each_end)(void *context, const struct branch *tenant,
                     void (*each)(void *of_queue, int64_t ends_ms, const struct tally *charge), void *of_queue);
};

struct queue;
struct queue *queue_new(struct budgets *budgets, struct queue_owner owner, int64_t starve_after_ms,
                        int64_t min_runtime_ms);
void queue_free(struct queue *queue); /* Accepts NULL. It must be empty. */
size_t queue_length(const struct queue *queue);

/* A job with no price has its room already, and goes before all others. */
bool queue_put(struct queue *queue, struct job *job, struct branch *tenant, const struct tally *price);
void queue_remove(struct queue *queue, struct job *job); /* Accepts one that is in no queue. Its room stays kept. */

/* A pod that has started, and is charged, but for which the scheduler has found no node. It takes part only in
 * queue_reclaim, so that whatever took its node before it could is evicted in turn. */
bool queue_put_unschedulable(struct queue *queue, struct job *job, struct branch *tenant, const struct tally *price);

bool job_precedes(const struct job *a, const struct job *b); /* Of one person. */
struct branch *job_tenant(const struct job *job);
const struct tally *job_price(const struct job *job);

/* What the calls below go by. */
struct queue_moment {
    int64_t now_ms;                /* Unix ms. */
    uint64_t revision;             /* Must change whenever a limit or a parent does. */
    uint32_t total;                /* The counter by which tenants' use is compared. */
    bool borrowed;                 /* Whether any preemptible work runs. */
    const struct pricing *pricing; /* For the weights of guarantees. */
};
void queue_begin(struct queue *queue, struct queue_moment moment); /* Also forgets what was planned. */

/* Counts a job that is being released, and is not charged yet, until the next queue_begin. */
bool queue_plan(struct queue *queue, struct branch *tenant, const struct tally *price);
bool queue_plan_for(struct queue *queue, struct branch *tenant, const char *user,
                    const struct tally *price); /* Also for a person, who may be NULL. */

struct job *queue_next(struct queue *queue); /* The first that can start; NULL for none. It stays in the queue. */

/* Keeps room, on the limits of the tree, for the jobs that have starved. Returns when (Unix ms) the next one will. */
int64_t queue_keep_room(struct queue *queue);

/* Works out which running jobs must make way for which waiting ones, and owes those the room. A job may evict borrowers
 * while it stays within its guarantee, its own namespace's jobs of lower priority, and jobs that have filled in the
 * room that is kept for it; and only if that lets it start (Q6). `evict` also gets victims that are leaving already. It
 * is optional, and must change nothing here. Call this before queue_next, and begin again after it. */
typedef void queue_evict(void *context, const struct job *job, const struct running_job *victims, size_t count);
bool queue_reclaim(struct queue *queue, queue_evict *evict, void *context);
bool queue_may_reclaim(const struct queue *queue); /* If not, that would do nothing. */

/* Whether evictions would make room in the budgets for a job that is only thought of. It changes nothing, and leaves
 * the nodes and the other jobs out. False also when out of memory. */
bool queue_would_reclaim(const struct queue *queue, struct branch *tenant, const struct charges *charges,
                         int32_t pod_priority, int64_t now_ms);

bool job_keeps_room(const struct queue *queue, const struct job *job);
struct charges job_charges(const struct queue *queue, const struct job *job);
struct decision job_decide(const struct queue *queue, const struct job *job); /* Without what is planned. */

/* The first of each set of jobs that differ only in their place. It may be removed in the call. */
void queue_each_first(struct queue *queue, void (*each)(void *context, struct job *job), void *context);

/* For each namespace that has jobs: how many, and when (Unix ms) the oldest joined. */
void queue_each_line(const struct queue *queue,
                     void (*each)(void *context, const struct branch *tenant, size_t jobs, int64_t since_ms),
                     void *context);

/* Every job, in the order in which they would start if there were room for all. */
bool queue_each_in_order(const struct queue *queue, void (*each)(void *context, const struct job *job), void *context);

/* By when (Unix ms) time limits let each job start, if none passes it; 0 if that is not known, or out of memory.
 * Ask once for each, in the order above. A forecast starts as {0}, and is good until the tree changes. */
struct forecast {
    struct index limits;
};
int64_t queue_forecast(const struct queue *queue, struct forecast *forecast, const struct job *job);
void forecast_free(struct forecast *forecast);
