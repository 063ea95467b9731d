/* Which waiting jobs take room back, in fair order, each on top of what those before it are to get. */
#include "base/clock.h"
#include "queue/private.h"

enum { MAX_JOBS_AT_ONCE = 64, SCHEDULED_WITHIN_MS = 15 * SECOND_MS };

/* A pod that is only held cannot be evicted yet. A job that lost its room for that moment would evict without end. */
enum { SETTLES_WITHIN_MS = 5 * SECOND_MS };

static bool is_within_a_guarantee(const struct queue *queue, const struct job *job) {
    const struct plan *own = queue_plan_of(queue, job_tenant(job));
    bool within = guarantee_covers(job_tenant(job), true, job_price(job), &own->own);
    TREE_EACH_UP (at, within ? NULL : job_tenant(job))
        within |= at->parent && guarantee_covers(at, false, job_price(job), &queue_plan_of(queue, at)->below);
    return within;
}

static bool has_lower_priorities(const struct job *job) {
    const struct branch *tenant = job_tenant(job);
    bool borrows = false;
    for (uint32_t i = 0; tenant->lowest_priority < job->pod_priority && i < tenant->own.count; i++)
        borrows |= tenant->own.items[i].share == SHARE_PREEMPTIBLE;
    return borrows;
}

static bool may_reclaim(const struct queue *queue, const struct job *job) {
    return job->reclaiming_ms ||
           (queue->moment.borrowed && job_fits_its_person(queue, job) &&
            (job_keeps_room(queue, job) || has_lower_priorities(job) || is_within_a_guarantee(queue, job)));
}

static bool waits_only_for_room(const struct queue *queue, const struct job *job) {
    return budget_waits(queue->budgets, job_tenant(job)) && job_is_allowed_but_for_room(queue, job);
}

/* Jobs that have evicted go first, in the order in which they did, so that the room is their own. Next are those that
 * have lost it for the moment. Then come the namespaces with the fewest failures, or one's hopeless jobs could use up
 * every round's tries. */
static int64_t rank(const struct job *job) {
    return job->turn ? INT64_MIN + job->turn : job->reclaiming_ms ? -1 : job->batch->line->failures;
}

static size_t gather(struct queue *queue) {
    size_t count = 0;
    for (struct line *line = queue->lines; line; line = line->hh.next) {
        line->job = NULL;
        for (struct batch *batch = line->batches; batch; batch = batch->next) {
            struct job *job = batch->next_to_reclaim;
            if (job && !may_reclaim(queue, job))
                batch->next_to_reclaim = NULL;
            else if (job && (!line->job || (rank(job) == rank(line->job) ? job_goes_first(queue, job, line->job)
                                                                         : rank(job) < rank(line->job))))
                line->job = job;
        }
        if (line->job && count && rank(line->job) < rank(queue->chosen[0]->job))
            count = 0;
        if (line->job && (!count || rank(line->job) == rank(queue->chosen[0]->job)))
            queue->chosen[count++] = line;
    }
    return count;
}

/* While its nodes are being cleared, nothing else may start that could take them. But a tenant that evicts only its
 * own jobs decides how long that lasts, and holds up only itself (Q3). */
static void owe(struct queue *queue, struct job *job) {
    bool clears_nodes = job->awaits == AWAITS_NODES || job->unschedulable;
    struct branch *tenant = job_tenant(job);
    struct line *line = NULL;
    HASH_FIND_PTR(queue->lines, &tenant, line);
    if (line)
        line->clears_nodes |= clears_nodes;
    TREE_EACH_UP (at, tenant) {
        at->owed_round = budgets_round(queue->budgets, ROUND_OF_OWED);
        for (size_t i = 0; i < at->bound_count; i++) {
            int64_t milli = tally_get(job_price(job), at->bounds[i].counter, SHARE_ALL);
            room_owe(queue->budgets, &at->bounds[i],
                     milli && job->evicts_others && clears_nodes ? at->bounds[i].milli : milli);
        }
    }
    job->owed_round = budgets_round(queue->budgets, ROUND_OF_OWED);
    queue->owed++;
}

/* What it is to get may be a surplus of the victims of a job before it. It must not have that job's room meanwhile. */
static bool awaits_others_victims(const struct reclaim *reclaim, const struct job *job) {
    if (!reclaim->awaited || !job->reclaiming_ms)
        return false;
    struct decision decision = job_decide(reclaim->queue, job);
    return decision_refusal(&decision);
}

