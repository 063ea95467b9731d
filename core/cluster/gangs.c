#include "cluster/gangs.h"

#include <stdio.h>

#include "budget/guarantees.h"
#include "budget/shared.h"
#include "cluster/private.h"
#include "cluster/waiting.h"
#include "model/room.h"

struct gang *gangs_first(const struct cluster *cluster) {
    return cluster->gangs;
}

/* The name, a NUL, and the person. */
struct gang_key {
    char text[HOLD_MAX_LINE];
    size_t length;
};

static struct gang_key gang_key(const char *name, const char *user) {
    struct gang_key key;
    key.length = (size_t)snprintf(key.text, sizeof key.text, "%.*s%c%.*s", (int)sizeof key.text - USER_MAX - 2, name, 0,
                                  USER_MAX, str_or(user, ""));
    return key;
}

struct gang *gangs_find(const struct tenant *tenant, const char *name, const char *user) {
    struct gang *gang = NULL;
    if (tenant && name) {
        struct gang_key key = gang_key(name, user);
        HASH_FIND(hh, tenant->gangs, key.text, key.length, gang);
    }
    return gang;
}

static struct gang *add_gang(struct cluster *cluster, struct tenant *tenant, const char *name, const char *user) {
    struct gang_key key = gang_key(name, user);
    struct gang *gang = calloc(1, sizeof *gang + key.length + 1);
    if (!gang)
        return NULL;
    gang->tenant = tenant;
    gang->name = memcpy(gang->key, key.text, key.length);
    gang->user = *user ? strchr(gang->key, '\0') + 1 : NULL;
    HASH_ADD(hh, tenant->gangs, key, key.length, gang);
    if (!HASH_ADDED(gang)) {
        free(gang);
        return NULL;
    }
    DL_APPEND(cluster->gangs, gang);
    return gang;
}

/* Of two releases of one name, only the later can still be written. */
static const struct hold *last_release(const struct account *account) {
    const struct hold *last = NULL;
    for (const struct hold *hold = account->holds; hold; hold = hold->sibling)
        if (hold->fenced && (!last || hold->subject.base > last->subject.base))
            last = hold;
    return last;
}

/* The facts that say which gang it was released in; "" for none. */
static const char *recorded(const struct account *account) {
    const struct hold *release = last_release(account);
    const struct stored *pod = account->object;
    return release ? release->facts : pod && pod->waiting && pod->charged ? pod->facts : "";
}

static const char *gang_name(const struct account *account, struct arena *arena) {
    struct facts facts = {0};
    if (strstr(recorded(account), "@gang=") && facts_parse(recorded(account), arena, &facts, NULL))
        return facts.gang;
    const struct waiting_pod *waiting = account->object ? account->object->waiting : NULL;
    return waiting && !last_release(account) ? waiting->pod.gang : NULL;
}

static struct user_name gang_user(const struct account *account) {
    const struct hold *release = last_release(account);
    return facts_user(release ? release->facts : account->object ? account->object->facts : "");
}

/* A create of a member's name may be for a pod that is none, and then has a charge of its own. So has another person's
 * pod of that name, which the cache may still show. */
static bool fills_room(const struct account *account) {
    const struct hold *release = last_release(account);
    const char *uid = release ? release->subject.uid : account->object ? account->object->uid : "";
    for (const struct hold *hold = account->holds; hold; hold = hold->sibling)
        if (!hold->fenced && !(hold->subject.base && str_eq(hold->subject.uid, uid)))
            return false;
    const struct stored *pod = account->object;
    return *recorded(account) &&
           !(release && pod && pod->charged && !str_eq(facts_user(pod->facts).text, facts_user(release->facts).text));
}

void gang_note_eviction(struct cluster *cluster, struct gang *gang, int64_t until_ms) {
    bool begins = gang->evicted_until_ms <= cluster->now.ms;
    for (struct account *account = begins ? gang->accounts : NULL; account; account = account->group_next)
        waiting_mark(cluster, account);
    gang->broken &= !begins;
    gang->evicted_until_ms = until_ms;
}

bool account_add_metered(const struct account *account, struct tally *charge) {
    bool firm = account->gang && account->gang->firm && fills_room(account);
    return tally_add_share(charge, SHARE_PLACED, &account->charge, SHARE_PLACED, 1) &&
           tally_add_share(charge, SHARE_PLACED_PREEMPTIBLE, &account->charge, SHARE_PLACED_PREEMPTIBLE, !firm);
}

bool account_is_in_gang(const struct account *account) {
    return *recorded(account);
}

static bool is_firm_member(const struct account *account) {
    return account && account_is_in_gang(account) && !charge_is_preemptible(&account->charge);
}

