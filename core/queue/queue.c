/* Files jobs, and counts those that are being released. */
#include "queue/private.h"

struct queue *queue_new(struct budgets *budgets, struct queue_owner owner, int64_t starve_after_ms,
                        int64_t min_runtime_ms) {
    struct queue *queue = calloc(1, sizeof *queue);
    if (queue)
        *queue = (struct queue){budgets, owner, starve_after_ms, .min_runtime_ms = min_runtime_ms};
    return queue;
}

static void free_plan(struct plan *plan) {
    tally_free(&plan->own);
    tally_free(&plan->below);
    people_free(&plan->people);
    free(plan);
}

void queue_free(struct queue *queue) {
    if (!queue)
        return;
    HASH_FREE_ALL(queue->plans, free_plan);
    free(queue->chosen);
    free(queue);
}

size_t queue_length(const struct queue *queue) {
    return queue->length;
}

struct branch *job_tenant(const struct job *job) {
    return job->batch->line->tenant;
}

const struct tally *job_price(const struct job *job) {
    return &job->batch->price;
}

bool job_precedes(const struct job *a, const struct job *b) {
    if (a->priority != b->priority)
        return a->priority > b->priority;
    return a->since_ms != b->since_ms ? a->since_ms < b->since_ms : a->serial < b->serial;
}

static int compare_jobs(const struct job *a, const struct job *b) {
    return job_precedes(b, a) - job_precedes(a, b);
}

struct job *batch_first(struct batch *batch) {
    if (batch->unsorted)
        DL_SORT(batch->jobs, compare_jobs);
    batch->unsorted = false;
    return batch->jobs;
}

static struct line *get_line(struct queue *queue, struct branch *tenant) {
    struct line *line = NULL;
    HASH_FIND_PTR(queue->lines, &tenant, line);
    if (line)
        return line;
    if (HASH_COUNT(queue->lines) == queue->room) {
        struct line **chosen = reallocarray(queue->chosen, 2 * queue->room + 1, sizeof(struct line *));
        if (!chosen)
            return NULL;
        queue->chosen = chosen;
        queue->room = 2 * queue->room + 1;
    }
    if (!(line = calloc(1, sizeof *line)))
        return NULL;
    line->tenant = tenant;
    HASH_ADD_PTR(queue->lines, tenant, line);
    if (HASH_ADDED(line))
        return line;
    free(line);
    return NULL;
}

static void drop_if_empty(struct queue *queue, struct line *line, struct batch *batch) {
    if (batch && !batch->jobs) {
        DL_DELETE(line->batches, batch);
        tally_free(&batch->price);
        free(batch);
    }
    if (line && !line->batches) {
        HASH_DEL(queue->lines, line);
        free(line);
    }
}

static bool belongs_in(const struct batch *batch, const struct job *job, const struct tally *price) {
    return str_eq(batch->jobs->user, job->user) && batch->jobs->pods == job->pods && batch->jobs->gang == job->gang &&
           batch->jobs->runtime_ms == job->runtime_ms && tally_equal(&batch->price, price);
}

bool queue_put(struct queue *queue, struct job *job, struct branch *tenant, const struct tally *price) {
    struct line *line = get_line(queue, tenant);
    struct batch *batch = line ? line->batches : NULL;
    while (batch && !belongs_in(batch, job, price))
        batch = batch->next;
    bool ok = batch != NULL;
    if (line && !batch && (batch = calloc(1, sizeof *batch))) {
        batch->line = line;
        DL_APPEND(line->batches, batch);
        ok = tally_merge(&batch->price, price, 1);
    }
    if (!ok) {
        drop_if_empty(queue, line, batch);
        return false;
    }
    if (batch->jobs && job_precedes(job, batch->jobs)) {
        DL_PREPEND(batch->jobs, job);
    } else {
        batch->unsorted |= batch->jobs && job_precedes(job, batch->jobs->prev);
        DL_APPEND(batch->jobs, job);
    }
    job->batch = batch;
    queue->length++;
    queue->unpriced += !price->count;
    return true;
}

struct alone {
    struct batch batch;
    struct line line;
};

