/* private.h: the state of a replay that is under way. */
#pragma once

#include "cli/replay/play.h"
#include "cli/replay/scheduler.h"

/* A job between its submission and its end. It is charged while it is pending or running. */
struct live {
    struct job job;
    size_t number; /* In the trace. */
    struct cost *cost;
    enum { LIVE_OUT, LIVE_QUEUED, LIVE_PENDING, LIVE_RUNNING } state; /* Pending is released, with no nodes yet. */
    bool had_kept_room;
    struct tally charge;
    int64_t left_ms, started_ms;
    int64_t due_ms; /* When its run ends, or it comes back after an eviction. */
    size_t place;   /* In the heap of those that have such a time, from 1; or 0. */
    struct running_pod *pods;
    struct live *prev, *next;                 /* Among its namespace's charged jobs, the youngest last. */
    struct live *pending_prev, *pending_next; /* Among its shape's. */
    struct live *all_prev, *all_next;
};

struct namespace {
    struct index_key key; /* Its scope is the branch. */
    struct tenant *tenant;
    struct live *charged;
    struct tally hours; /* Its line, as budgets.h describes. */
    struct posting *postings;
    bool unlimited;
};

/* A shape of the trace, in this cluster. */
struct cost {
    const struct shape *shape;
    struct namespace *namespace;
    const struct class *class; /* May be NULL. */
    const char *resource;      /* One of these two is NULL. */
    const char *device_class;
    const struct slots *slots; /* NULL if nodes play no part. */
    int64_t each;              /* What a pod takes of a node. */
    struct tally on_node;      /* The same. */
    struct live *pending;
    struct cost *prev, *next; /* Among those that have pending jobs. */
};

struct play {
    const struct trace *trace;
    struct play_options options;
    struct history *history;
    struct cluster *cluster;
    struct policies *policies;
    struct budgets *budgets;
    struct queue *queue;
    struct scheduler scheduler;
    struct index index;
    struct namespace **namespaces; /* As the trace's tenants. */
    struct cost *costs;            /* As its shapes. */
    struct cost *pending;
    struct live *all, **heap, **victims;
    size_t heap_count, victim_count, arrived, over, preemptible, pending_gangs;
    uint64_t serial;
    int64_t now_ms, minute, limits_change_ms;
    int64_t horizon_ms; /* After it, nothing more starts. */
    bool has_time_limits;
    bool failed; /* Out of memory. */
};

static inline struct branch *live_tenant(const struct live *live) {
    return &live->cost->namespace->tenant->branch;
}

/* costs.c */
bool costs_make(struct play *play, struct offline *cluster, struct error *err);
void live_price(struct play *play, struct live *live); /* Sets its charge anew. */

/* hours.c: keeps the hours that tenants have spent, in place of the meters. */
void hours_change_rate(struct play *play, const struct live *live, int sign);
void hours_turn_day(struct play *play); /* If it is over. */
int64_t hours_evict(struct play *play); /* Where whenSpent says so. Returns when the next such hours will be spent. */

/* lives.c: a job's changes of state. */
void live_arrive(struct play *play);
void live_enqueue(struct play *play, struct live *live);
void live_release(struct play *play, struct live *live);
bool lives_place(struct play *play); /* Starts the pending jobs that have nodes, and returns whether any had. */
void live_evict(struct play *play, struct live *live);
void live_fall_due(struct play *play, struct live *live);
void live_end(struct play *play, struct live *live, enum fate fate);
void lives_charge_anew(struct play *play); /* After the tree's sums have been cleared. */
