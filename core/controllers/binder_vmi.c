/* A VMI, by its stage: its claims follow it once it runs, and it is restarted if it is pinned to a node that fails. */
#include "base/log.h"
#include "controllers/binder.h"
#include "controllers/private.h"

bool binder_may_send(struct binder *binder, struct vmi_group *group, int64_t *busy_until_ms) {
    bool may = cluster_now(binder->cluster).ms >= *busy_until_ms;
    if (may)
        *busy_until_ms = cluster_now(binder->cluster).ms + RETRY_WRITE_MS;
    tasks_mark_at(cluster_tasks(binder->cluster), &group->task, *busy_until_ms);
    return may;
}

/* Where the VMI is: its own node, or until it has one, that of its only launcher; provided that a launcher is live
 * there. */
static const struct node_record *node_of_vmi(const struct set *set) {
    const struct vmi *vmi = set->group->vmi;
    const struct node_record *found = NULL;
    size_t launchers = 0;
    for (const struct account *account = set->group->accounts; account; account = account->group_next) {
        if (account->vmi_hash != uid_hash(vmi->uid) || account_kind(account) != KIND_POD)
            continue;
        launchers++;
        if (account->node && (!vmi->node || str_eq(vmi->node, account->node->name)))
            found = account->node;
    }
    return vmi->node || launchers == 1 ? found : NULL;
}

/* The units are in use there whatever bursar says, so this asks no budget and no node. Deleted claims follow too. */
static bool follow(struct binder *binder, const struct set *set) {
    const struct node_record *node = node_of_vmi(set);
    bool behind = false;
    for (struct account *account = node ? set->group->accounts : NULL; account; account = account->group_next) {
        const struct claim_record *record = claim_of(account);
        if (!record || account->vmi_hash != uid_hash(set->group->vmi->uid) || !claim_is_charged(&record->claim))
            continue;
        struct claim_status status = record->claim.status;
        bool moved = account->node != node;
        if (!moved && !(status.phase == PHASE_LOST && node->known && node->state.ready))
            continue;
        status.phase = PHASE_ATTACHED;
        status.node = node->name;
        status.bound_at_ms = moved ? cluster_now(binder->cluster).unix_ms : status.bound_at_ms;
        status.waiting = WAITING_NOT;
        if (!claim_is_busy(binder, account, set->task))
            claim_write(binder, account, status);
        behind = true;
    }
    return behind;
}

/* Returns whether its claims are where they belong, and not Lost. */
static bool tend_running(struct binder *binder, const struct set *set) {
    if (follow(binder, set) || set_is_busy(binder, set))
        return false;
    bool lost = false;
    for (size_t i = 0; i < set->count; i++)
        lost |= set_claim(set, i)->status.phase == PHASE_LOST ||
                (binder->settings->claims && claim_is_charged(set_claim(set, i)) &&
                 placement_node_lost(binder, set->task, set->members[i]->node));
    if (lost || !set->gated)
        set_wait(binder, set, lost ? WAITING_NODE_LOST : WAITING_NOT, NULL, lost);
    return !lost;
}

/* A pin cannot be undone, so the claims move only once the VMI has ended. The preconditions spare a pod that was
 * scheduled in the meantime. */
static void restart(struct binder *binder, const struct set *set, const struct node_record *node, const char *cause) {
    struct vmi_group *group = set->group;
    const struct vmi *vmi = group->vmi;
    if (vmi->deleting || !binder_may_send(binder, group, &group->busy_until_ms))
        return;
    const struct stored *pod = set->pinned->object;
    if (vmi->has_vm && group->vm && group->vm->replaces_vmi)
        client_delete(binder->cluster, KIND_VMI, set->tenant->name, vmi->name, vmi->uid, vmi->rv);
    else
        client_delete(binder->cluster, KIND_POD, set->tenant->name, account_name(set->pinned), pod->uid, pod->rv);
    struct asked asked = set_asked(set);
    struct buf text = {0};
    EXPLAIN(binder->explainer, &asked, "restarted", &text, VALUE_TEXT("node", node ? node->name : ""),
            VALUE_TEXT("cause", cause));
    set_tell(binder, set, "Restarted", buf_text(&text));
    log_info("restarting a VMI", "namespace", set->tenant->name, "name", vmi->name, "cause", cause);
    buf_free(&text);
}

