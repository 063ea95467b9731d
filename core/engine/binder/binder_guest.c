/* A VMI, by its stage: its claims follow it once it runs, and it is restarted if it is pinned to a node that fails. */
#include "base/log.h"
#include "engine/binder/binder.h"

bool binder_may_send(struct engine *engine, struct guest *guest, int64_t *busy_until_ms) {
    bool may = engine->now.ms >= *busy_until_ms;
    if (may)
        *busy_until_ms = engine->now.ms + RETRY_WRITE_MS;
    tasks_mark_at(&engine->tasks, &guest->task, *busy_until_ms);
    return may;
}

/* Where the VMI is: its own node, or until it has one, that of its only launcher; provided that a launcher is live
 * there. */
static const struct host *node_of_vmi(const struct set *set) {
    const struct vmi *vmi = set->guest->vmi;
    const struct host *found = NULL;
    size_t launchers = 0;
    for (const struct account *account = set->guest->accounts; account; account = account->guest_next) {
        if (account->incarnation != incarnation_of(vmi->uid) || account_kind(account) != KIND_POD)
            continue;
        launchers++;
        if (account->host && (!vmi->node || str_eq(vmi->node, account->host->name)))
            found = account->host;
    }
    return vmi->node || launchers == 1 ? found : NULL;
}

/* The units are in use there whatever bursar says, so this asks no budget and no node. Deleted claims follow too. */
static bool follow(struct engine *engine, const struct set *set) {
    const struct host *host = node_of_vmi(set);
    bool behind = false;
    for (struct account *account = host ? set->guest->accounts : NULL; account; account = account->guest_next) {
        const struct claim_record *record = claim_of(account);
        if (!record || account->incarnation != incarnation_of(set->guest->vmi->uid) ||
            !claim_is_charged(&record->claim))
            continue;
        struct claim_status status = record->claim.status;
        bool moved = account->host != host;
        if (!moved && !(status.phase == PHASE_LOST && host->known && host->node.ready))
            continue;
        status.phase = PHASE_ATTACHED;
        status.node = host->name;
        status.bound_at_ms = moved ? engine->now.unix_ms : status.bound_at_ms;
        status.waiting = WAITING_NOT;
        if (!claim_is_busy(engine, account, set->task))
            claim_write(engine, account, status);
        behind = true;
    }
    return behind;
}

/* Returns whether its claims are where they belong, and not Lost. */
static bool tend_running(struct engine *engine, const struct set *set) {
    if (follow(engine, set) || set_is_busy(engine, set))
        return false;
    bool lost = false;
    for (size_t i = 0; i < set->count; i++)
        lost |= set_claim(set, i)->status.phase == PHASE_LOST ||
                (engine->settings->claims && claim_is_charged(set_claim(set, i)) &&
                 placement_node_lost(engine, set->task, set->members[i]->host));
    if (lost || !set->gated)
        set_wait(engine, set, lost ? WAITING_NODE_LOST : WAITING_NOT, NULL, lost);
    return !lost;
}

/* A pin cannot be undone, so the claims move only once the VMI has ended. The preconditions spare a pod that was
 * scheduled in the meantime. */
