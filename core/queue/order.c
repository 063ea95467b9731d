/* Whose turn it is. */
#include <math.h>

#include "base/clock.h"
#include "base/quantity.h"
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

/* What the policy gives it, or else its guarantee in units of `total`. Negative if it has neither. */
static double share_of(const struct queue *queue, const struct branch *tenant) {
    if (tenant->share >= 0 || !tenant->above.count)
        return tenant->share;
    const struct pricing *pricing = queue->moment.pricing;
    double by_weight = 0, largest = 0, total = (double)guaranteed_to(tenant, false, queue->moment.total);
    for (size_t i = 0; i < pricing->classes.count; i++) {
        const struct class *class = pricing->classes.items[i];
        by_weight += (double)guaranteed_to(tenant, false, counters_find(&pricing->counters, class->name)) *
                     (double)class->weight / MILLI;
    }
    for (uint32_t i = 0; i < tenant->above.count; i++)
        largest = fmax(largest, (double)tenant->above.items[i].milli);
    return (total > 0 ? total : by_weight > 0 ? by_weight : largest) / MILLI;
}

/* The mean of the shares that the parent's children have, or 1 if none has any. */
static double equal_part(const struct queue *queue, const struct branch *parent) {
    double sum = 0, count = 0;
    for (const struct branch *child = parent && (parent->has_shares || parent->below.count) ? parent->children : NULL;
         child; child = child->next) {
        double share = share_of(queue, child);
        sum += fmax(0, share);
        count += share > 0;
    }
    return count > 0 ? sum / count : 1;
}

