/* One placement on its way through the ledger: its holds, and the status writes that follow them. */
#include "base/log.h"
#include "cluster/queued.h"
#include "controllers/binder.h"
#include "controllers/private.h"
#include "explain/claim_check.h"

/* Every other set waits meanwhile. A slow ledger would hold those up too, but one namespace's lack of room must not. */
enum { BIND_DEADLINE_MS = 9 * SECOND_MS, ROOM_WAIT_MS = SECOND_MS };
enum { PAUSE_AFTER_NO_MS = 50, PAUSE_AFTER_BUSY_MS = 5 * SECOND_MS };

/* The cache moves on while the ledger is written, so a bind knows its set only by name. */
struct bind {
    struct queued queued;
    struct arena arena;
    enum kind kind; /* Of its task's owner. */
    const char *namespace, *name, *node;
    struct hold *holds[SET_MAX];
};

static struct task *find_task(const struct binder *binder, const struct bind *bind) {
    const struct tenant *tenant = tenants_find(binder->cluster, bind->namespace);
    struct vmi_group *group = bind->kind == KIND_VMI ? vmi_groups_find(tenant, bind->name) : NULL;
    const struct account *account = bind->kind == KIND_VMI ? NULL : accounts_find(tenant, bind->kind, bind->name);
    return group ? &group->task : account ? account->task : NULL;
}

/* NULL unless the claim is still at the version that the hold was made for. */
static struct account *find_claim(const struct binder *binder, const struct hold *hold) {
    const struct hold_subject *subject = &hold->subject;
    struct account *account = accounts_find(tenants_find(binder->cluster, subject->namespace),
                                            kind_of_resource(subject->resource), subject->name);
    return claim_of(account) && claim_of(account)->rv == subject->base ? account : NULL;
}

static bool needs_hold(const struct set *set, size_t member, const char *node) {
    return !claim_takes_capacity(set_claim(set, member)) || !str_eq(set_claim(set, member)->status.node, node);
}

static bool is_unchanged(const struct binder *binder, const struct bind *bind, const struct set *set) {
    size_t coming = 0;
    for (size_t i = 0; i < set->count; i++)
        coming += needs_hold(set, i, bind->node);
    for (size_t i = 0; i < bind->queued.review.hold_count; i++) {
        const struct account *account = find_claim(binder, bind->holds[i]);
        if (!account || !set_has(set, account) || account->holds)
            return false;
    }
    return coming == bind->queued.review.hold_count;
}

/* The node's units are one more counter. */
static enum judgement judge(void *caller, struct queued *queued, const char **cause) {
    struct binder *binder = caller;
    const struct bind *bind = CONTAINER_OF(queued, struct bind, queued);
    struct task *task = find_task(binder, bind);
    if (!nodes_catch_up(binder->cluster))
        return queued_wait(cause, "the nodes are being looked at");
    const struct node_record *node = nodes_find(binder->cluster, bind->node);
    if (!task || !node)
        return JUDGED_NO;
    struct set set;
    set_gather(task, &set);
    if (!is_unchanged(binder, bind, &set) || !placement_has_room(binder, &set, node))
        return JUDGED_NO;
    const struct claim *pending[SET_MAX];
    struct asked asked = set_asked(&set);
    struct claim_check check = {0};
    enum waiting waiting = claims_check(binder->explainer, &asked, pending, set_pending(&set, pending), &check);
    claim_check_free(&check);
    return waiting ? JUDGED_NO : JUDGED_FIT;
}

/* A write that is lost leaves its hold open until a fence settles it; the binder then decides again. */
static void write_statuses(struct binder *binder, const struct bind *bind) {
    for (size_t i = 0; i < bind->queued.review.hold_count; i++) {
        struct account *account = find_claim(binder, bind->holds[i]);
        if (!account)
            continue;
        struct claim_status status = claim_of(account)->claim.status;
        log_info("placed", "kind", kind_info[account_kind(account)].name, "namespace", bind->namespace, "name",
                 account_name(account), "node", bind->node, "from", status.node);
        status.phase = status.attached.uid ? PHASE_ATTACHED : PHASE_BOUND;
        status.node = bind->node;
        status.bound_at_ms = cluster_now(binder->cluster).unix_ms;
        status.waiting = WAITING_NOT;
        claim_write(binder, account, status);
    }
}

static void free_bind(struct bind *bind) {
    for (size_t i = 0; i < bind->queued.review.hold_count; i++)
        free(bind->holds[i]);
    arena_free(&bind->arena);
}

static void pause_task(struct binder *binder, struct task *task, int64_t ms) {
    task->pause_until_ms = cluster_now(binder->cluster).ms + ms;
    tasks_mark_at(cluster_tasks(binder->cluster), task, task->pause_until_ms);
}

static void answer(void *caller, struct queued *queued, enum answer answer, const char *cause) {
    struct binder *binder = caller;
    struct bind *bind = CONTAINER_OF(queued, struct bind, queued);
    struct task *task = find_task(binder, bind);
    if (answer == ANSWER_YES)
        write_statuses(binder, bind);
    if (answer == ANSWER_BUSY)
        log_warn("a claim could not be placed just now", "namespace", bind->namespace, "name", bind->name, "cause",
                 cause);
    if (task && answer == ANSWER_BUSY)
        tenants_find(binder->cluster, bind->namespace)->no_binds_until_ms =
            cluster_now(binder->cluster).ms + PAUSE_AFTER_BUSY_MS;
    if (task && answer != ANSWER_YES)
        pause_task(binder, task, PAUSE_AFTER_NO_MS);
    binder->bind = NULL;
    free_bind(bind);
}

static bool add_holds(struct binder *binder, struct bind *bind, const struct set *set) {
    for (size_t i = 0; i < set->count; i++) {
        const struct claim_record *record = claim_of(set->members[i]);
        if (!needs_hold(set, i, bind->node))
            continue;
        struct hold_subject subject = {kind_info[record->kind].resource, bind->namespace, record->name, record->uid,
                                       record->rv};
        struct facts facts = {.class = record->claim.class,
                              .count = record->claim.count * MILLI,
                              .node = bind->node,
                              .user = record->claim.user};
        struct hold *hold =
            hold_new(ledger_next_id(cluster_ledger(binder->cluster)).text, &subject, &facts, &(bool){false}, NULL);
        if (!hold)
            return false;
        bind->holds[bind->queued.review.hold_count++] = hold;
    }
    return bind->queued.review.hold_count > 0;
}

void bind_start(struct binder *binder, const struct set *set, const struct node_record *node) {
    struct arena arena = {0};
    struct bind *bind = ARENA_NEW(&arena, struct bind, 1);
    struct asked asked = set_asked(set);
    if (bind) {
        bind->queued = (struct queued){{bind->holds, .deadline_ms = cluster_now(binder->cluster).ms + BIND_DEADLINE_MS,
                                        .room_wait_ms = ROOM_WAIT_MS},
                                       binder,
                                       judge,
                                       answer};
        bind->kind = asked.kind;
        bind->namespace = arena_strdup(&arena, asked.namespace);
        bind->name = arena_strdup(&arena, asked.name);
        bind->node = arena_strdup(&arena, node->name);
        bind->arena = arena;
    }
    if (bind && !arena.failed && add_holds(binder, bind, set)) {
        binder->bind = bind;
        queued_submit(binder->cluster, &bind->queued);
        return;
    }
    if (bind)
        free_bind(bind);
    pause_task(binder, set->task, RETRY_WRITE_MS);
}
