#include "controllers/sets.h"

#include "controllers/private.h"

/* Two binders whose caches differ each answer the other's write with their own, for as long as both run. */
enum { WRITE_BURST = 10, WRITE_PACE_MS = SECOND_MS };

bool set_has(const struct set *set, const struct account *account) {
    for (size_t i = 0; i < set->count; i++)
        if (set->members[i] == account)
            return true;
    return false;
}

static bool is_loose(const struct account *account) {
    const struct claim *claim = claim_of(account) ? &claim_of(account)->claim : NULL;
    return claim && claim_is_charged(claim) && !claim->status.attached.vmi && !claim->deleting && !claim->marked;
}

static void add_siblings(struct set *set, const char *name) {
    for (const struct vmi_group *group = set->tenant->vmi_groups; group; group = group->hh.next) {
        struct references references = group->vm ? group->vm->references : (struct references){0};
        if (references.count < 2 || references_find(references, name) == references.count)
            continue;
        for (size_t i = 0; i < references.count && set->count < SET_MAX; i++) {
            struct account *sibling = claims_find(set->tenant, references.items[i].claim);
            if (is_loose(sibling) && !set_has(set, sibling))
                set->members[set->count++] = sibling;
        }
    }
}

static void gather_group(struct set *set) {
    const struct vmi *vmi = vmi_group_live_vmi(set->group);
    uint64_t vmi_hash = vmi ? uid_hash(vmi->uid) : 0;
    set->stage = vmi_group_stage(set->group, vmi_hash);
    for (struct account *account = vmi ? set->group->accounts : NULL; account; account = account->group_next) {
        const struct stored *object = account->vmi_hash == vmi_hash ? account->object : NULL;
        if (object && object->claim && (!object->claim->claim.deleting || set->stage >= STAGE_PINNED) &&
            set->count < SET_MAX)
            set->members[set->count++] = account;
        else if (object && object->launcher && !object->launcher->deleting && object->launcher->gate >= 0)
            set->gated = account;
        else if (object && object->launcher && !object->launcher->deleting && !object->launcher->node)
            set->pinned = account;
    }
}

void set_gather(struct task *task, struct set *set) {
    *set = (struct set){
        .tenant = task->group ? task->group->tenant : task->claim->tenant, .task = task, .group = task->group};
    if (task->group) {
        gather_group(set);
    } else if (claim_of(task->claim)) {
        set->members[set->count++] = task->claim;
        for (size_t i = 0; is_loose(task->claim) && i < set->count; i++)
            add_siblings(set, account_name(set->members[i]));
    }
}

struct asked set_asked(const struct set *set) {
    return (struct asked){set->group ? KIND_VMI : account_kind(set->task->claim), set->tenant->name,
                          set->task->rank.name, .tenant = set->tenant};
}

size_t set_pending(const struct set *set, const struct claim *pending[SET_MAX]) {
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++)
        if (!claim_is_charged(set_claim(set, i)))
            pending[count++] = set_claim(set, i);
    return count;
}

struct rank set_rank(const struct set *set, bool evicted) {
    struct rank rank = set->task->rank;
    rank.since_ms = NEVER;
    for (size_t i = 0; i < set->count; i++) {
        rank.since_ms = min64(rank.since_ms, set_claim(set, i)->created_ms);
        evicted |= set_claim(set, i)->status.phase == PHASE_LOST;
    }
    rank.tier = evicted ? RANK_EVICTED : set->gated ? RANK_LAUNCHER : RANK_CLAIM;
    if (rank.tier == RANK_LAUNCHER)
        rank.since_ms = set->gated->object->launcher->created_ms;
    return rank;
}

bool claim_is_busy(struct binder *binder, struct account *account, struct task *task) {
    int64_t paced_ms = account->task->paced_until_ms - (int64_t)(WRITE_BURST - 1) * WRITE_PACE_MS;
    int64_t until_ms = max64(claim_of(account)->busy_until_ms, paced_ms);
    if (cluster_now(binder->cluster).ms < until_ms)
        tasks_mark_at(cluster_tasks(binder->cluster), task, until_ms);
    return cluster_now(binder->cluster).ms < until_ms || account->holds;
}

