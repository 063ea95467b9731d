/* Whose turn it is. */
#include <math.h>

#include "base/clock.h"
#include "queue/private.h"

/* The ancestor at a depth, which is NULL below the tenant itself: its own namespace competes there with its children.
 */
static struct branch *ancestor_at(struct branch *tenant, size_t depth) {
    if (tenant->depth < depth)
        return NULL;
    for (size_t steps = tenant->depth - depth; steps; steps--)
        tenant = tenant->parent;
    return tenant;
}

static double use_for_share(const struct queue *queue, const struct line *line) {
    const struct branch *tenant = line->child ? line->child : line->tenant;
    const struct plan *plan = queue_plan_of(queue, tenant);
    double use = (double)budget_use(line->child ? &tenant->used : &tenant->own, line->child ? &plan->below : &plan->own,
                                    queue->moment.total, SHARE_ALL);
    double share = line->child ? tenant->share : 1;
    return share > 0 ? use / share : INFINITY;
}

/* Priority never counts between tenants. */
static bool is_older(const struct job *a, const struct job *b) {
    return a->since_ms != b->since_ms ? a->since_ms < b->since_ms : a->serial < b->serial;
}

struct line *order_choose(struct queue *queue, size_t count) {
    struct line **lines = queue->chosen;
    for (size_t depth = 1; count > 1; depth++) {
        struct line *best = NULL;
        double least = 0, use = 0;
        for (size_t i = 0; i < count; i++) {
            lines[i]->child = ancestor_at(lines[i]->tenant, depth);
            if (!i || !lines[i]->child || lines[i]->child != lines[i - 1]->child)
                use = use_for_share(queue, lines[i]);
            if (!best || use < least || (use == least && is_older(lines[i]->job, best->job))) {
                best = lines[i];
                least = use;
            }
        }
        if (!best->child)
            return best;
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (lines[i]->child == best->child)
                lines[kept++] = lines[i];
        count = kept;
    }
    return count ? lines[0] : NULL;
}

static struct charges charges_of(const struct job *job) {
    return (struct charges){*job_price(job), .job = job->id};
}

struct decision job_decide(const struct queue *queue, const struct job *job) {
    return budget_decide(queue->budgets, job_tenant(job), charges_of(job), queue->moment.now_ms / SECOND_MS);
}

static bool lacks_room(const struct queue *queue, const struct job *job, struct branch *tenant,
                       const struct bound *bound) {
    struct charges charges = charges_of(job);
    charges.remove = queue_plan_of(queue, tenant)->below;
    return budget_lacks_room(queue->budgets, tenant, bound, &charges);
}

static bool is_stopped(const struct queue *queue, const struct job *job) {
    const struct batch *batch = job->batch;
    return batch->stop.bound && batch->stop.revision == queue->moment.revision &&
           lacks_room(queue, job, batch->stop.tenant, batch->stop.bound);
}

static bool can_start(const struct queue *queue, const struct job *job) {
    struct batch *batch = job->batch;
    TREE_EACH_UP (at, job_tenant(job)) {
        for (size_t i = 0; i < at->bound_count; i++) {
            if (lacks_room(queue, job, at, &at->bounds[i])) {
                batch->stop = (__typeof__(batch->stop)){at, &at->bounds[i], queue->moment.revision};
                return false;
            }
        }
    }
    struct decision decision = job_decide(queue, job);
    return !decision_refusal(&decision) && queue->owner.may_start(queue->owner.context, job);
}

/* Puts into queue->chosen each line with a job that may be able to start, or with `surely` one that is. */
static size_t gather(struct queue *queue, bool surely) {
    size_t count = 0;
    for (struct line *line = queue->lines; line; line = line->hh.next) {
        line->job = NULL;
        for (struct batch *batch = line->batches; batch; batch = batch->next) {
            struct job *job = batch_first(batch);
            if ((!line->job || job_precedes(job, line->job)) && !is_stopped(queue, job) &&
                (!surely || can_start(queue, job)))
                line->job = job;
        }
        if (line->job)
            queue->chosen[count++] = line;
    }
    return count;
}

struct job *queue_next(struct queue *queue) {
    for (struct line *line = queue->unpriced ? queue->lines : NULL; line; line = line->hh.next)
        for (struct batch *batch = line->batches; batch; batch = batch->next)
            if (!batch->price.count)
                return batch_first(batch);
    struct line *line = order_choose(queue, gather(queue, false));
    if (line && !can_start(queue, line->job))
        line = order_choose(queue, gather(queue, true));
    return line ? line->job : NULL;
}

struct copy {
    struct job job;
    const struct job *of;
};

bool queue_each_in_order(const struct queue *queue, void (*each)(void *context, const struct job *job), void *context) {
    struct queue *other = queue_new(queue->budgets, queue->owner, NEVER);
    struct copy *copies = calloc(queue->length + 1, sizeof *copies), *end = copies;
    bool ok = other && copies;
    for (const struct line *line = ok ? queue->lines : NULL; line; line = line->hh.next) {
        for (const struct batch *batch = line->batches; batch; batch = batch->next) {
            for (const struct job *job = batch->jobs; ok && job; job = job->next, end++) {
                *end = (struct copy){{job->id, job->priority, job->since_ms, job->serial, .pods = job->pods}, job};
                ok = queue_put(other, &end->job, line->tenant, &batch->price);
            }
        }
    }
    if (ok)
        queue_begin(other, queue->moment);
    for (struct line *line; ok && (line = order_choose(other, gather(other, false)));) {
        struct job *job = line->job;
        each(context, CONTAINER_OF(job, struct copy, job)->of);
        ok = queue_plan(other, line->tenant, job_price(job));
        queue_remove(other, job);
    }
    for (struct copy *copy = copies; copy != end; copy++)
        queue_remove(other, &copy->job);
    queue_free(other);
    free(copies);
    return ok;
}
