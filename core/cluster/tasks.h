/* tasks.h: when the binder looks at a claim or a VMI. No event starts a pass over the cluster: it marks one task, or
 * retries one list of tasks that wait for the same thing. Tasks and lists are embedded in their owners, and start as
 * {0}.
 */
#pragma once

#include "base/util.h"

/* The order in which waiting sets are placed. Its strings are the owner's. */
struct rank {
    enum { RANK_EVICTED, RANK_LAUNCHER, RANK_CLAIM } tier;
    int64_t since_ms;
    const char *namespace, *name;
};

bool rank_precedes(const struct rank *a, const struct rank *b);

/* What must be free before a waiting task is worth another look: `milli` on one node, or under `limit` of a counter. */
struct need {
    uint32_t counter;
    int64_t milli, limit;
};

struct task_link {
    struct task *prev, *next;
};

struct task {
    struct account *claim; /* Its owner is one of these two. */
    struct vmi_group *group;
    struct rank rank;
    struct need need;
    int64_t starving_at_ms; /* Unix ms from which it may reserve a node; 0 for never. */
    int64_t pause_until_ms; /* It takes no turn to be placed before this. */
    int64_t paced_until_ms; /* When its claim's status writes so far would end, had they kept to their pace. */

    bool is_due, is_candidate;
    int64_t timer_ms; /* 0 for none. */
    struct waiters *waiters;
    uint64_t tried; /* The retry of its list that it last answered. */
    struct task_link due, candidate, timed, waiting;
};

struct waiters {
    struct task *tasks;    /* By rank. */
    struct tenant *tenant; /* What they wait for: this tenant's budget, or this class's nodes, or neither. */
    struct class_record *class;
    uint64_t retries;
    bool retrying;
    bool has_queued; /* One is behind a reserved node, which moves when any node's use changes. */
    struct waiters *prev, *next;
};

struct tasks {
    struct task *due;
    struct task *candidates; /* By rank: those that wait for their turn to be placed. */
    struct task *timed;
    int64_t next_timer_ms;
    struct waiters *retrying;
    bool reservation_ended; /* Sets of any class may have been queued behind it. */
};

void tasks_mark(struct tasks *tasks, struct task *task); /* Accepts NULL. */
void tasks_mark_at(struct tasks *tasks, struct task *task, int64_t ms);
void tasks_nominate(struct tasks *tasks, struct task *task);
void tasks_wait(struct tasks *tasks, struct task *task, struct waiters *waiters); /* NULL ends its waiting. */
void tasks_forget(struct tasks *tasks, struct task *task);                        /* Before its owner is freed. */

/* Each takes the first off its list, or returns NULL. */
struct task *tasks_take_due(struct tasks *tasks, int64_t now_ms);
struct task *tasks_take_candidate(struct tasks *tasks);

/* Something was freed. The binder then tries the list's tasks in order, for as long as any has a chance. */
void waiters_retry(struct tasks *tasks, struct waiters *waiters);
void waiters_rest(struct tasks *tasks, struct waiters *waiters);
void waiters_dismiss(struct tasks *tasks, struct waiters *waiters); /* Marks them all, and empties the list. */