/* The list with one more, in the arena. A node is in it once. */
static struct rejections with_rejection(struct rejections old, struct rejection new, struct arena *arena) {
    struct rejections all = {ARENA_NEW(arena, struct rejection, old.count + 1), 0};
    size_t first = old.count >= MAX_REJECTIONS ? old.count - MAX_REJECTIONS + 1 : 0;
    for (size_t i = first; all.items && i <= old.count; i++) {
        struct rejection each = i < old.count ? old.items[i] : new;
        if (i == old.count || !str_eq(each.node, new.node))
            all.items[all.count++] =
                (struct rejection){arena_strdup(arena, each.node), arena_strdup(arena, each.reason), each.until_ms};
    }
    return arena->failed ? (struct rejections){0} : all;
}

/* Whether every claim has the rejection stored. */
static bool reject(struct binder *binder, const struct set *set, const struct node_record *node, const char *reason) {
    struct vmi_group *group = set->group;
    /* Up to the whole second that is stored, so that no earlier change of the node seems to have come after it. */
    int64_t until_ms =
        (cluster_now(binder->cluster).unix_ms + binder->settings->reject_for_ms) / SECOND_MS * SECOND_MS + SECOND_MS;
    struct rejection rejection = {node->name, reason, until_ms};
    struct arena arena = {0};
    if (!rejection_stands(binder, group->rejected, node)) {
        group->rejected = with_rejection(group->rejected, rejection, &arena);
        arena_free(&group->rejected_arena);
        group->rejected_arena = arena;
        arena = (struct arena){0};
    }
    bool stored = true;
    for (size_t i = 0; i < set->count; i++) {
        struct claim_status status = set_claim(set, i)->status;
        if (rejection_stands(binder, status.rejected, node))
            continue;
        status.rejected = with_rejection(status.rejected, rejection, &arena);
        stored &= !claim_write(binder, set->members[i], status);
    }
    arena_free(&arena);
    return stored;
}

static bool is_refused(struct binder *binder, const struct set *set, bool eligible) {
    struct vmi_group *group = set->group;
    const struct stored *pod = set->pinned->object;
    uint64_t refused = eligible && pod->launcher->refusal ? uid_hash(pod->uid) : 0;
    if (refused != group->refused.pod) {
        group->refused.pod = refused;
        group->refused.since_ms = cluster_now(binder->cluster).ms;
    }
    int64_t over_at_ms = group->refused.since_ms + binder->settings->refusal_grace_ms;
    if (refused && cluster_now(binder->cluster).ms < over_at_ms)
        tasks_mark_at(cluster_tasks(binder->cluster), set->task, over_at_ms);
    return refused && cluster_now(binder->cluster).ms >= over_at_ms;
}

static void tend_pinned(struct binder *binder, const struct set *set) {
    if (!set->pinned || set->count == 0 || !binder->settings->claims || set_is_busy(binder, set))
        return;
    const struct node_record *node = NULL;
    enum node_problem problem = placement_problem(binder, set, &node);
    const struct vmi_group *group = set->group;
    bool starts_again = group->vmi->has_vm && group->vm && group->vm->starts_again;
    bool refused = is_refused(binder, set, problem == PROBLEM_NONE && placement_current(set));
    if (problem_evicts(problem)) {
        restart(binder, set, node,
                problem == PROBLEM_NODE_LOST  ? "lost"
                : problem == PROBLEM_UNSERVED ? "unserved"
                                              : "short");
    } else if (problem == PROBLEM_CORDONED && starts_again && placement_choose(binder, set).node) {
        restart(binder, set, node, "cordoned");
    } else if (refused) {
        if (reject(binder, set, placement_current(set), set->pinned->object->launcher->refusal))
            restart(binder, set, placement_current(set), "rejected");
    } else if (!set->gated) {
        if (problem == PROBLEM_CORDONED && starts_again)
            tasks_wait(cluster_tasks(binder->cluster), set->task,
                       placement_waiters(binder, set, &set->task->need.milli));
        set_wait(binder, set,
                 problem == PROBLEM_CORDONED || problem == PROBLEM_CORDONED_TO_STAY ? WAITING_CORDONED : WAITING_NOT,
                 NULL, false);
    }
}

void binder_tend_vmi(struct binder *binder, struct vmi_group *group, bool may_bind) {
    struct set set;
    set_gather(&group->task, &set);
    if (set.stage != STAGE_GATED || set.count == 0)
        tasks_wait(cluster_tasks(binder->cluster), &group->task, NULL);
    if (!set.gated) {
        free(group->release_failure.cause);
        group->release_failure.cause = NULL;
        group->release_failure.count = 0;
    }
    if (set.stage == STAGE_RUNNING && !tend_running(binder, &set))
        return;
    if (set.stage == STAGE_PINNED)
        tend_pinned(binder, &set);
    if (set.gated)
        binder_tend_gated(binder, &set, may_bind);
    else if (set.stage == STAGE_GATED)
        binder_place(binder, &set, may_bind);
}
