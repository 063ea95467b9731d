/* queue.h: the jobs that wait, for commands and specs. Each is as of the last step.
 * Ownership: arrays and messages live in the arena. Other texts are the engine's, good until it next changes.
 * Errors:    running out of memory sets arena->failed. */
#pragma once

#include "base/index.h"
#include "explain/waiting.h"

/* Of a pod that has our gate and is not in the queue yet. */
#define REASON_OTHER_GATE "SchedulingGate"
#define REASON_CLAIMS "WaitingForClaims"

struct waiting_job {
    const char *namespace, *name; /* A gang's name, or else the pod's. */
    const char *root;             /* The top of its tenant's tree. */
    const struct account *pod;    /* For a gang, the oldest. */
    const struct job *job;        /* NULL while it is not in the queue. */
    int64_t pods;
    const char *key;   /* Of the limit in its way, or else of what it asks for. NULL if it needs no more room. */
    int64_t requested; /* Milli-units of that. */
    int64_t position;  /* From 1, among the jobs under its root, since no other competes with it; or 0. */
    int64_t waited_s;
    const char *reason;
    int64_t starts_by_ms; /* Unix ms, as queue_forecast has it. */
};

/* By root and position, and last those that have none. `namespace` is NULL for all. */
struct waiting_job *waiting_jobs(struct explainer *explainer, const char *namespace, struct arena *arena,
                                 size_t *count);

/* Kept between calls while the engine does not change. It starts as {0}, and the caller frees `jobs`. */
struct positions {
    struct index jobs;
    bool known;
};

/* The `most` first of one namespace, and how many `more` it has. This is cheap enough for the operator: while the queue
 * is long, no job has a position, and they come by priority and age. */
struct waiting_job *waiting_jobs_first(struct explainer *explainer, const struct tenant *tenant,
                                       struct positions *positions, size_t most, struct arena *arena, size_t *count,
                                       size_t *more);

/* The one that a pod belongs to; NULL unless it waits at our gate. */
const struct waiting_job *waiting_job_of(struct explainer *explainer, const char *namespace, const char *pod,
                                         struct arena *arena);

const char *waiting_job_message(struct explainer *explainer, const struct waiting_job *job, struct arena *arena);
