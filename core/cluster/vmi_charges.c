/* Which VMI each account of a group belongs to, and the charge that they share. See vmis.h. */
#include "base/text.h"
#include "budget/shared.h"
#include "cluster/claims.h"
#include "cluster/nodes.h"
#include "cluster/private.h"
#include "cluster/vmis.h"
#include "model/key.h"

uint64_t uid_hash(const char *vmi_uid) {
    return text_digest(vmi_uid, strlen(vmi_uid)) | 1;
}

static uint64_t vmi_hash_of_claim(const struct vmi_group *group, const struct attachment *attached) {
    if (attached->uid)
        return uid_hash(attached->uid);
    return !attached->since_ms && group->vmi ? uid_hash(group->vmi->uid) : 0;
}

static bool has_claim_of(const struct vmi_group *group, const char *vmi_uid) {
    for (const struct account *account = group->accounts; account; account = account->group_next)
        if (claim_of(account) && str_eq(claim_of(account)->claim.status.attached.uid, vmi_uid))
            return true;
    return false;
}

/* The pod check never sees the pods of a class outside resourcePrefixes, so it has nothing to vouch for. */
static bool has_unguarded_claim(const struct cluster *cluster, const struct vmi_group *group) {
    for (const struct account *account = group->accounts; account; account = account->group_next) {
        const struct class *class =
            claim_of(account) ? classes_find(cluster->pricing.classes, claim_of(account)->claim.class) : NULL;
        if (class && class->resource && !resource_is_guarded(class->resource, cluster->settings->resource_prefixes))
            return true;
    }
    return false;
}

/* KubeVirt lists any pod that has the VMI as its controller, so the listing alone proves nothing. But the pod check
 * lets only KubeVirt write that reference on a pod with GPUs, which makes the reference good until the listing comes.
 */
static uint64_t vmi_hash_of_pod(const struct cluster *cluster, const struct vmi_group *group, const struct stored *pod,
                                int64_t *until_ms) {
    const struct launcher *launcher = pod->launcher;
    const struct vmi *vmi = group->vmi;
    if (launcher->finished || (!launcher->guarded && launcher->gate < 0 && !has_unguarded_claim(cluster, group)))
        return 0;
    if (vmi && strings_have(vmi->active_pods, pod->uid))
        return uid_hash(vmi->uid);
    bool current = vmi && str_eq(vmi->uid, launcher->vmi_uid);
    int64_t vouched_until_ms = launcher->created_ms + cluster->settings->list_grace_ms;
    if (launcher->controlled && (current || !vmi) && cluster->now.unix_ms < vouched_until_ms) {
        *until_ms = min64(*until_ms, vouched_until_ms);
        return uid_hash(launcher->vmi_uid);
    }
    bool outlives_vmi = launcher->node && (!current || vmi->final) && has_claim_of(group, launcher->vmi_uid);
    return outlives_vmi ? uid_hash(launcher->vmi_uid) : 0;
}

/* A pod shares a charge only if its stored object and all its holds are launchers of one VMI. *until_ms is lowered to
 * when time alone changes the answer. */
static uint64_t vmi_hash_of_account(const struct cluster *cluster, const struct vmi_group *group,
                                    const struct account *account, struct arena *arena, int64_t *until_ms) {
    if (account_kind(account) != KIND_POD)
        return claim_of(account) ? vmi_hash_of_claim(group, &claim_of(account)->claim.status.attached) : 0;
    const struct stored *pod = account->object;
    uint64_t found = pod && pod->launcher ? vmi_hash_of_pod(cluster, group, pod, until_ms) : 0;
    bool decided = pod != NULL;
    for (const struct hold *hold = account->holds; hold; hold = hold->sibling, decided = true) {
        struct facts facts;
        if (!facts_parse(hold->facts, arena, &facts, NULL) || !facts.vmi || (decided && found != uid_hash(facts.vmi)) ||
            (!decided && group->vmi && !str_eq(group->vmi->uid, facts.vmi)))
            return 0;
        found = uid_hash(facts.vmi);
    }
    return found;
}

static bool is_older_launcher(const struct account *a, const struct account *b) {
    if (account_kind(a) != KIND_POD || a->vmi_hash != b->vmi_hash)
        return false;
    int64_t a_ms = a->object ? a->object->launcher->created_ms : NEVER;
    int64_t b_ms = b->object ? b->object->launcher->created_ms : NEVER;
    return a_ms != b_ms ? a_ms < b_ms : strcmp(account_name(a), account_name(b)) < 0;
}

static bool shares(const struct account *account, int64_t until) {
    return account->vmi_hash && account->charge.count && !(account->object && account->object->placed_at > until);
}

