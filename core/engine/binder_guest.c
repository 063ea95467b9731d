#include "base/log.h"
#include "codec/launcher.h"
#include "engine/binder.h"
#include "engine/resolution.h"
#include "engine/volumes.h"

enum {
    LONGEST_RELEASE_BACKOFF_MS = 30 * SECOND_MS,
    RECHECK_REFERENCES_MS = 30 * SECOND_MS,
    MAX_REMEMBERED_REJECTIONS = 16
};

/* Whether a request about a launcher or a VMI may be sent; if so, the next must wait. */
static bool may_send(struct engine *engine, struct guest *guest, int64_t *busy_until_ms) {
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
    if (vmi->deleting || !may_send(engine, guest, &guest->busy_until_ms))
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
    size_t first = old.count >= MAX_REMEMBERED_REJECTIONS ? old.count - MAX_REMEMBERED_REJECTIONS + 1 : 0;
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

static void create_template(struct engine *engine, const struct set *set, size_t entry) {
    const struct vmi *vmi = set->guest->vmi;
    struct claim_name name = template_claim_name(vmi->name, entry);
    struct buf body = {0};
    claim_put_template(&body, name.text, &vmi->references.items[entry], vmi->name, vmi->uid);
    calls_send(engine, &(struct call_request){"POST", KIND_CLAIM, .namespace = set->tenant->name, .name = name.text,
                                              .body = &body});
}

/* Makes and attaches what the VMI does not have yet. Returns whether it has everything. */
static bool acquire(struct engine *engine, const struct set *set, const struct resolution *resolution) {
    struct guest *guest = set->guest;
    const struct vmi *vmi = guest->vmi;
    bool complete = true, missing = false;
    for (size_t i = 0; i < resolution->count; i++)
        missing |= !resolution->entries[i].claim;
    bool may_create = missing && may_send(engine, guest, &guest->busy_until_ms);
    for (size_t i = 0; i < resolution->count; i++) {
        const struct resolved *resolved = &resolution->entries[i];
        const struct claim_record *record = resolved->claim;
        struct account *account = record ? claims_find(set->tenant, record->name) : NULL;
        bool fitting =
            record && record->claim.count == resolved->count && str_eq(record->claim.class, resolved->class->name);
        if (fitting && set_has(set, account) && record->claim.status.attached.uid)
            continue;
        complete = false;
        if (!record && may_create)
            create_template(engine, set, i);
        if (!record || record->claim.deleting || claim_is_busy(engine, account, set->task))
            continue;
        struct claim_status status = record->claim.status;
        status.attached = (struct attachment){vmi->name, vmi->uid, engine->now.unix_ms};
        status.phase = status.phase == PHASE_BOUND ? PHASE_ATTACHED : status.phase;
        if (fitting)
            claim_write(engine, account, status);
        else if (may_send(engine, guest, &claim_of(account)->busy_until_ms))
            calls_delete(engine, record->kind, set->tenant->name, record->name, record->uid, record->rv);
    }
    return complete;
}

static void on_released(struct engine *engine, const struct call_request *request, const struct call_result *result) {
    const struct tenant *tenant = tenants_find(engine, request->namespace);
    struct guest *guest = guests_find(tenant, request->about);
    const struct account *pod = accounts_find(tenant, KIND_POD, request->name);
    if (!guest || result->object || !pod || !pod->object || !pod->object->launcher)
        return;
    pod->object->launcher->releasing = false;
    guest_recharge(engine, guest);
    if (result->status == 404 || result->status == 409)
        return;
    log_warn("a launcher could not be released", "namespace", request->namespace, "name", request->name, "error",
             result->error);
    if (result->status < 400 || result->status == 429)
        return;
    free(guest->release_failure.cause);
    guest->release_failure.cause = strdup(result->error);
    int64_t backoff_ms = (int64_t)SECOND_MS << min64(guest->release_failure.count++, 5);
    pod->object->launcher->busy_until_ms = engine->now.ms + min64(backoff_ms, LONGEST_RELEASE_BACKOFF_MS);
}

static void release(struct engine *engine, const struct set *set, const struct host *host) {
    struct guest *guest = set->guest;
    struct buf text = {0};
    struct asked asked = set_asked(set);
    if (guest->release_failure.cause)
        EXPLAIN(engine, &asked, "release_refused", &text, VALUE_TEXT("cause", guest->release_failure.cause));
    bool wrote = set_wait(engine, set, text.length ? WAITING_RELEASE_REFUSED : WAITING_NOT, buf_text(&text), false);
    buf_free(&text);
    for (size_t i = 0; i < set->count; i++)
        wrote |= set_claim(set, i)->status.phase != PHASE_ATTACHED;
    const struct stored *pod = set->gated->object;
    if (wrote || !may_send(engine, guest, &pod->launcher->busy_until_ms))
        return;
    const struct class *classes[MAX_REFERENCES];
    size_t count = resolution_classes(engine, set->tenant, guest->vmi->references, classes);
    struct buf patch = {0};
    buf_putc(&patch, '[');
    launcher_patch_release(&patch, pod->launcher, pod->rv, host->name);
    launcher_patch_tolerations(&patch, pod->launcher, classes, count);
    launcher_patch_selector(&patch, pod->launcher, classes, count);
    buf_putc(&patch, ']');
    pod->launcher->releasing =
        calls_send(engine, &(struct call_request){"PATCH", KIND_POD, .namespace = set->tenant->name,
                                                  .name = account_name(set->gated), .content_type = JSON_PATCH,
                                                  .body = &patch, .done = on_released, .about = guest->name});
}

/* Claims that are charged must not stay without a node for what their VMI lacks. */
static bool needs_a_node(struct engine *engine, const struct set *set) {
    bool lost = false;
    for (size_t i = 0; i < set->count; i++) {
        if (!claim_is_charged(set_claim(set, i)))
            return false;
        lost |= set_claim(set, i)->status.phase == PHASE_LOST;
    }
    return lost || plight_evicts(placement_plight(engine, set, &(const struct host *){0}));
}

static void wait_at_gate(struct engine *engine, const struct set *set, enum waiting waiting, const char *text,
                         bool may_bind) {
    bool may_move = engine->settings->claims && set->stage == STAGE_GATED;
    if (may_move && needs_a_node(engine, set)) {
        binder_place(engine, set, may_bind);
        return;
    }
    tasks_wait(&engine->tasks, set->task, &set->tenant->on_claims);
    if (!set_is_busy(engine, set))
        set_wait(engine, set, waiting, text,
                 may_move && plight_evicts(placement_plight(engine, set, &(const struct host *){0})));
}

/* Whether the VMI has every claim that its references ask for, and they are still what it was admitted with. */
static bool prepare(struct engine *engine, const struct set *set, bool may_bind) {
    struct asked asked = set_asked(set);
    struct resolution resolution;
    struct buf text = {0};
    enum waiting waiting = WAITING_DISABLED;
    if (engine->settings->claims)
        waiting = resolve(engine, &asked, &(struct resolver){set->guest->vmi, .releasing = true}, &resolution, &text);
    bool ready = !waiting && acquire(engine, set, &resolution);
    if (waiting)
        wait_at_gate(engine, set, waiting, text.length ? buf_text(&text) : NULL, may_bind);
    else if (!ready)
        tasks_wait(&engine->tasks, set->task, &set->tenant->on_claims);
    if (waiting == WAITING_INVALID_REFERENCES) /* A larger node may come. */
        tasks_mark_at(&engine->tasks, set->task, engine->now.ms + RECHECK_REFERENCES_MS);
    buf_free(&text);
    return ready;
}

static void tend_gated(struct engine *engine, const struct set *set, bool may_bind) {
    if (!prepare(engine, set, may_bind))
        return;
    enum volumes_state volumes = volumes_look(engine, set->guest, set->gated);
    if (volumes == VOLUMES_UNREADABLE)
        wait_at_gate(engine, set, WAITING_NODE_AFFINITY, NULL, may_bind);
    if (volumes != VOLUMES_KNOWN)
        return;
    /* Beside an earlier launcher, such as the one that binds volumes, the claims cannot move. */
    const struct host *host = set->stage == STAGE_GATED ? binder_place(engine, set, may_bind) : placement_current(set);
    if (host && !set_is_busy(engine, set))
        release(engine, set, host);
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
        tend_gated(engine, &set, may_bind);
    else if (set.stage == STAGE_GATED)
        binder_place(engine, &set, may_bind);
}
