/* Which VMI each of a guest's accounts belongs to, and the charge that they share. See guests.h. */
#include "base/text.h"
#include "engine/cache/claims.h"
#include "engine/cache/guests.h"
#include "engine/cache/hosts.h"
#include "model/key.h"

uint64_t incarnation_of(const char *vmi_uid) {
    return text_digest(vmi_uid, strlen(vmi_uid)) | 1;
}

static uint64_t incarnation_of_claim(const struct guest *guest, const struct attachment *attached) {
    if (attached->uid)
        return incarnation_of(attached->uid);
    return !attached->since_ms && guest->vmi ? incarnation_of(guest->vmi->uid) : 0;
}

static bool has_claim_of(const struct guest *guest, const char *vmi_uid) {
    for (const struct account *account = guest->accounts; account; account = account->guest_next)
        if (claim_of(account) && str_eq(claim_of(account)->claim.status.attached.uid, vmi_uid))
            return true;
    return false;
}

/* The pod check never sees the pods of a class outside resourcePrefixes, so it has nothing to vouch for. */
static bool has_unguarded_claim(const struct engine *engine, const struct guest *guest) {
    for (const struct account *account = guest->accounts; account; account = account->guest_next) {
        const struct class *class =
            claim_of(account) ? classes_find(engine->tariff.classes, claim_of(account)->claim.class) : NULL;
        if (class && class->resource && !resource_is_guarded(class->resource, engine->settings->resource_prefixes))
            return true;
    }
    return false;
}

/* KubeVirt lists any pod that has the VMI as its controller, so the listing alone proves nothing. But the pod check
 * lets only KubeVirt write that reference on a pod with GPUs, which makes the reference good until the listing comes.
 */
static uint64_t incarnation_of_pod(struct engine *engine, struct guest *guest, const struct stored *pod) {
    const struct launcher *launcher = pod->launcher;
    const struct vmi *vmi = guest->vmi;
    if (launcher->finished || (!launcher->guarded && launcher->gate < 0 && !has_unguarded_claim(engine, guest)))
        return 0;
    if (vmi && strings_have(vmi->active_pods, pod->uid))
        return incarnation_of(vmi->uid);
    bool current = vmi && str_eq(vmi->uid, launcher->vmi_uid);
    int64_t vouched_until_ms = launcher->created_ms + engine->settings->list_grace_ms;
    if (launcher->controlled && (current || !vmi) && engine->now.unix_ms < vouched_until_ms) {
        guest_look_at(engine, guest, vouched_until_ms);
        return incarnation_of(launcher->vmi_uid);
    }
    bool outlives_vmi = launcher->node && (!current || vmi->final) && has_claim_of(guest, launcher->vmi_uid);
    return outlives_vmi ? incarnation_of(launcher->vmi_uid) : 0;
}

/* A pod shares a charge only if its stored object and all its holds are launchers of one VMI. */
static uint64_t incarnation_of_account(struct engine *engine, struct guest *guest, const struct account *account,
                                       struct arena *arena) {
    if (account_kind(account) != KIND_POD)
        return claim_of(account) ? incarnation_of_claim(guest, &claim_of(account)->claim.status.attached) : 0;
    const struct stored *pod = account->object;
    uint64_t found = pod && pod->launcher ? incarnation_of_pod(engine, guest, pod) : 0;
    bool decided = pod != NULL;
    for (const struct hold *hold = account->holds; hold; hold = hold->sibling, decided = true) {
        struct facts facts;
        if (!facts_parse(hold->facts, arena, &facts, NULL) || !facts.vmi ||
            (decided && found != incarnation_of(facts.vmi)) ||
            (!decided && guest->vmi && !str_eq(guest->vmi->uid, facts.vmi)))
            return 0;
        found = incarnation_of(facts.vmi);
    }
    return found;
}

static bool is_older(const struct account *a, const struct account *b) {
    int64_t a_ms = a->object ? a->object->launcher->created_ms : NEVER;
    int64_t b_ms = !b ? NEVER : b->object ? b->object->launcher->created_ms : NEVER;
    return !b || (a_ms != b_ms ? a_ms < b_ms : strcmp(account_name(a), account_name(b)) < 0);
}

/* Adds to `shared` what one incarnation's accounts are charged beyond the largest of them. */
static bool add_shared(const struct account *first, int64_t until, struct tally *shared) {
    const struct account *oldest[2] = {NULL, NULL};
    struct tally sum = {0}, largest = {0};
    bool ok = true;
    for (const struct account *account = first; account; account = account->guest_next) {
        if (account->incarnation != first->incarnation || account->charge.count == 0 ||
            (account->object && account->object->placed_at > until))
            continue;
        if (account_kind(account) != KIND_POD) {
            ok &= tally_merge(&sum, &account->charge, 1);
        } else if (is_older(account, oldest[0])) {
            oldest[1] = oldest[0];
            oldest[0] = account;
        } else if (is_older(account, oldest[1])) {
            oldest[1] = account;
        }
    }
    ok &= tally_raise(&largest, &sum);
    for (size_t i = 0; i < ARRAY_LEN(oldest) && oldest[i]; i++)
        ok &= tally_raise(&largest, &oldest[i]->charge) && tally_merge(&sum, &oldest[i]->charge, 1);
    ok &= tally_merge(shared, &sum, 1) && tally_merge(shared, &largest, -1);
    tally_free(&sum);
    tally_free(&largest);
    return ok;
}

static bool is_first_of_incarnation(const struct guest *guest, const struct account *account) {
    const struct account *first = guest->accounts;
    while (first->incarnation != account->incarnation)
        first = first->guest_next;
    return first == account;
}

bool guest_shared_until(const struct guest *guest, int64_t until, struct tally *shared) {
    bool ok = true;
    for (const struct account *account = guest->accounts; ok && account; account = account->guest_next)
        if (account->incarnation && is_first_of_incarnation(guest, account))
            ok = add_shared(account, until, shared);
    return ok;
}

void guest_recharge(struct engine *engine, struct guest *guest) {
    struct arena arena = {0};
    for (struct account *account = guest->accounts; account; account = account->guest_next) {
        uint64_t incarnation = incarnation_of_account(engine, guest, account, &arena);
        if (incarnation != account->incarnation)
            hosts_touch(engine, account->host);
        account->incarnation = incarnation;
        if (!engine->weighing)
            tasks_mark(&engine->tasks, account->task);
    }
    if (!engine->weighing)
        tasks_mark(&engine->tasks, &guest->task);
    if (!guest->vmi && !guest->vm && !guest->accounts)
        guest_look_at(engine, guest, engine->now.unix_ms);
    struct tally shared = {0}, change = {0};
    bool ok = !arena.failed && !engine->recount && guest_shared_until(guest, NEVER, &shared);
    if (ok && tally_merge(&change, &guest->shared, 1) && tally_merge(&change, &shared, -1))
        tenant_charge(engine, guest->tenant, &change);
    else
        engine->recount = true;
    tally_free(&guest->shared);
    tally_free(&change);
    arena_free(&arena);
    guest->shared = shared;
}

enum stage guest_stage(const struct guest *guest, uint64_t incarnation) {
    enum stage stage = incarnation ? STAGE_GATED : STAGE_IDLE;
    for (const struct account *account = incarnation ? guest->accounts : NULL; account; account = account->guest_next) {
        const struct launcher *launcher = account->object ? account->object->launcher : NULL;
        if (account->incarnation != incarnation || !launcher || (launcher->gate >= 0 && !launcher->releasing))
            continue;
        if (launcher->node)
            return STAGE_RUNNING;
        stage = STAGE_PINNED;
    }
    return stage;
}
