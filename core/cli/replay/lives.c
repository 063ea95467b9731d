/* lives.c: a job is submitted, joins the queue, is released, gets nodes, and ends or is evicted. */
#include <stdio.h>

#include "budget/guarantees.h"
#include "budget/room.h"
#include "cli/replay/private.h"
#include "cli/shared/lists.h"
#include "cluster/waiting.h"
#include "policy/rules.h"

enum { BACK_AFTER_MS = SECOND_MS };

/* By then, a month of hours has begun anew. A job that waits for a later period is given up. */
#define PATIENCE_MS (INT64_C(32) * DAY_S * SECOND_MS)

static void heap_set(struct play *play, size_t place, struct live *live) {
    play->heap[place] = live;
    live->place = place;
}

static bool is_sooner(const struct live *a, const struct live *b) {
    return a->due_ms != b->due_ms ? a->due_ms < b->due_ms : a->number < b->number;
}

/* Puts it into the gap at `place`, and moves it to where it belongs. */
static void heap_settle(struct play *play, size_t place, struct live *live) {
    for (; place > 1 && is_sooner(live, play->heap[place / 2]); place /= 2)
        heap_set(play, place, play->heap[place / 2]);
    for (size_t child; (child = 2 * place) <= play->heap_count; place = child) {
        child += child < play->heap_count && is_sooner(play->heap[child + 1], play->heap[child]);
        if (!is_sooner(play->heap[child], live))
            break;
        heap_set(play, place, play->heap[child]);
    }
    heap_set(play, place, live);
}

static void set_due(struct play *play, struct live *live, int64_t due_ms) {
    if (live->place) {
        struct live *last = play->heap[play->heap_count--];
        if (last != live)
            heap_settle(play, live->place, last);
        live->place = 0;
    }
    live->due_ms = due_ms;
    if (due_ms != NEVER)
        heap_settle(play, ++play->heap_count, live);
}

static void charge(struct play *play, const struct live *live, int sign) {
    struct tally change = {0};
    play->failed |= !tally_merge(&change, &live->charge, sign) || !tree_charge(live_tenant(live), &change);
    play->preemptible += (size_t)(sign * charge_is_preemptible(&live->charge));
    tally_free(&change);
}

/* As a new pod has it. */
static void renew(struct play *play, struct live *live) {
    const struct shape *shape = live->cost->shape;
    live->job = (struct job){++play->serial,      .since_ms = play->now_ms, .serial = play->serial,
                             .pods = shape->pods, .gang = shape->pods > 1,  .pod_priority = shape->priority};
    const struct branch *limited = budget_max_runtime(live_tenant(live));
    live->job.runtime_ms = limited && limited->enforcement == ENFORCE_DENY ? limited->max_runtime_s * SECOND_MS : 0;
    play->has_time_limits |= live->job.runtime_ms != 0;
    live_price(play, live);
}

static void put(struct play *play, struct live *live) {
    char name[32];
    snprintf(name, sizeof name, "line-%zu", play->trace->jobs[live->number].line);
    live->job.priority = rules_priority(play->policies, live->cost->namespace->tenant, name, live->job.pod_priority,
                                        &live->job, &live->charge);
    live->state = LIVE_QUEUED;
    play->failed |= !queue_put(play->queue, &live->job, live_tenant(live), &live->charge);
}

void live_enqueue(struct play *play, struct live *live) {
    renew(play, live);
    put(play, live);
}

/* The oldest of a shape stands for all in taking nodes back. */
static void show_unschedulable(struct play *play, struct live *first) {
    if (first && !first->job.batch)
        play->failed |= !queue_put_unschedulable(play->queue, &first->job, live_tenant(first), &first->charge);
}

static void stop_pending(struct play *play, struct live *live) {
    struct cost *cost = live->cost;
    queue_remove(play->queue, &live->job);
    DL_DELETE2(cost->pending, live, pending_prev, pending_next);
    play->pending_gangs -= live->job.gang;
    if (!cost->pending)
        DL_DELETE(play->pending, cost);
    show_unschedulable(play, cost->pending);
}

static void take_nodes(struct play *play, struct live *live) {
    const struct cost *cost = live->cost;
    play->failed |= !(live->pods = calloc((size_t)live->job.pods, sizeof *live->pods));
    for (int64_t i = 0; live->pods && i < live->job.pods; i++)
        live->pods[i] = (struct running_pod){slots_take(cost->slots, cost->each), &cost->on_node};
    live_price(play, live);
}

static void start(struct play *play, struct live *live) {
    struct played_job *played = &play->history->jobs[live->number];
    if (live->cost->slots)
        take_nodes(play, live);
    charge(play, live, 1);
    hours_change_rate(play, live, 1);
    DL_APPEND(live->cost->namespace->charged, live);
    live->state = LIVE_RUNNING;
    live->started_ms = play->now_ms;
    played->start_ms = min64(played->start_ms, play->now_ms);
    set_due(play, live, play->now_ms + min64(live->left_ms, live->job.runtime_ms ? live->job.runtime_ms : NEVER));
}

static bool has_nodes(const struct cost *cost) {
    return !cost->slots || slots_have_room(cost->slots, cost->shape->pods, cost->each, false);
}

