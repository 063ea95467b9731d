#include "cluster/tasks.h"

#include "base/clock.h"
#include "base/table.h"

bool rank_precedes(const struct rank *a, const struct rank *b) {
    if (a->tier != b->tier)
        return a->tier < b->tier;
    if (a->since_ms != b->since_ms)
        return a->since_ms < b->since_ms;
    int order = strcmp(a->namespace, b->namespace);
    return (order ? order : strcmp(a->name, b->name)) < 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `link` names a member.
/* Searches from the end, where a newcomer belongs. */
#define INSERT_BY_RANK(head, task, link)                              \
    do {                                                              \
        struct task *after_ = (head) ? (head)->link.prev : NULL;      \
        while (after_ && rank_precedes(&(task)->rank, &after_->rank)) \
            after_ = after_ == (head) ? NULL : after_->link.prev;     \
        DL_APPEND_ELEM2(head, after_, task, link.prev, link.next);    \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

void tasks_mark(struct tasks *tasks, struct task *task) {
    if (!task || task->is_due)
        return;
    task->is_due = true;
    DL_APPEND2(tasks->due, task, due.prev, due.next);
}

void tasks_mark_at(struct tasks *tasks, struct task *task, int64_t ms) {
    if (!task->timer_ms)
        DL_APPEND2(tasks->timed, task, timed.prev, timed.next);
    task->timer_ms = task->timer_ms ? min64(task->timer_ms, ms) : ms;
    tasks->next_timer_ms = min64(tasks->next_timer_ms, ms);
}

static void cancel_timer(struct tasks *tasks, struct task *task) {
    if (task->timer_ms)
        DL_DELETE2(tasks->timed, task, timed.prev, timed.next);
    task->timer_ms = 0;
}

static void withdraw(struct tasks *tasks, struct task *task) {
    if (task->is_candidate)
        DL_DELETE2(tasks->candidates, task, candidate.prev, candidate.next);
    task->is_candidate = false;
}

static void unmark(struct tasks *tasks, struct task *task) {
    if (task->is_due)
        DL_DELETE2(tasks->due, task, due.prev, due.next);
    task->is_due = false;
}

void tasks_nominate(struct tasks *tasks, struct task *task) {
    withdraw(tasks, task);
    task->is_candidate = true;
    INSERT_BY_RANK(tasks->candidates, task, candidate);
}

void tasks_wait(struct tasks *tasks, struct task *task, struct waiters *waiters) {
    struct waiters *old = task->waiters;
    if (old)
        DL_DELETE2(old->tasks, task, waiting.prev, waiting.next);
    tasks->reservation_ended |= old != waiters && task->starving_at_ms;
    if (old != waiters)
        task->starving_at_ms = 0;
    task->waiters = waiters;
    if (!waiters)
        return;
    task->tried = waiters->retries;
    INSERT_BY_RANK(waiters->tasks, task, waiting);
}

void tasks_forget(struct tasks *tasks, struct task *task) {
    unmark(tasks, task);
    withdraw(tasks, task);
    cancel_timer(tasks, task);
    tasks_wait(tasks, task, NULL);
}

static void fire_timers(struct tasks *tasks, int64_t now_ms) {
    tasks->next_timer_ms = NEVER;
    struct task *task, *next;
    DL_FOREACH_SAFE2 (tasks->timed, task, next, timed.next) {
        if (task->timer_ms > now_ms) {
            tasks->next_timer_ms = min64(tasks->next_timer_ms, task->timer_ms);
            continue;
        }
        cancel_timer(tasks, task);
        tasks_mark(tasks, task);
    }
}

/* A task that is looked at sets anew whatever timer it still needs. */
struct task *tasks_take_due(struct tasks *tasks, int64_t now_ms) {
    if (now_ms >= tasks->next_timer_ms)
        fire_timers(tasks, now_ms);
    struct task *task = tasks->due;
    if (task) {
        unmark(tasks, task);
        cancel_timer(tasks, task);
    }
    return task;
}

struct task *tasks_take_candidate(struct tasks *tasks) {
    struct task *task = tasks->candidates;
    if (task)
        withdraw(tasks, task);
    return task;
}

void waiters_retry(struct tasks *tasks, struct waiters *waiters) {
    waiters->retries++;
    waiters->has_queued = false;
    if (waiters->retrying || !waiters->tasks)
        return;
    waiters->retrying = true;
    DL_APPEND(tasks->retrying, waiters);
}

void waiters_rest(struct tasks *tasks, struct waiters *waiters) {
    if (waiters->retrying)
        DL_DELETE(tasks->retrying, waiters);
    waiters->retrying = false;
}

void waiters_dismiss(struct tasks *tasks, struct waiters *waiters) {
    while (waiters->tasks) {
        tasks_mark(tasks, waiters->tasks);
        tasks_wait(tasks, waiters->tasks, NULL);
    }
    waiters_rest(tasks, waiters);
}