static bool add_member(struct tally *members, const struct account *account, int times) {
    return !account || !fills_room(account) ||
           (tally_add_share(members, SHARE_ALL, &account->charge, SHARE_ALL, times) &&
            tally_add_share(members, SHARE_PREEMPTIBLE, &account->charge, SHARE_PREEMPTIBLE, times) &&
            tally_add_share(members, SHARE_PLACED_PREEMPTIBLE, &account->charge, SHARE_PLACED_PREEMPTIBLE, times));
}

bool gang_records_room(const struct account *account) {
    return account->object && account->object->charged && strstr(account->object->facts, "@room=");
}

bool gang_shares_charge(const struct account *account) {
    return gang_records_room(account) || (account->object && account->object->charged && is_firm_member(account));
}

static const char *room_text(const char *text, struct arena *arena) {
    struct facts facts;
    return strstr(text, "@room=") && facts_parse(text, arena, &facts, NULL) ? facts.room : NULL;
}

const char *gang_room_text(const struct gang *gang, struct arena *arena) {
    const char *text = NULL;
    for (const struct account *account = gang->accounts; account && !text; account = account->group_next)
        text = room_text(recorded(account), arena);
    return text;
}

static bool raise_room(const struct cluster *cluster, const char *facts, struct tally *room) {
    struct arena arena = {0};
    struct tally price = {0}, units = {0};
    struct gang_room parts = room_parse(room_text(facts, &arena), &arena);
    bool ok = !arena.failed && room_price(&cluster->pricing, &parts, &price) &&
              tally_add_share(&units, SHARE_ALL, &price, SHARE_ALL, 1) && tally_raise(room, &units);
    tally_free(&price);
    tally_free(&units);
    arena_free(&arena);
    return ok;
}

/* Fills in `unfilled` and `lent` from the rest. */
static bool find_unfilled(struct gang *gang) {
    struct tally shared = {0};
    bool ok = shared_charge((struct sharer[]){{1, 0, &gang->room}, {1, 1, &gang->members}}, 2, &shared) &&
              tally_merge(&gang->unfilled, &gang->room, 1) && tally_merge(&gang->unfilled, &shared, -1) &&
              (gang->firm ? tally_add_share(&gang->lent, SHARE_PREEMPTIBLE, &gang->members, SHARE_PREEMPTIBLE, -1) &&
                                tally_add_share(&gang->lent, SHARE_PLACED_PREEMPTIBLE, &gang->members,
                                                SHARE_PLACED_PREEMPTIBLE, -1)
                          : tally_add_share(&gang->lent, SHARE_PREEMPTIBLE, &gang->unfilled, SHARE_ALL, 1));
    tally_free(&shared);
    return ok;
}

static bool add_change(const struct gang *before, const struct gang *after, struct tally *change) {
    return tally_merge(change, &after->unfilled, 1) && tally_merge(change, &before->unfilled, -1) &&
           tally_merge(change, &after->lent, 1) && tally_merge(change, &before->lent, -1);
}

/* Fills in the tallies of a gang that is {0} but for its accounts and its past. Members nearly always record the
 * same room. */
static bool reckon(const struct cluster *cluster, struct gang *gang) {
    const char *priced = "";
    bool ok = true;
    for (const struct account *account = gang->accounts; ok && account; account = account->group_next) {
        const struct stored *pod = account->object;
        const char *facts = recorded(account), *room = strstr(facts, "@room=");
        gang->started |= *facts;
        gang->firm += is_firm_member(account);
        gang->joined_ms = max64(gang->joined_ms, account->holds ? account->holds->seen_at_ms : 0);
        if (room && strncmp(room, priced, strcspn(room, " ") + 1) != 0) {
            ok = raise_room(cluster, facts, &gang->room);
            priced = room;
        }
        if (!fills_room(account))
            continue;
        if (pod && pod->placed_at && (!gang->placed_at || pod->placed_at < gang->placed_at))
            gang->placed_at = pod->placed_at;
        bool unplaced = !pod || (!pod->placed_at && !pod->overdue_ms);
        bool untried = unplaced && !(pod && pod->waiting && pod->waiting->pod.unschedulable);
        ok = ok && add_member(&gang->members, account, 1) &&
             tally_add_share(&gang->unplaced, SHARE_ALL, &account->charge, SHARE_ALL, unplaced) &&
             tally_add_share(&gang->unplaced, SHARE_HELD, &account->charge, SHARE_ALL, untried);
    }
    return ok && find_unfilled(gang) &&
           tally_add_share(&gang->unplaced, SHARE_ALL, &gang->unfilled, SHARE_ALL, !gang->succeeded) &&
           tally_add_share(&gang->unplaced, SHARE_HELD, &gang->unfilled, SHARE_ALL, !gang->succeeded);
}

void gang_clear_sums(struct gang *gang) {
    tally_free(&gang->room);
    tally_free(&gang->members);
    tally_free(&gang->unfilled);
    tally_free(&gang->lent);
    tally_free(&gang->unplaced);
}