static void restart(struct engine *engine, const struct set *set, const struct host *host, const char *cause) {
    struct guest *guest = set->guest;
    const struct vmi *vmi = guest->vmi;
    if (vmi->deleting || !binder_may_send(engine, guest, &guest->busy_until_ms))
        return;
    const struct stored *pod = set->pinned->object;
    if (vmi->has_vm && guest->vm && guest->vm->replaces_vmi)
        calls_delete(engine, KIND_VMI, set->tenant->name, vmi->name, vmi->uid, vmi->rv);
    else
        calls_delete(engine, KIND_POD, set->tenant->name, account_name(set->pinned), pod->uid, pod->rv);
    struct asked asked = set_asked(set);
    struct buf text = {0};
    EXPLAIN(engine, &asked, "restarted", &text, VALUE_TEXT("node", host ? host->name : ""), VALUE_TEXT("cause", cause));
    set_tell(engine, set, "Restarted", buf_text(&text));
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
static bool reject(struct engine *engine, const struct set *set, const struct host *host, const char *reason) {
    struct guest *guest = set->guest;
    /* Up to the whole second that is stored, so that no earlier change of the node seems to have come after it. */
    int64_t until_ms = (engine->now.unix_ms + engine->settings->reject_for_ms) / SECOND_MS * SECOND_MS + SECOND_MS;
    struct rejection rejection = {host->name, reason, until_ms};
    struct arena arena = {0};
    if (!rejection_stands(engine, guest->rejected, host)) {
        guest->rejected = with_rejection(guest->rejected, rejection, &arena);
        arena_free(&guest->rejected_arena);
        guest->rejected_arena = arena;
        arena = (struct arena){0};
    }
    bool stored = true;
    for (size_t i = 0; i < set->count; i++) {
        struct claim_status status = set_claim(set, i)->status;
        if (rejection_stands(engine, status.rejected, host))
            continue;
        status.rejected = with_rejection(status.rejected, rejection, &arena);
        stored &= !claim_write(engine, set->members[i], status);
    }
    arena_free(&arena);
    return stored;
}

static bool is_refused(struct engine *engine, const struct set *set, bool eligible) {
    struct guest *guest = set->guest;
    const struct stored *pod = set->pinned->object;
    uint64_t refused = eligible && pod->launcher->refusal ? incarnation_of(pod->uid) : 0;
    if (refused != guest->refused.pod) {
        guest->refused.pod = refused;
        guest->refused.since_ms = engine->now.ms;
    }
    int64_t over_at_ms = guest->refused.since_ms + engine->settings->refusal_grace_ms;
    if (refused && engine->now.ms < over_at_ms)
        tasks_mark_at(&engine->tasks, set->task, over_at_ms);
    return refused && engine->now.ms >= over_at_ms;
}

static void tend_pinned(struct engine *engine, const struct set *set) {
    if (!set->pinned || set->count == 0 || !engine->settings->claims || set_is_busy(engine, set))
        return;
    const struct host *host = NULL;
    enum plight plight = placement_plight(engine, set, &host);
    const struct guest *guest = set->guest;
    bool starts_again = guest->vmi->has_vm && guest->vm && guest->vm->starts_again;
    bool refused = is_refused(engine, set, plight == PLIGHT_NONE && placement_current(set));
    if (plight_evicts(plight)) {
        restart(engine, set, host,
                plight == PLIGHT_NODE_LOST  ? "lost"
                : plight == PLIGHT_UNSERVED ? "unserved"
                                            : "short");
    } else if (plight == PLIGHT_CORDONED && starts_again && placement_choose(engine, set).host) {
        restart(engine, set, host, "cordoned");
    } else if (refused) {
        if (reject(engine, set, placement_current(set), set->pinned->object->launcher->refusal))
            restart(engine, set, placement_current(set), "rejected");
    } else if (!set->gated) {
        if (plight == PLIGHT_CORDONED && starts_again)
            tasks_wait(&engine->tasks, set->task, placement_waiters(engine, set, &set->task->need.milli));
        set_wait(engine, set,
                 plight == PLIGHT_CORDONED || plight == PLIGHT_CORDONED_TO_STAY ? WAITING_CORDONED : WAITING_NOT, NULL,
                 false);
    }
}

void binder_tend_guest(struct engine *engine, struct guest *guest, bool may_bind) {
    struct set set;
    set_gather(&guest->task, &set);
    if (set.stage != STAGE_GATED || set.count == 0)
        tasks_wait(&engine->tasks, &guest->task, NULL);
    if (!set.gated) {
        free(guest->release_failure.cause);
        guest->release_failure.cause = NULL;
        guest->release_failure.count = 0;
    }
    if (set.stage == STAGE_RUNNING && !tend_running(engine, &set))
        return;
    if (set.stage == STAGE_PINNED)
        tend_pinned(engine, &set);
    if (set.gated)
        binder_tend_gated(engine, &set, may_bind);
    else if (set.stage == STAGE_GATED)
        binder_place(engine, &set, may_bind);
}