void live_release(struct play *play, struct live *live) {
    struct cost *cost = live->cost;
    queue_remove(play->queue, &live->job);
    room_stop_keeping(live_tenant(live), live->job.id);
    if (has_nodes(cost)) {
        start(play, live);
        return;
    }
    renew(play, live);
    charge(play, live, 1);
    live->state = LIVE_PENDING;
    DL_APPEND(cost->namespace->charged, live);
    if (!cost->pending)
        DL_APPEND(play->pending, cost);
    DL_APPEND2(cost->pending, live, pending_prev, pending_next);
    play->pending_gangs += live->job.gang;
    show_unschedulable(play, cost->pending);
}

static void stop_running(struct play *play, struct live *live, bool lost) {
    struct history *history = play->history;
    hours_change_rate(play, live, -1);
    play->failed |= !LIST_APPEND(&history->arena, history->runs, history->run_count,
                                 (struct run){live->number, live->started_ms, play->now_ms, lost});
    if (!lost) {
        live->left_ms -= play->now_ms - live->started_ms;
        play->horizon_ms = play->now_ms + PATIENCE_MS;
    }
    for (int64_t i = 0; live->pods && i < live->job.pods; i++)
        ((struct slot *)live->pods[i].node)->free += live->cost->each;
    free(live->pods);
    live->pods = NULL;
}

static void take_out(struct play *play, struct live *live, bool lost) {
    if (live->state == LIVE_RUNNING)
        stop_running(play, live, lost);
    if (live->state == LIVE_PENDING)
        stop_pending(play, live);
    if (live->state >= LIVE_PENDING) {
        charge(play, live, -1);
        DL_DELETE(live->cost->namespace->charged, live);
    }
    queue_remove(play->queue, &live->job);
    set_due(play, live, NEVER);
    live->state = LIVE_OUT;
}

/* One for which nodes were cleared gets them. Otherwise the scheduler goes by priority, and then by age. */
static bool is_placed_before(const struct job *a, const struct job *b) {
    if (!a->reclaiming_ms != !b->reclaiming_ms)
        return a->reclaiming_ms;
    return a->pod_priority != b->pod_priority ? a->pod_priority > b->pod_priority : a->serial < b->serial;
}

bool lives_place(struct play *play) {
    for (bool any = false;; any = true) {
        struct live *next = NULL;
        for (const struct cost *cost = play->pending; cost; cost = cost->next)
            if ((!next || is_placed_before(&cost->pending->job, &next->job)) && has_nodes(cost))
                next = cost->pending;
        if (!next)
            return any;
        take_out(play, next, false);
        start(play, next);
    }
}

void live_evict(struct play *play, struct live *live) {
    take_out(play, live, !play->options.resumes);
    play->history->jobs[live->number].evictions++;
    set_due(play, live, play->now_ms + BACK_AFTER_MS);
}

void live_end(struct play *play, struct live *live, enum fate fate) {
    take_out(play, live, false);
    play->history->jobs[live->number].fate = fate;
    play->history->jobs[live->number].end_ms = play->now_ms;
    play->over++;
    DL_DELETE2(play->all, live, all_prev, all_next);
    tally_free(&live->charge);
    free(live);
}

void live_fall_due(struct play *play, struct live *live) {
    if (live->state == LIVE_RUNNING) {
        live_end(play, live, play->now_ms - live->started_ms < live->left_ms ? FATE_TIMED_OUT : FATE_FINISHED);
    } else {
        set_due(play, live, NEVER);
        live_enqueue(play, live);
    }
}

void live_arrive(struct play *play) {
    const struct trace_job *job = &play->trace->jobs[play->arrived];
    struct cost *cost = &play->costs[job->shape->number];
    struct live *live = malloc(sizeof *live);
    if ((play->failed |= !live)) {
        free(live);
        return;
    }
    *live = (struct live){.number = play->arrived++, .cost = cost, .left_ms = job->runtime_ms};
    DL_APPEND2(play->all, live, all_prev, all_next);
    play->history->jobs[live->number].start_ms = NEVER;
    play->horizon_ms = play->now_ms + PATIENCE_MS;
    struct branch *tenant = live_tenant(live);
    tenant->lowest_priority = (int32_t)min64(tenant->lowest_priority, job->shape->priority);
    renew(play, live);
    if (cost->slots && !slots_have_room(cost->slots, job->shape->pods, cost->each, true)) {
        live_end(play, live, FATE_NO_NODE);
    } else if (tenant_waits(play->cluster, cost->namespace->tenant)) {
        put(play, live);
    } else {
        struct decision decision = tenant_decide(play->cluster, tenant, (struct charges){.add = live->charge});
        if (decision_refusal(&decision) && !settings_exempt(cluster_settings(play->cluster), tenant->name))
            live_end(play, live, FATE_REFUSED);
        else
            live_release(play, live);
    }
}

void lives_charge_anew(struct play *play) {
    play->preemptible = 0;
    for (struct live *live = play->all; live; live = live->all_next) {
        if (live->state == LIVE_RUNNING)
            hours_change_rate(play, live, -1);
        live_price(play, live);
        if (live->state == LIVE_RUNNING)
            hours_change_rate(play, live, 1);
        if (live->state >= LIVE_PENDING)
            charge(play, live, 1);
        if (live->state == LIVE_QUEUED) {
            queue_remove(play->queue, &live->job);
            put(play, live);
        }
    }
}