bool queue_put_unschedulable(struct queue *queue, struct job *job, struct branch *tenant, const struct tally *price) {
    struct alone *alone = calloc(1, sizeof *alone);
    if (!alone)
        return false;
    *alone = (struct alone){{.line = &alone->line}, {.tenant = tenant}};
    job->batch = &alone->batch;
    job->unschedulable = true;
    DL_APPEND(queue->unschedulable, job);
    if (!tally_merge(&alone->batch.price, price, 1))
        queue_remove(queue, job);
    return job->batch != NULL;
}

void queue_remove(struct queue *queue, struct job *job) {
    struct batch *batch = job->batch;
    if (!batch)
        return;
    job->batch = NULL;
    if (job->unschedulable) {
        job->unschedulable = false;
        DL_DELETE(queue->unschedulable, job);
        tally_free(&batch->price);
        free(batch);
        return;
    }
    queue->length--;
    queue->unpriced -= !batch->price.count;
    DL_DELETE(batch->jobs, job);
    drop_if_empty(queue, batch->line, batch);
}

void queue_each_first(struct queue *queue, void (*each)(void *context, struct job *job), void *context) {
    struct line *line, *next_line;
    struct batch *batch, *next;
    HASH_ITER (hh, queue->lines, line, next_line)
        DL_FOREACH_SAFE (line->batches, batch, next)
            each(context, batch_first(batch));
}

void queue_each_line(const struct queue *queue,
                     void (*each)(void *context, const struct branch *tenant, size_t jobs, int64_t since_ms),
                     void *context) {
    for (const struct line *line = queue->lines; line; line = line->hh.next) {
        size_t jobs = 0;
        int64_t since_ms = INT64_MAX;
        for (const struct batch *batch = line->batches; batch; batch = batch->next)
            for (const struct job *job = batch->jobs; job; job = job->next, jobs++)
                since_ms = min64(since_ms, job->since_ms);
        each(context, line->tenant, jobs, since_ms);
    }
}

void queue_begin(struct queue *queue, struct queue_moment moment) {
    queue->moment = moment;
    HASH_FREE_ALL(queue->plans, free_plan);
}

static struct plan *find_plan(const struct queue *queue, const struct branch *tenant) {
    struct plan *plan = NULL;
    HASH_FIND_PTR(queue->plans, &tenant, plan);
    return plan;
}

const struct plan *queue_plan_of(const struct queue *queue, const struct branch *tenant) {
    static const struct plan nothing;
    const struct plan *plan = find_plan(queue, tenant);
    return plan ? plan : &nothing;
}

static struct tally *plan_below(const void *queue, const struct branch *tenant) {
    struct plan *plan = find_plan(queue, tenant);
    return plan ? &plan->below : NULL;
}

struct plans queue_plans(const struct queue *queue) {
    return (struct plans){queue, plan_below};
}

bool job_keeps_room(const struct queue *queue, const struct job *job) {
    return job->kept_round == budgets_round(queue->budgets, ROUND_OF_KEPT);
}

bool job_is_owed_room(const struct queue *queue, const struct job *job) {
    return job->owed_round == budgets_round(queue->budgets, ROUND_OF_OWED);
}

bool queue_plan(struct queue *queue, struct branch *tenant, const struct tally *price) {
    return plan_change(queue, tenant, price, 1);
}

bool queue_plan_for(struct queue *queue, struct branch *tenant, const char *user, const struct tally *price) {
    bool ok = queue_plan(queue, tenant, price);
    TREE_EACH_UP (at, user && price->count ? tenant : NULL)
        ok = ok && (!at->per_user.given || people_add(&find_plan(queue, at)->people, user, false, price, -1));
    return ok;
}

bool plan_change(struct queue *queue, struct branch *tenant, const struct tally *price, int times) {
    TREE_EACH_UP (at, price->count ? tenant : NULL) {
        struct plan *plan = find_plan(queue, at);
        if (!plan && (plan = calloc(1, sizeof *plan))) {
            plan->tenant = at;
            HASH_ADD_PTR(queue->plans, tenant, plan);
            if (!HASH_ADDED(plan)) {
                free(plan);
                return false;
            }
        }
        if (!plan || !tally_merge(&plan->below, price, -times) ||
            (at == tenant && !tally_merge(&plan->own, price, -times)))
            return false;
    }
    return guarantees_plan(tenant, price, times, queue_plans(queue));
}
