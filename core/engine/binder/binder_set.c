/* Whether a set stays, takes its turn to be placed, or waits, and for what. */
#include "engine/admission/orders.h"
#include "engine/binder/binder.h"

static void wait_for_nodes(struct engine *engine, const struct set *set, enum waiting waiting, bool lose) {
    struct task *task = set->task;
    const struct claim_status *stored = &set_claim(set, 0)->status;
    int64_t since_ms = stored->waiting == waiting ? stored->waiting_since_ms : engine->now.unix_ms;
    bool for_capacity = waiting == WAITING_CAPACITY || waiting == WAITING_DISPLACED;
    struct waiters *waiters = placement_waiters(engine, set, &task->need.milli);
    if (!for_capacity) /* Its reason can change even where nothing is free. */
        task->need.milli = 0;
    tasks_wait(&engine->tasks, task, waiters);
    engine->tasks.earmark_ended |= task->starving_at_ms && !for_capacity;
    if (waiters)
        waiters->has_queued |= waiting == WAITING_QUEUED;
    task->starving_at_ms = for_capacity && waiters ? since_ms + engine->settings->starve_after_ms : 0;
    int64_t rejected_until_ms = rejections_end(engine, set);
    if (rejected_until_ms != NEVER)
        tasks_mark_at(&engine->tasks, task, rejected_until_ms);
    set_wait(engine, set, waiting, NULL, lose);
}

/* Whether the set's Pending members must wait. Members that are charged already pass no such check, so a move never
 * fails on a budget. */
static bool orders_wait(struct engine *engine, const struct set *set, bool lose) {
    const struct claim *orders[SET_MAX];
    struct asked asked = set_asked(set);
    struct order_verdict verdict = {0};
    enum waiting waiting = WAITING_NOT;
    for (size_t i = 0; !waiting && i < set->count; i++)
        if (claim_is_charged(set_claim(set, i)))
            waiting =
                order_check_source(engine, &asked, set_claim(set, i)->class, &(const struct class *){0}, &verdict.text);
    waiting = waiting ? waiting : orders_check(engine, &asked, orders, set_orders(set, orders), &verdict);
    struct tenant *limiting = NULL;
    if (waiting == WAITING_BUDGET && verdict.hours.enforcement == ENFORCE_DENY) {
        limiting = verdict.hours.tenant; /* It dismisses its waiters when its hours are renewed. */
        set->task->need = (struct need){.milli = 1};
    } else if (waiting == WAITING_BUDGET) {
        limiting = tenant_of(verdict.excess.branch);
        const struct bound *bound = verdict.excess.bound;
        set->task->need =
            (struct need){bound->counter, tally_get(&verdict.price, bound->counter, SHARE_ALL), bound->milli};
    }
    if (verdict.no_memory)
        tasks_mark_at(&engine->tasks, set->task, engine->now.ms + RETRY_WRITE_MS);
    if (waiting) {
        tasks_wait(&engine->tasks, set->task, limiting ? &limiting->on_budget : NULL);
        set_wait(engine, set, waiting, buf_text(&verdict.text), lose);
    }
    order_verdict_free(&verdict);
    return waiting != WAITING_NOT;
}

/* Without them, a claim or its class could vanish under a running VM. Adding either marks the task. */
static bool has_finalizers(const struct engine *engine, const struct set *set) {
    for (size_t i = 0; i < set->count; i++) {
        const struct claim_record *record = claim_of(set->members[i]);
        const struct class_record *class = class_record_of(classes_find(engine->tariff.classes, record->claim.class));
        if (!strings_have(record->claim.finalizers, kind_info[record->kind].finalizer) ||
            !(strings_have(class->finalizers, kind_info[KIND_CLASS].finalizer) || class->deleting))
            return false;
    }
    return true;
}

static void tell_displaced(struct engine *engine, const struct set *set, const struct host *host) {
    struct asked asked = set_asked(set);
    struct buf text = {0};
    EXPLAIN(engine, &asked, "displaced", &text, VALUE_TEXT("node", host->name));
    set_tell(engine, set, waiting_name(WAITING_DISPLACED), buf_text(&text));
    buf_clear(&text);
    EXPLAIN(engine, &asked, "displaced", &text, VALUE_TEXT("node", host->name), VALUE_TEXT("pod", host->displacer));
    engine_tell(engine, KIND_NODE, NULL, host->name, NULL, waiting_name(WAITING_DISPLACED), buf_text(&text));
    buf_free(&text);
}

static void take_turn(struct engine *engine, const struct set *set, enum plight plight, const struct host *troubled) {
    if (orders_wait(engine, set, plight_evicts(plight)) || !has_finalizers(engine, set))
        return;
    if (plight == PLIGHT_DISPLACED)
        tell_displaced(engine, set, troubled);
    struct placement placement = placement_choose(engine, set);
    if (placement.host) {
        tasks_wait(&engine->tasks, set->task, NULL);
        bind_start(engine, set, placement.host);
        return;
    }
    bool displaced = plight == PLIGHT_DISPLACED || set_claim(set, 0)->status.waiting == WAITING_DISPLACED;
    if (plight == PLIGHT_CORDONED)
        placement.waiting = WAITING_CORDONED;
    else if (placement.waiting == WAITING_CAPACITY && displaced)
        placement.waiting = WAITING_DISPLACED;
    wait_for_nodes(engine, set, placement.waiting, plight_evicts(plight));
}

/* Whether it is to stay where it is, and if so whether it waits there. A rejection or a taint moves no idle set. */
static bool stays(struct engine *engine, const struct set *set, enum plight plight, enum waiting *waiting) {
    const struct host *host = placement_current(set);
    bool idle = set->stage == STAGE_IDLE;
    *waiting = WAITING_NOT;
    if (!engine->settings->claims) {
        *waiting = host && !set->gated ? WAITING_NOT : WAITING_DISABLED;
        return true;
    }
    if (plight == PLIGHT_CORDONED_TO_STAY) {
        *waiting = idle && host ? WAITING_NOT : WAITING_CORDONED;
        return true;
    }
    if (!host || plight < PLIGHT_UNWELL)
        return false;
    return idle || (plight == PLIGHT_NONE && (!set->gated || placement_suits(engine, set, host)));
}

struct host *binder_place(struct engine *engine, const struct set *set, bool may_bind) {
    struct task *task = set->task;
    if (set->count == 0 || set_is_busy(engine, set))
        return NULL;
    int64_t pause_until_ms = max64(task->pause_until_ms, set->tenant->no_binds_until_ms);
    const struct host *troubled = NULL;
    enum plight plight = placement_plight(engine, set, &troubled);
    enum waiting waiting = WAITING_NOT;
    if (stays(engine, set, plight, &waiting)) {
        tasks_wait(&engine->tasks, task, NULL);
        if (set->gated && !waiting) /* Its release decides on the condition. */
            return placement_current(set);
        set_wait(engine, set, waiting, NULL, false);
    } else if (engine->now.ms < pause_until_ms) {
        tasks_mark_at(&engine->tasks, task, pause_until_ms);
    } else {
        task->rank = set_rank(set, plight_evicts(plight) || plight == PLIGHT_CORDONED);
        if (may_bind)
            take_turn(engine, set, plight, troubled);
        else
            tasks_nominate(&engine->tasks, task);
    }
    return NULL;
}
