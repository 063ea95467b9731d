/* play.h: runs a trace through the queue on a simulated clock. The tenants, limits, prices and policy are those of an
 * engine that has no pods. Every decision is the queue's or the budgets'; this stands in for the pods' lives.
 * Ownership: a history starts as {0}, and its lists are in its arena. The engine is good only for freeing afterwards.
 */
#pragma once

#include "cli/replay/trace.h"
#include "engine/offline.h"

enum fate { FATE_WAITING, FATE_FINISHED, FATE_REFUSED, FATE_TIMED_OUT, FATE_NO_NODE, FATES };

/* What became of a job of the trace. Times are Unix ms. */
struct played_job {
    int64_t start_ms, end_ms; /* Its first start, or NEVER; and when it met its fate. */
    int32_t evictions;
    enum fate fate;
};

/* A time for which a job had its GPUs. */
struct run {
    size_t job;
    int64_t from_ms, until_ms;
    bool lost; /* It was evicted, and had to start again. */
};

struct history {
    struct played_job *jobs; /* As in the trace. */
    struct run *runs;        /* By their ends. */
    size_t run_count;
    struct strings unlimited; /* The tenants with jobs that no budget bears on. */
    bool has_nodes;
    struct arena arena;
};

struct play_options {
    bool resumes; /* An evicted job keeps what it has done. */
    void (*progress)(void *context, size_t jobs_over);
    void *context;
};

bool play_trace(const struct trace *trace, struct offline *cluster, struct play_options options,
                struct history *history, struct error *err);