/* The parts of a VMI are its claims together, and each of its two oldest launchers. */
static bool add_shared(const struct account *first, const struct account *without, const char *user, int64_t until,
                       struct tally *shared) {
    struct arena arena = {0};
    struct sharer *sharers = NULL;
    size_t count = 0;
    for (const struct account *account = first; account; account = account->group_next) {
        if (account == without || !shares(account, until))
            continue;
        unsigned part = account_kind(account) == KIND_POD;
        for (const struct account *other = first; other && part && part < SHARED_MAX_PARTS; other = other->group_next)
            part += other != without && shares(other, until) && is_older_launcher(other, account);
        if (part < SHARED_MAX_PARTS)
            ARENA_APPEND(&arena, sharers, count, account->vmi_hash, part, account_charge_of(account, user));
    }
    bool ok = !arena.failed && shared_charge(sharers, count, shared);
    arena_free(&arena);
    return ok;
}

bool vmi_group_shared_until(const struct vmi_group *group, const char *user, int64_t until, struct tally *shared) {
    return add_shared(group->accounts, NULL, user, until, shared);
}

static bool add_present(const struct vmi_group *group, const char *user, struct tally *sum) {
    const struct tally *shared = user ? portions_find(group->shared_portions, user) : &group->shared;
    return !shared || tally_merge(sum, shared, 1);
}

static void recharge_people(struct cluster *cluster, struct vmi_group *group) {
    struct portion *shared = NULL;
    for (const struct account *account = group->accounts; account; account = account->group_next) {
        for (const struct portion *each = account->portions; each; each = each->next) {
            if (portions_find(shared, each->user))
                continue;
            struct portion *portion = portions_add(&shared, each->user);
            cluster->recount |= !portion || !vmi_group_shared_until(group, each->user, NEVER, &portion->charge);
        }
    }
    tenant_replace_portions(cluster, group->tenant, &group->shared_portions, shared, -1);
}

bool vmi_groups_deduct(const struct cluster *cluster, const struct account *present, struct account *account,
                       const char *user, struct tally *raise) {
    struct arena arena = {0};
    const struct vmi_group *joins = vmi_groups_find(account->tenant, vmi_group_name(account, &arena));
    const struct vmi_group *leaves = present && present->group != joins ? present->group : NULL;
    struct tally shared = {0};
    bool ok =
        !leaves || (add_shared(leaves->accounts, present, user, NEVER, &shared) && add_present(leaves, user, raise));
    if (joins) {
        account->vmi_hash = vmi_hash_of_account(cluster, joins, account, &arena, &(int64_t){NEVER});
        account->group_next = joins->accounts;
        ok = ok && add_shared(account, present, user, NEVER, &shared) && add_present(joins, user, raise);
    }
    ok = ok && !arena.failed && tally_merge(raise, &shared, -1);
    tally_free(&shared);
    arena_free(&arena);
    return ok;
}

void vmi_group_recharge(struct cluster *cluster, struct vmi_group *group) {
    struct arena arena = {0};
    int64_t until_ms = group->vmi || group->vm || group->accounts ? NEVER : cluster->now.unix_ms;
    for (struct account *account = group->accounts; account; account = account->group_next) {
        uint64_t vmi_hash = vmi_hash_of_account(cluster, group, account, &arena, &until_ms);
        if (vmi_hash != account->vmi_hash)
            nodes_touch(cluster, account->node);
        account->vmi_hash = vmi_hash;
        tasks_mark(&cluster->tasks, account->task);
    }
    tasks_mark(&cluster->tasks, &group->task);
    if (until_ms != NEVER)
        vmi_group_look_at(cluster, group, until_ms);
    struct tally shared = {0}, change = {0};
    bool ok = !arena.failed && !cluster->recount && vmi_group_shared_until(group, NULL, NEVER, &shared);
    if (ok && tally_merge(&change, &group->shared, 1) && tally_merge(&change, &shared, -1))
        tenant_charge(cluster, group->tenant, &change);
    else
        cluster->recount = true;
    tally_free(&group->shared);
    tally_free(&change);
    arena_free(&arena);
    group->shared = shared;
    recharge_people(cluster, group);
}

enum stage vmi_group_stage(const struct vmi_group *group, uint64_t vmi_hash) {
    enum stage stage = vmi_hash ? STAGE_GATED : STAGE_IDLE;
    for (const struct account *account = vmi_hash ? group->accounts : NULL; account; account = account->group_next) {
        const struct launcher *launcher = account->object ? account->object->launcher : NULL;
        if (account->vmi_hash != vmi_hash || !launcher || (launcher->gate >= 0 && !launcher->releasing))
            continue;
        if (launcher->node)
            return STAGE_RUNNING;
        stage = STAGE_PINNED;
    }
    return stage;
}
