#include "engine/binder/binder.h"

/* Few enough that the Lease's and the webhooks' requests never wait long behind the binder's. */
enum { MAX_CALLS = 8, TASKS_PER_TURN = 128 };

static bool is_held_for(const struct engine *engine, const struct class *class) {
    struct arena arena = {0};
    bool held = false;
    for (const struct hold *hold = ledger_holds(engine->ledger); hold && !held; hold = hold->hh.next) {
        struct facts facts;
        held = hold->account && kind_is_claim(account_kind(hold->account)) &&
               (!facts_parse(hold->facts, &arena, &facts, NULL) || str_eq(facts.class, class->name));
    }
    arena_free(&arena);
    return held || engine->bind;
}

static int64_t tend_class(struct engine *engine, struct class_record *record) {
    bool has = strings_have(record->finalizers, kind_info[KIND_CLASS].finalizer);
    if (record->deleting ? !has || record->charged_claims || is_held_for(engine, &record->class) : has)
        return NEVER;
    if (engine->now.ms >= record->busy_until_ms) {
        calls_set_finalizer(engine, KIND_CLASS, NULL, record->class.name, record->rv, record->finalizers, !has);
        record->busy_until_ms = engine->now.ms + RETRY_WRITE_MS;
    }
    return record->busy_until_ms;
}

static void tend(struct engine *engine, struct task *task, bool may_bind) {
    engine->binder_tasks++;
    if (task->guest)
        binder_tend_guest(engine, task->guest, may_bind);
    else if (claim_of(task->claim))
        binder_tend_claim(engine, task->claim, may_bind);
}

static bool has_a_chance(const struct waiters *waiters, const struct task *task, int64_t most_free) {
    if (waiters->class)
        return task->need.milli <= most_free;
    int64_t used = tally_get(&waiters->tenant->branch.used, task->need.counter, SHARE_ALL);
    return quantity_add(used, task->need.milli) <= task->need.limit;
}

/* One task of each stirred list joins the candidates. The rest stay where they are: what it takes may leave nothing. */
static void call_up_waiters(struct engine *engine) {
    for (size_t i = 0; engine->tasks.earmark_ended && i < engine->tariff.classes.count; i++)
        if (class_record_of(engine->tariff.classes.items[i])->waiters.has_queued)
            waiters_stir(&engine->tasks, &class_record_of(engine->tariff.classes.items[i])->waiters);
    engine->tasks.earmark_ended = false;
    struct waiters *waiters, *next;
    DL_FOREACH_SAFE (engine->tasks.stirred, waiters, next) {
        int64_t most_free = waiters->class ? class_capacity(waiters->class).max_free : 0;
        struct task *task = waiters->tasks;
        while (task && (task->tried == waiters->stirs || !has_a_chance(waiters, task, most_free)))
            task = task->waiting.next;
        if (task) {
            task->tried = waiters->stirs;
            tasks_nominate(&engine->tasks, task);
        } else {
            waiters_calm(&engine->tasks, waiters);
        }
    }
}

int64_t engine_bind(struct engine *engine, struct instant now) {
    engine->now = now;
    if (!engine_may_write(engine))
        return NEVER;
    int64_t wake = NEVER;
    for (size_t i = 0; i < engine->tariff.classes.count; i++)
        wake = min64(wake, tend_class(engine, class_record_of(engine->tariff.classes.items[i])));
    for (int done = 0; engine->call_count < MAX_CALLS; done++) {
        if (done == TASKS_PER_TURN)
            return now.ms;
        struct task *task = tasks_take_due(&engine->tasks, now.ms);
        if (task) {
            tend(engine, task, false);
            continue;
        }
        if (engine->volume_reads && now.ms < engine->turns_wait_until_ms)
            return min64(wake, min64(engine->turns_wait_until_ms, engine->tasks.next_timer_ms));
        if (!engine->bind)
            call_up_waiters(engine);
        task = engine->bind ? NULL : tasks_take_candidate(&engine->tasks);
        if (!task)
            return min64(wake, engine->tasks.next_timer_ms);
        tend(engine, task, true);
        if (engine->bind) /* Its hold goes out now, and not a turn later. */
            wake = min64(wake, engine_step(engine, now));
        if (!engine_may_write(engine))
            return wake;
    }
    return wake;
}