static double use_for_share(const struct queue *queue, const struct line *line, double *equal) {
    const struct branch *tenant = line->child ? line->child : line->tenant;
    const struct plan *plan = queue_plan_of(queue, tenant);
    double use = (double)budget_use(line->child ? &tenant->used : &tenant->own, line->child ? &plan->below : &plan->own,
                                    queue->moment.total, SHARE_ALL);
    double share = line->child ? share_of(queue, tenant) : -1;
    if (share < 0 && *equal < 0)
        *equal = equal_part(queue, line->child ? tenant->parent : tenant);
    share = share < 0 ? *equal : share;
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
        double least = 0, use = 0, equal = -1; /* Until it is needed. */
        for (size_t i = 0; i < count; i++) {
            lines[i]->child = ancestor_at(lines[i]->tenant, depth);
            if (!i || !lines[i]->child || lines[i]->child != lines[i - 1]->child)
                use = use_for_share(queue, lines[i], &equal);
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

static const struct tally *planned_for(const struct queue *queue, const struct branch *tenant, const char *user) {
    return &people_find(queue_plan_of(queue, tenant)->people, user)->used;
}

/* A job that has no person is older than perUser, and counts as having no use. */
static int64_t use_of_person(const struct queue *queue, const struct branch *tenant, const char *user) {
    return budget_use(&people_find(tenant->people, user)->used, planned_for(queue, tenant, user), queue->moment.total,
                      SHARE_ALL);
}

bool job_goes_first(const struct queue *queue, const struct job *a, const struct job *b) {
    const struct branch *tenant = str_eq(a->user, b->user) ? NULL : people_counted_by(job_tenant(a));
    int64_t of_a = tenant ? use_of_person(queue, tenant, a->user) : 0,
            of_b = tenant ? use_of_person(queue, tenant, b->user) : 0;
    return of_a != of_b ? of_a < of_b : job_precedes(a, b);
}

bool job_fits_its_person(const struct queue *queue, const struct job *job) {
    TREE_EACH_UP (at, job->user ? job_tenant(job) : NULL) {
        struct scope scope = scope_of(at, job->user);
        for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < scope.bound_count; i++)
            if (use_exceeds(scope.used, &scope.bounds[i],
                            &(struct charges){*job_price(job), .remove = *planned_for(queue, at, job->user)}))
                return false;
    }
    return true;
}

struct charges job_charges(const struct queue *queue, const struct job *job) {
    return (struct charges){*job_price(job), .job = job->id, job_is_owed_room(queue, job),
                            job->runtime_ms ? queue->moment.now_ms + job->runtime_ms : 0, .user = job->user};
}

struct decision job_decide(const struct queue *queue, const struct job *job) {
    return budget_decide(queue->budgets, job_tenant(job), job_charges(queue, job), queue->moment.now_ms / SECOND_MS);
}

struct objection job_lacks_room(const struct queue *queue, const struct job *job, struct charges charges) {
    charges.plans = queue_plans(queue);
    TREE_EACH_UP (at, job_tenant(job)) {
        charges.remove = queue_plan_of(queue, at)->below;
        for (size_t i = 0; i < at->bound_count; i++) {
            struct objection found = room_object(queue->budgets, job_tenant(job), at, &at->bounds[i], &charges);
            if (found.tenant)
                return found;
        }
    }
    return (struct objection){0};
}

static bool is_stopped(const struct queue *queue, const struct job *job) {
    const struct batch *batch = job->batch;
    if (!batch->stop.bound || batch->stop.revision != queue->moment.revision)
        return false;
    struct charges charges = job_charges(queue, job);
    charges.remove = queue_plan_of(queue, batch->stop.tenant)->below;
    charges.plans = queue_plans(queue);
    return room_object(queue->budgets, job_tenant(job), batch->stop.tenant, batch->stop.bound, &charges).tenant;
}

/* If a job fits while it awaits its victims, that is in room which is owed to a job before it. */
static bool can_start(const struct queue *queue, const struct job *job) {
    struct batch *batch = job->batch;
    if (!job_fits_its_person(queue, job))
        return false;
    struct objection stop = job_lacks_room(queue, job, job_charges(queue, job));
    batch->stop = (__typeof__(batch->stop)){stop.tenant, stop.bound, queue->moment.revision};
    if (stop.tenant || (job_is_owed_room(queue, job) ? job->awaits != AWAITS_NOTHING : batch->line->clears_nodes))
        return false;
    struct decision decision = job_decide(queue, job);
    return !decision_refusal(&decision) && queue->owner.may_start(queue->owner.context, job);
}

enum which { ANY_JOB, JOB_THAT_CAN_START, JOB_WITH_ROOM_OF_ITS_OWN };

/* Puts into queue->chosen each line that has such a job. None is one that is known to be stopped. */
static size_t gather(struct queue *queue, enum which which) {
    size_t count = 0;
    for (struct line *line = queue->lines; line; line = line->hh.next) {
        line->job = NULL;
        for (struct batch *batch = line->batches; batch; batch = batch->next) {
            struct job *job = batch_first(batch);
            if (which == JOB_WITH_ROOM_OF_ITS_OWN && !job_keeps_room(queue, job) && !job_is_owed_room(queue, job))
                continue;
            if ((!line->job || job_goes_first(queue, job, line->job)) && !is_stopped(queue, job) &&
                (which == ANY_JOB || can_start(queue, job)))
                line->job = job;
        }
        if (line->job)
            queue->chosen[count++] = line;
    }
    return count;
}

/* Preemptible jobs may fill in kept room, so the job that it is kept for must go before them. */
struct job *queue_next(struct queue *queue) {
    for (struct line *line = queue->unpriced ? queue->lines : NULL; line; line = line->hh.next)
        for (struct batch *batch = line->batches; batch; batch = batch->next)
            if (!batch->price.count)
                return batch_first(batch);
    struct line *line =
        queue->keeps || queue->owed ? order_choose(queue, gather(queue, JOB_WITH_ROOM_OF_ITS_OWN)) : NULL;
    if (!line && (line = order_choose(queue, gather(queue, ANY_JOB))) && !can_start(queue, line->job))
        line = order_choose(queue, gather(queue, JOB_THAT_CAN_START));
    return line ? line->job : NULL;
}

struct copy {
    struct job job;
    const struct job *of;
};

bool queue_each_in_order(const struct queue *queue, void (*each)(void *context, const struct job *job), void *context) {
    struct queue *other = queue_new(queue->budgets, queue->owner, NEVER, 0);
    struct copy *copies = calloc(queue->length + 1, sizeof *copies), *end = copies;
    bool ok = other && copies;
    for (const struct line *line = ok ? queue->lines : NULL; line; line = line->hh.next) {
        for (const struct batch *batch = line->batches; batch; batch = batch->next) {
            for (const struct job *job = batch->jobs; ok && job; job = job->next, end++) {
                *end = (struct copy){
                    {job->id, job->priority, job->since_ms, job->serial, .pods = job->pods, .user = job->user}, job};
                ok = queue_put(other, &end->job, line->tenant, &batch->price);
            }
        }
    }
    if (ok)
        queue_begin(other, queue->moment);
    for (struct line *line; ok && (line = order_choose(other, gather(other, ANY_JOB)));) {
        struct job *job = line->job;
        each(context, CONTAINER_OF(job, struct copy, job)->of);
        ok = queue_plan_for(other, line->tenant, job->user, job_price(job));
        queue_remove(other, job);
    }
    for (struct copy *copy = copies; copy != end; copy++)
        queue_remove(other, &copy->job);
    queue_free(other);
    free(copies);
    return ok;
}
