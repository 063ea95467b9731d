#include "controllers/binder.h"
#include "cluster/prices.h"
#include "cluster/volumes.h"
#include "controllers/private.h"

/* Few enough that the Lease's and the webhooks' requests never wait long behind the binder's. */
enum { MAX_CALLS = 8, TASKS_PER_TURN = 128 };

static bool is_being_bound(const struct binder *binder, const struct class *class) {
    struct arena arena = {0};
    bool found = false;
    for (const struct hold *hold = ledger_holds(cluster_ledger(binder->cluster)); hold && !found;
         hold = hold->hh.next) {
        struct facts facts;
        found = hold->account && kind_is_claim(account_kind(hold->account)) &&
                (!facts_parse(hold->facts, &arena, &facts, NULL) || str_eq(facts.class, class->name));
    }
    arena_free(&arena);
    return found || binder->bind;
}

static int64_t tend_class(struct binder *binder, struct class_record *record) {
    bool has = strings_have(record->finalizers, kind_info[KIND_CLASS].finalizer);
    if (record->deleting ? !has || record->charged_claims || is_being_bound(binder, &record->class) ||
                               !prices_are_stored(binder->cluster, record->class.name)
                         : has)
        return NEVER;
    if (cluster_now(binder->cluster).ms >= record->busy_until_ms) {
        client_set_finalizer(binder->cluster, KIND_CLASS, NULL, record->class.name, record->rv, record->finalizers,
                             !has);
        record->busy_until_ms = cluster_now(binder->cluster).ms + RETRY_WRITE_MS;
    }
    return record->busy_until_ms;
}

static void tend(struct binder *binder, struct task *task, bool may_bind) {
    binder->tended++;
    if (task->group)
        binder_tend_vmi(binder, task->group, may_bind);
    else if (claim_of(task->claim))
        binder_tend_claim(binder, task->claim, may_bind);
}

static bool has_a_chance(const struct waiters *waiters, const struct task *task, int64_t most_free) {
    if (waiters->class)
        return task->need.milli <= most_free;
    int64_t used = tally_get(&waiters->tenant->branch.used, task->need.counter, SHARE_ALL);
    return quantity_add(used, task->need.milli) <= task->need.limit;
}

/* One task of each retrying list joins the candidates. The rest stay where they are: what it takes may leave nothing.
 */
static void call_up_waiters(struct binder *binder) {
    struct tasks *tasks = cluster_tasks(binder->cluster);
    for (size_t i = 0; tasks->reservation_ended && i < binder->pricing->classes.count; i++)
        if (class_record_of(binder->pricing->classes.items[i])->waiters.has_queued)
            waiters_retry(tasks, &class_record_of(binder->pricing->classes.items[i])->waiters);
    tasks->reservation_ended = false;
    struct waiters *waiters, *next;
    DL_FOREACH_SAFE (tasks->retrying, waiters, next) {
        int64_t most_free = waiters->class ? class_capacity(waiters->class).max_free : 0;
        struct task *task = waiters->tasks;
        while (task && (task->tried == waiters->retries || !has_a_chance(waiters, task, most_free)))
            task = task->waiting.next;
        if (task) {
            task->tried = waiters->retries;
            tasks_nominate(tasks, task);
        } else {
            waiters_rest(tasks, waiters);
        }
    }
}

struct binder *binder_new(struct cluster *cluster, struct explainer *explainer) {
    struct binder *binder = calloc(1, sizeof *binder);
    if (binder)
        *binder = (struct binder){cluster_settings(cluster), cluster_pricing(cluster), cluster, .explainer = explainer};
    return binder;
}

uint64_t binder_task_count(const struct binder *binder) {
    return binder->tended;
}

int64_t binder_step(struct binder *binder, bool *submitted, struct instant now) {
    struct tasks *tasks = cluster_tasks(binder->cluster);
    *submitted = false;
    int64_t wake = NEVER;
    for (size_t i = 0; i < binder->pricing->classes.count; i++)
        wake = min64(wake, tend_class(binder, class_record_of(binder->pricing->classes.items[i])));
    for (int done = 0; client_in_flight(binder->cluster) < MAX_CALLS; done++) {
        if (done == TASKS_PER_TURN)
            return now.ms;
        struct task *task = tasks_take_due(tasks, now.ms);
        if (task) {
            tend(binder, task, false);
            continue;
        }
        if (now.ms < volumes_awaited_until(binder->cluster))
            return min64(wake, min64(volumes_awaited_until(binder->cluster), tasks->next_timer_ms));
        if (!binder->bind)
            call_up_waiters(binder);
        task = binder->bind ? NULL : tasks_take_candidate(tasks);
        if (!task)
            return min64(wake, tasks->next_timer_ms);
        tend(binder, task, true);
        *submitted = binder->bind != NULL;
        if (*submitted)
            return wake;
    }
    return wake;
}