/* Returns whether it has room, or will have. */
static bool make_way(struct reclaim *reclaim, struct job *job, queue_evict *evict, void *context) {
    struct queue *queue = reclaim->queue;
    struct victims victims = waits_only_for_room(queue, job) ? victims_choose(reclaim, job) : (struct victims){0};
    if (victims.suffice) {
        job->sufficed_ms = queue->moment.now_ms;
    } else if (job->reclaiming_ms && queue->moment.now_ms < job->sufficed_ms + SETTLES_WITHIN_MS) {
        job->turn = 0;
        job->awaits = job->awaits ? job->awaits : AWAITS_ROOM;
        owe(queue, job);
        return false;
    }
    job->awaits = victims.for_nodes                                      ? AWAITS_NODES
                  : victims.count || awaits_others_victims(reclaim, job) ? AWAITS_ROOM
                                                                         : AWAITS_NOTHING;
    reclaim->awaited |= victims.count > 0;
    job->cleared_nodes = victims.suffice && (job->cleared_nodes || victims.for_nodes);
    job->evicts_others &= victims.suffice;
    for (size_t i = 0; i < victims.count; i++)
        job->evicts_others |= victims.items[i].tenant != job_tenant(job);
    if (!victims.suffice)
        job->reclaiming_ms = 0;
    else if (victims.count && !job->reclaiming_ms)
        job->reclaiming_ms = queue->moment.now_ms;
    job->turn = !job->reclaiming_ms ? 0 : job->turn ? job->turn : ++queue->turns;
    if (job->reclaiming_ms)
        owe(queue, job);
    if (evict && victims.count)
        evict(context, job, victims.items, victims.count);
    return victims.suffice;
}

/* A pod that does not take the nodes that were cleared for it lacks something else, and evicts no more. */
static void make_way_on_nodes(struct reclaim *reclaim, struct job *job, queue_evict *evict, void *context) {
    struct queue *queue = reclaim->queue;
    if (job->nodes_clear_ms && queue->moment.now_ms - job->nodes_clear_ms >= SCHEDULED_WITHIN_MS)
        return;
    reclaim->arena.failed |= !plan_change(queue, job_tenant(job), job_price(job), -1);
    if (may_reclaim(queue, job) && ++reclaim->tried && make_way(reclaim, job, evict, context))
        job->nodes_clear_ms = !job->reclaiming_ms || job->awaits == AWAITS_NODES ? 0
                              : job->nodes_clear_ms                              ? job->nodes_clear_ms
                                                                                 : queue->moment.now_ms;
    else
        reclaim->arena.failed |= !queue_plan(queue, job_tenant(job), job_price(job));
}

/* If a round cannot try them all, those that evict nobody go to the back, or they could use up every round's tries. */
static void make_way_for_unschedulable(struct reclaim *reclaim, queue_evict *evict, void *context) {
    struct queue *queue = reclaim->queue;
    struct job *untried = queue->unschedulable;
    for (; untried && reclaim->tried < MAX_JOBS_AT_ONCE / 2; untried = untried->next)
        make_way_on_nodes(reclaim, untried, evict, context);
    for (struct job *job = queue->unschedulable, *next; untried && job != untried; job = next) {
        next = job->next;
        if (!job->reclaiming_ms) {
            DL_DELETE(queue->unschedulable, job);
            DL_APPEND(queue->unschedulable, job);
        }
    }
}

bool queue_may_reclaim(const struct queue *queue) {
    return queue->owed || (queue->moment.borrowed && (queue->length || queue->unschedulable));
}

bool queue_reclaim(struct queue *queue, queue_evict *evict, void *context) {
    if (!queue_may_reclaim(queue))
        return true;
    budgets_end_round(queue->budgets, ROUND_OF_OWED);
    queue->owed = 0;
    for (struct line *line = queue->lines; line; line = line->hh.next) {
        line->failures = 0;
        line->clears_nodes = false;
        for (struct batch *batch = line->batches; batch; batch = batch->next)
            batch->next_to_reclaim = batch->price.count ? batch_first(batch) : NULL;
    }
    struct reclaim reclaim = {.queue = queue};
    make_way_for_unschedulable(&reclaim, evict, context);
    for (struct line *line; reclaim.tried++ < MAX_JOBS_AT_ONCE && (line = order_choose(queue, gather(queue)));) {
        struct job *job = line->job;
        bool has_room = make_way(&reclaim, job, evict, context);
        job->batch->next_to_reclaim = has_room ? job->next : NULL;
        line->failures += !has_room;
    }
    bool ok = !reclaim.arena.failed;
    victims_end(&reclaim);
    return ok;
}

bool queue_would_reclaim(const struct queue *queue, struct branch *tenant, const struct charges *charges,
                         int32_t pod_priority, int64_t now_ms) {
    struct queue_owner owner = queue->owner;
    owner.nodes_for = NULL;
    struct queue *trial =
        queue->moment.borrowed ? queue_new(queue->budgets, owner, queue->starve_after_ms, queue->min_runtime_ms) : NULL;
    if (!trial)
        return false;
    queue_begin(trial, queue->moment);
    trial->moment.now_ms = now_ms;
    struct job job = {UINT64_MAX, .since_ms = now_ms, .pods = 1, .pod_priority = pod_priority};
    struct reclaim reclaim = {.queue = trial};
    bool would = queue_put(trial, &job, tenant, &charges->add) && plan_change(trial, tenant, &charges->remove, -1) &&
                 may_reclaim(trial, &job) && waits_only_for_room(trial, &job) && victims_choose(&reclaim, &job).count;
    victims_end(&reclaim);
    queue_remove(trial, &job);
    queue_free(trial);
    return would;
}