bool set_is_busy(struct binder *binder, const struct set *set) {
    bool busy = false;
    for (size_t i = 0; i < set->count; i++)
        busy |= claim_is_busy(binder, set->members[i], set->task);
    return busy;
}

bool claim_write(struct binder *binder, struct account *account, struct claim_status status) {
    struct cluster *cluster = binder->cluster;
    struct claim_record *record = claim_of(account);
    struct rejection standing[MAX_REJECTIONS];
    struct rejections all = status.rejected;
    status.rejected = (struct rejections){standing, 0};
    for (size_t i = all.count > MAX_REJECTIONS ? all.count - MAX_REJECTIONS : 0; i < all.count; i++)
        if (all.items[i].until_ms > cluster_now(cluster).unix_ms)
            standing[status.rejected.count++] = all.items[i];
    struct buf stored = {0}, wanted = {0};
    claim_put_status(&stored, record, &record->claim.status);
    claim_put_status(&wanted, record, &status);
    bool differs = stored.failed || wanted.failed || !str_eq(buf_text(&stored), buf_text(&wanted));
    buf_free(&stored);
    buf_free(&wanted);
    if (differs) {
        claims_put_status(cluster, account->tenant->name, record, &status, (struct call_request){0});
        record->busy_until_ms = cluster_now(cluster).ms + RETRY_WRITE_MS;
        account->task->paced_until_ms = max64(account->task->paced_until_ms, cluster_now(cluster).ms) + WRITE_PACE_MS;
        tasks_mark_at(cluster_tasks(cluster), account->task, record->busy_until_ms);
        if (account->group)
            tasks_mark_at(cluster_tasks(cluster), &account->group->task, record->busy_until_ms);
    }
    return differs;
}

void set_tell(struct binder *binder, const struct set *set, const char *reason, const char *text) {
    if (set->group)
        client_tell(binder->cluster, KIND_VMI, set->tenant->name, set->group->name, set->group->vmi->uid, reason, text);
    for (size_t i = 0; !set->group && i < set->count; i++) {
        const struct claim_record *record = claim_of(set->members[i]);
        client_tell(binder->cluster, record->kind, set->tenant->name, record->name, record->uid, reason, text);
    }
}

static const char *node_of(const struct set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (set_claim(set, i)->status.node)
            return set_claim(set, i)->status.node;
    return NULL;
}

bool set_wait(struct binder *binder, const struct set *set, enum waiting waiting, const char *text, bool lose) {
    struct buf words = {0};
    struct asked asked = set_asked(set);
    /* Only the first line: the advice after it changes with every pod, and each change is a write. */
    if (waiting && text)
        buf_add(&words, text, strcspn(text, "\n"));
    else if (waiting)
        EXPLAIN(binder->explainer, &asked, "waiting", &words, VALUE_TEXT("reason", waiting_name(waiting)),
                VALUE_TEXT("node", node_of(set)));
    bool wrote = false, is_new = set->count == 0;
    for (size_t i = 0; i < set->count; i++) {
        struct claim_status status = set_claim(set, i)->status;
        is_new |= status.waiting != waiting;
        status.waiting_since_ms =
            status.waiting == waiting ? status.waiting_since_ms : cluster_now(binder->cluster).unix_ms;
        status.waiting = waiting;
        status.waiting_text = buf_text(&words);
        status.phase = lose && status.phase != PHASE_PENDING ? PHASE_LOST : status.phase;
        wrote |= claim_write(binder, set->members[i], status);
    }
    if (waiting && is_new && !(set->group && set->group->announced == waiting))
        set_tell(binder, set, waiting_name(waiting), buf_text(&words));
    if (set->group)
        set->group->announced = waiting;
    buf_free(&words);
    return wrote;
}