static bool has_grown(const struct tally *before, const struct tally *after) {
    for (uint32_t i = 0; i < after->count; i++)
        if (after->items[i].milli > tally_exact(before, after->items[i].counter, SHARE_ALL))
            return true;
    return false;
}

static void free_gang(struct gang *gang) {
    gang_clear_sums(gang);
    free(gang);
}

static void recharge(struct cluster *cluster, struct gang *gang) {
    struct gang now = {.accounts = gang->accounts, .succeeded = gang->succeeded, .placed_at = gang->placed_at};
    struct tally change = {0};
    if (!cluster->recount && reckon(cluster, &now) && add_change(gang, &now, &change) &&
        tally_merge(&cluster->unplaced, &now.unplaced, 1) && tally_merge(&cluster->unplaced, &gang->unplaced, -1))
        tenant_charge(cluster, gang->tenant, &change);
    else
        cluster->recount = true;
    if (gang->user && !cluster->recount)
        tenant_charge_user(cluster, gang->tenant, gang->user, &change);
    tally_free(&change);
    /* A hold may be the first thing that a replica hears after a pause, before its time has been set. */
    if (!gang->unfilled.count || has_grown(&gang->members, &now.members))
        gang->joined_ms = max64(cluster->now.ms, now.joined_ms);
    gang->broken |= has_grown(&now.members, &gang->members);
    gang_clear_sums(gang);
    gang->room = now.room;
    gang->members = now.members;
    gang->unfilled = now.unfilled;
    gang->lent = now.lent;
    gang->firm = now.firm;
    gang->unplaced = now.unplaced;
    gang->started = now.started;
    gang->succeeded &= now.started;
    gang->placed_at = now.started ? now.placed_at : 0;
    gang->evicted_until_ms *= now.started;
    cluster->changes++;
    for (struct account *account = gang->accounts; account && !waiting_mark(cluster, account);)
        account = account->group_next;
    if (gang->accounts)
        return;
    DL_DELETE(cluster->gangs, gang);
    HASH_DEL(gang->tenant->gangs, gang);
    free_gang(gang);
}

void gangs_free(struct cluster *cluster) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        HASH_FREE_ALL(tenant->gangs, free_gang);
    tally_free(&cluster->unplaced);
}

void gangs_leave(struct cluster *cluster, struct account *account) {
    struct gang *gang = account->gang;
    if (!gang)
        return;
    DL_DELETE2(gang->accounts, account, group_prev, group_next);
    account->gang = NULL;
    gang->succeeded |= waiting_of(account) && waiting_of(account)->pod.succeeded;
    recharge(cluster, gang);
}

void gangs_update(struct cluster *cluster, struct account *account) {
    struct arena arena = {0};
    const char *name = account->group ? NULL : gang_name(account, &arena);
    struct gang *gang = name ? gangs_find(account->tenant, name, gang_user(account).text) : NULL;
    if (name && !gang)
        gang = add_gang(cluster, account->tenant, name, gang_user(account).text);
    cluster->recount |= arena.failed || (name && !gang);
    arena_free(&arena);
    if (gang != account->gang) {
        gangs_leave(cluster, account);
        if (gang)
            DL_APPEND2(gang->accounts, account, group_prev, group_next);
        account->gang = gang;
    }
    if (gang)
        recharge(cluster, gang);
}

/* Adds how much more of a gang's room would be unfilled. Either account may be NULL, and so may the gang. */
static bool add_unfilled(const struct cluster *cluster, const struct gang *gang, const struct account *without,
                         const struct account *with, struct tally *raise) {
    static const struct gang none;
    gang = gang ? gang : &none;
    struct gang then = {.firm = gang->firm - is_firm_member(without) + is_firm_member(with)};
    bool ok = tally_merge(&then.room, &gang->room, 1) && tally_merge(&then.members, &gang->members, 1) &&
              add_member(&then.members, without, -1) && add_member(&then.members, with, 1) &&
              (!with || raise_room(cluster, recorded(with), &then.room)) && find_unfilled(&then) &&
              add_change(gang, &then, raise);
    gang_clear_sums(&then);
    return ok;
}

bool gangs_adjust(const struct cluster *cluster, const struct account *present, const struct account *account,
                  const char *user, struct tally *raise) {
    struct arena arena = {0};
    struct user_name its = gang_user(account);
    const char *name = !user || str_eq(its.text, user) ? gang_name(account, &arena) : NULL;
    const struct gang *joins = gangs_find(account->tenant, name, its.text), *old = present ? present->gang : NULL;
    old = old && (!user || str_eq(old->user, user)) ? old : NULL;
    bool ok = !arena.failed && (!old || old == joins || add_unfilled(cluster, old, present, NULL, raise)) &&
              (!name || add_unfilled(cluster, joins, old && old == joins ? present : NULL, account, raise));
    arena_free(&arena);
    return ok;
}
