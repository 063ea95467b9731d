/* Whether a set stays, takes its turn to be placed, or waits, and for what. */
#include "controllers/binder.h"
#include "controllers/private.h"
#include "explain/claim_check.h"

static void wait_for_nodes(struct binder *binder, const struct set *set, enum waiting waiting, bool lose) {
    struct tasks *tasks = cluster_tasks(binder->cluster);
    struct task *task = set->task;
    const struct claim_status *stored = &set_claim(set, 0)->status;
    int64_t since_ms = stored->waiting == waiting ? stored->waiting_since_ms : cluster_now(binder->cluster).unix_ms;
    bool for_capacity = waiting == WAITING_CAPACITY || waiting == WAITING_DISPLACED;
    struct waiters *waiters = placement_waiters(binder, set, &task->need.milli);
    if (!for_capacity) /* Its reason can change even where nothing is free. */
        task->need.milli = 0;
    tasks_wait(tasks, task, waiters);
    tasks->reservation_ended |= task->starving_at_ms && !for_capacity;
    if (waiters)
        waiters->has_queued |= waiting == WAITING_QUEUED;
    task->starving_at_ms = for_capacity && waiters ? since_ms + binder->settings->starve_after_ms : 0;
    int64_t rejected_until_ms = rejections_end(binder, set);
    if (rejected_until_ms != NEVER)
        tasks_mark_at(tasks, task, rejected_until_ms);
    set_wait(binder, set, waiting, NULL, lose);
}

/* Whether the set's Pending members must wait. Members that are charged already pass no such check, so a move never
 * fails on a budget. */
static bool pending_wait(struct binder *binder, const struct set *set, bool lose) {
    const struct claim *pending[SET_MAX];
    struct asked asked = set_asked(set);
    struct claim_check check = {0};
    enum waiting waiting = WAITING_NOT;
    for (size_t i = 0; !waiting && i < set->count; i++)
        if (claim_is_charged(set_claim(set, i)))
            waiting = claim_check_class(binder->explainer, &asked, set_claim(set, i)->class, false,
                                        &(const struct class *){0}, &check.text);
    waiting = waiting ? waiting : claims_check(binder->explainer, &asked, pending, set_pending(set, pending), &check);
    const struct objection *refusal = decision_refusal(&check.decision);
    struct tenant *limiting = refusal && refusal->bound ? tenant_of(refusal->tenant) : NULL;
    if (limiting) /* A tenant dismisses its waiters when its hours are renewed. */
        set->task->need = refusal->of_hours ? (struct need){.milli = 1}
                          : refusal->user
                              ? (struct need){0} /* The tenant's use does not tell when it may fit. */
                              : (struct need){refusal->bound->counter, refusal->requested, refusal->bound->milli};
    if (check.no_memory)
        tasks_mark_at(cluster_tasks(binder->cluster), set->task, cluster_now(binder->cluster).ms + RETRY_WRITE_MS);
    if (waiting) {
        tasks_wait(cluster_tasks(binder->cluster), set->task, limiting ? &limiting->on_budget : NULL);
        set_wait(binder, set, waiting, buf_text(&check.text), lose);
    }
    claim_check_free(&check);
    return waiting != WAITING_NOT;
}

/* Without them, a claim or its class could vanish under a running VM. Adding either marks the task. */
static bool has_finalizers(const struct binder *binder, const struct set *set) {
    for (size_t i = 0; i < set->count; i++) {
        const struct claim_record *record = claim_of(set->members[i]);
        const struct class_record *class = class_record_of(classes_find(binder->pricing->classes, record->claim.class));
        if (!strings_have(record->claim.finalizers, kind_info[record->kind].finalizer) ||
            !(strings_have(class->finalizers, kind_info[KIND_CLASS].finalizer) || class->deleting))
            return false;
    }
    return true;
}

static void tell_displaced(struct binder *binder, const struct set *set, const struct node_record *node) {
    struct asked asked = set_asked(set);
    struct buf text = {0};
    EXPLAIN(binder->explainer, &asked, "displaced", &text, VALUE_TEXT("node", node->name));
    set_tell(binder, set, waiting_name(WAITING_DISPLACED), buf_text(&text));
    buf_clear(&text);
    EXPLAIN(binder->explainer, &asked, "displaced", &text, VALUE_TEXT("node", node->name),
            VALUE_TEXT("pod", node->displacer));
    client_tell(binder->cluster, KIND_NODE, NULL, node->name, NULL, waiting_name(WAITING_DISPLACED), buf_text(&text));
    buf_free(&text);
}

static void take_turn(struct binder *binder, const struct set *set, enum node_problem problem,
                      const struct node_record *troubled) {
    if (pending_wait(binder, set, problem_evicts(problem)) || !has_finalizers(binder, set))
        return;
    if (problem == PROBLEM_DISPLACED)
        tell_displaced(binder, set, troubled);
    struct placement placement = placement_choose(binder, set);
    if (placement.node) {
        tasks_wait(cluster_tasks(binder->cluster), set->task, NULL);
        bind_start(binder, set, placement.node);
        return;
    }
    bool displaced = problem == PROBLEM_DISPLACED || set_claim(set, 0)->status.waiting == WAITING_DISPLACED;
    if (problem == PROBLEM_CORDONED)
        placement.waiting = WAITING_CORDONED;
    else if (placement.waiting == WAITING_CAPACITY && displaced)
        placement.waiting = WAITING_DISPLACED;
    wait_for_nodes(binder, set, placement.waiting, problem_evicts(problem));
}

/* Whether it is to stay where it is, and if so whether it waits there. A rejection or a taint moves no idle set. */
static bool stays(struct binder *binder, const struct set *set, enum node_problem problem, enum waiting *waiting) {
    const struct node_record *node = placement_current(set);
    bool idle = set->stage == STAGE_IDLE;
    *waiting = WAITING_NOT;
    if (!binder->settings->claims) {
        *waiting = node && !set->gated ? WAITING_NOT : WAITING_DISABLED;
        return true;
    }
    if (problem == PROBLEM_CORDONED_TO_STAY) {
        *waiting = idle && node ? WAITING_NOT : WAITING_CORDONED;
        return true;
    }
    if (!node || problem < PROBLEM_UNWELL)
        return false;
    return idle || (problem == PROBLEM_NONE && (!set->gated || placement_suits(binder, set, node)));
}

struct node_record *binder_place(struct binder *binder, const struct set *set, bool may_bind) {
    struct tasks *tasks = cluster_tasks(binder->cluster);
    struct task *task = set->task;
    if (set->count == 0 || set_is_busy(binder, set))
        return NULL;
    int64_t pause_until_ms = max64(task->pause_until_ms, set->tenant->no_binds_until_ms);
    const struct node_record *troubled = NULL;
    enum node_problem problem = placement_problem(binder, set, &troubled);
    enum waiting waiting = WAITING_NOT;
    if (stays(binder, set, problem, &waiting)) {
        tasks_wait(tasks, task, NULL);
        if (set->gated && !waiting) /* Its release decides on the condition. */
            return placement_current(set);
        set_wait(binder, set, waiting, NULL, false);
    } else if (cluster_now(binder->cluster).ms < pause_until_ms) {
        tasks_mark_at(tasks, task, pause_until_ms);
    } else {
        task->rank = set_rank(set, problem_evicts(problem) || problem == PROBLEM_CORDONED);
        if (may_bind)
            take_turn(binder, set, problem, troubled);
        else
            tasks_nominate(tasks, task);
    }
    return NULL;
}
