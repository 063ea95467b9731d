#include "engine/cache/accounts.h"

#include "engine/cache/guests.h"
#include "engine/cache/hosts.h"
#include "engine/cache/resource_claims.h"
#include "engine/hours/spent.h"
#include "engine/policy/rules.h"

struct account_key {
    char text[SUBDOMAIN_MAX + 2];
};

static struct account_key account_key(enum kind kind, const char *name) {
    struct account_key key = {{(char)('a' + kind)}};
    memcpy(key.text + 1, name, strnlen(name, SUBDOMAIN_MAX));
    return key;
}

struct account *accounts_find(const struct tenant *tenant, enum kind kind, const char *name) {
    struct account *account = NULL;
    if (tenant && tenant->accounts) {
        struct account_key key = account_key(kind, name);
        HASH_FIND_STR(tenant->accounts, key.text, account);
    }
    return account;
}

struct account *accounts_open(struct engine *engine, enum kind kind, const char *namespace, const char *name) {
    struct tenant *tenant = tenants_get(engine, namespace);
    struct account *account = accounts_find(tenant, kind, name);
    if (account || !tenant)
        return account;
    struct account_key key = account_key(kind, name);
    size_t length = strlen(key.text);
    account = calloc(1, sizeof *account + length + 1);
    struct task *task = account && kind_is_claim(kind) ? calloc(1, sizeof *task) : NULL;
    if (account && (task || !kind_is_claim(kind))) {
        memcpy(account->key, key.text, length);
        account->tenant = tenant;
        account->task = task;
        if (task)
            *task = (struct task){.claim = account, .rank = {.namespace = tenant->name, .name = account_name(account)}};
        HASH_ADD(hh, tenant->accounts, key, length, account);
        if (HASH_ADDED(account))
            return account;
    }
    free(task);
    free(account);
    return NULL;
}

static void free_stored(struct stored *object) {
    if (!object)
        return;
    claim_free(object->claim);
    launcher_free(object->launcher);
    free(object->payer);
    free(object);
}

static void free_account(struct account *account) {
    tally_free(&account->charge);
    free_stored(account->object);
    free(account->task);
    free(account);
}

void accounts_free(struct engine *engine) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        HASH_FREE_ALL(tenant->accounts, free_account);
    tombstones_free(&engine->tombstones);
}

bool accounts_price_facts(const struct engine *engine, const struct facts *facts, struct tally *price) {
    return price_facts(&engine->tariff, facts, hosts_labels(engine, facts->node), price);
}

bool accounts_price(const struct engine *engine, const char *text, struct tally *price) {
    struct arena arena = {0};
    struct facts facts;
    bool ok = facts_parse(text, &arena, &facts, NULL) && accounts_price_facts(engine, &facts, price);
    arena_free(&arena);
    return ok;
}

bool accounts_raise(struct engine *engine, struct tenant *tenant, struct hold *hold, struct tally *raise) {
    engine->weighing = true;
    bool added = tally_merge(raise, &tenant->branch.own, -1) && accounts_add_hold(engine, hold);
    bool ok = added && tally_merge(raise, &tenant->branch.own, 1);
    if (added)
        accounts_remove_hold(engine, hold);
    engine->weighing = false;
    return ok && !engine->recount;
}

static bool reckon(const struct engine *engine, const struct account *account, struct tally *charge) {
    const struct stored *object = account->object;
    struct tally stored = {0}, held = {0}, given = {0};
    bool dra = account_kind(account) == KIND_RESOURCE_CLAIM;
    bool ok = !object || !object->charged ||
              (dra ? resource_claims_price(engine, account, &stored, &given)
                   : accounts_price(engine, object->facts, &stored));
    ok = ok && tally_raise(charge, &stored);
    for (const struct hold *hold = account->holds; ok && hold; hold = hold->sibling) {
        held.count = 0;
        ok = accounts_price(engine, hold->facts, &held) && tally_raise(charge, &held);
    }
    for (uint32_t i = 0, count = charge->count; ok && i < count; i++) {
        if (charge->items[i].share != SHARE_ALL)
            continue;
        uint32_t counter = charge->items[i].counter;
        int64_t of_object = tally_get(&stored, counter, SHARE_ALL);
        const struct tally *has = dra ? &given : &stored;
        int64_t placed = tally_get(has, counter, SHARE_ALL) - tally_get(has, counter, SHARE_IN_DOUBT);
        ok = tally_add(charge, counter, SHARE_HELD, tally_get(charge, counter, SHARE_ALL) - of_object) &&
             tally_add(charge, counter, SHARE_PLANNED, object && object->planned ? of_object : 0) &&
             tally_add(charge, counter, SHARE_TERMINATING, object && object->overdue_ms ? of_object : 0) &&
             tally_add(charge, counter, SHARE_PLACED, object && object->placed_at ? placed : 0);
    }
    tally_free(&stored);
    tally_free(&held);
    tally_free(&given);
    return ok;
}

void account_recharge(struct engine *engine, struct account *account) {
    struct tally charge = {0}, change = {0};
    if (!engine->recount && reckon(engine, account, &charge) && tally_merge(&change, &charge, 1) &&
        tally_merge(&change, &account->charge, -1))
        tenant_charge(engine, account->tenant, &change);
    else
        engine->recount = true;
    tally_free(&account->charge);
    tally_free(&change);
    account->charge = charge;
    guests_update(engine, account);
    tasks_mark(&engine->tasks, account->task);
}

static void recharge_or_close(struct engine *engine, struct account *account) {
    account_recharge(engine, account);
    if (account->object || account->holds)
        return;
    struct tenant *tenant = account->tenant;
    if (account->task)
        tasks_forget(&engine->tasks, account->task);
    HASH_DEL(tenant->accounts, account);
    free_account(account);
    if (!tenant->accounts && !tenant_exists(tenant))
        rules_mark_tenant(engine, tenant);
}

void accounts_recharge_held(struct engine *engine) {
    for (struct hold *hold = engine->ledger ? ledger_holds(engine->ledger) : NULL; hold; hold = hold->hh.next)
        if (hold->account)
            account_recharge(engine, hold->account);
}

bool accounts_recount(struct engine *engine) {
    if (!engine->recount)
        return true;
    bool aimed = true;
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        aimed &= classes_aim_limits(engine, tenant);
    engine->recount = !spent_recount(engine) || !aimed;
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        tree_clear_sums(&tenant->branch);
        tenant_mark_status(engine, tenant);
        waiters_stir(&engine->tasks, &tenant->on_budget);
        for (struct guest *guest = tenant->guests; guest; guest = guest->hh.next)
            tally_free(&guest->shared);
    }
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        if (tenant->meter)
            meters_mark(engine, tenant);
        for (struct account *account = tenant->accounts; account; account = account->hh.next) {
            tally_free(&account->charge);
            account_recharge(engine, account);
        }
    }
    return !engine->recount;
}

/* A bind takes units of its node from when its hold is stored. */
static void touch_node(struct engine *engine, const struct account *account, const struct hold *hold) {
    struct arena arena = {0};
    struct facts facts;
    if (account->task && facts_parse(hold->facts, &arena, &facts, NULL))
        hosts_touch(engine, hosts_find(engine, facts.node));
    for (struct host *host = arena.failed ? engine->hosts : NULL; host; host = host->hh.next)
        hosts_touch(engine, host); /* It may be any of them. */
    arena_free(&arena);
}

bool accounts_add_hold(void *engine, struct hold *hold) {
    const struct hold_subject *subject = &hold->subject;
    struct account *account =
        accounts_open(engine, kind_of_resource(subject->resource), subject->namespace, subject->name);
    if (!account)
        return false;
    hold->account = account;
    LL_PREPEND2(account->holds, hold, sibling);
    touch_node(engine, account, hold);
    account_recharge(engine, account);
    return true;
}

void accounts_remove_hold(void *engine, struct hold *hold) {
    struct account *account = hold->account;
    LL_DELETE2(account->holds, hold, sibling);
    hold->account = NULL;
    touch_node(engine, account, hold);
    recharge_or_close(engine, account);
}

enum sighting accounts_look(void *context, const struct hold *hold, rv_t *rv) {
    const struct engine *engine = context;
    const struct stored *object = ((const struct account *)hold->account)->object;
    if (object && str_eq(object->uid, hold->subject.uid)) {
        *rv = object->rv;
        return SIGHTED_OBJECT;
    }
    return tombstones_have(&engine->tombstones, hold->subject.uid) ? SIGHTED_DELETION : SIGHTED_NOTHING;
}

/* A kubelet that is alive reports when the containers have stopped. Until then they may run, however late that is. */
static bool may_still_run(const struct stored *terminating, const struct host *host, int64_t unix_ms) {
    return unix_ms <= terminating->overdue_ms || (terminating->awaits_kubelet && host_is_ready(host));
}

void account_set_object(struct engine *engine, struct account *account, struct stored *object, struct host *host,
                        struct instant now) {
    struct stored *old = account->object;
    if (old && (!object || !str_eq(old->uid, object->uid)))
        tombstones_add(&engine->tombstones, old->uid, now.ms); /* Without one, a hold expires instead. */
    if (old && old->overdue_ms)
        DL_DELETE2(engine->terminating, account, terminating_prev, terminating_next);
    if (object && object->overdue_ms) {
        object->charged = may_still_run(object, host, now.unix_ms);
        DL_APPEND2(engine->terminating, account, terminating_prev, terminating_next);
        engine->next_overdue_ms = min64(engine->next_overdue_ms, object->overdue_ms);
    }
    if (old && object && old->placed_at && object->placed_at && str_eq(old->uid, object->uid))
        object->placed_at = old->placed_at; /* A later version may bear a later time, or none. */
    bool plain = old && object && !old->launcher && !object->launcher && !object->claim;
    bool same = plain && old->charged == object->charged && old->placed_at == object->placed_at &&
                old->overdue_ms == object->overdue_ms && str_eq(old->facts, object->facts);
    engine->objects[account_kind(account)] += (size_t)((object != NULL) - (old != NULL));
    account->object = object;
    free_stored(old);
    if (!same || host != account->host)
        hosts_place(engine, account, host);
    if (!same)
        recharge_or_close(engine, account);
}

struct stored *stored_new(const struct arrival *arrival, const struct facts *facts) {
    struct buf text = {0};
    /* Room for all that its hold said, and for a node's name. */
    facts_format(facts, HOLD_MAX_LINE + sizeof " @node=" + SUBDOMAIN_MAX, &text);
    struct makers makers = workload_makers(arrival->object);
    size_t uid_size = strlen(arrival->meta.uid) + 1, pod_size = makers.pod ? strlen(makers.pod) + 1 : 0;
    struct stored *object = text.failed ? NULL : calloc(1, sizeof *object + uid_size + pod_size + text.length + 1);
    if (object) {
        object->rv = arrival->meta.rv;
        object->listing = arrival->listing;
        object->planned = arrival->planned;
        object->makers = makers;
        object->makers.pod = makers.pod ? memcpy(object->uid + uid_size, makers.pod, pod_size) : NULL;
        memcpy(object->uid, arrival->meta.uid, uid_size);
        object->facts = memcpy(object->uid + uid_size + pod_size, buf_text(&text), text.length + 1);
    }
    buf_free(&text);
    return object;
}

void stored_place(struct stored *object, int64_t unix_ms, struct instant now) {
    object->placed_at = (uint32_t)max64(1, (unix_ms ? min64(unix_ms, now.unix_ms) : now.unix_ms) / SECOND_MS);
}

void accounts_sweep(struct engine *engine, const struct arrival *end,
                    void (*drop)(struct engine *engine, struct account *account, struct instant now)) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        struct account *account, *next;
        HASH_ITER (hh, tenant->accounts, account, next)
            if (account_kind(account) == end->kind && account->object && account->object->listing != end->listing)
                drop(engine, account, end->now);
    }
}

static void drop_object(struct engine *engine, struct account *account, struct instant now) {
    account_set_object(engine, account, NULL, NULL, now);
}

enum intake accounts_remove(struct engine *engine, const struct arrival *arrival) {
    struct account *account =
        accounts_find(tenants_find(engine, arrival->meta.namespace), arrival->kind, arrival->meta.name);
    if (account)
        drop_object(engine, account, arrival->now);
    return INTAKE_SAME;
}

void accounts_sweep_plain(struct engine *engine, const struct arrival *end) {
    accounts_sweep(engine, end, drop_object);
}

void account_check_overdue(struct engine *engine, struct account *account, int64_t unix_ms) {
    struct stored *object = account->object;
    if (!object || !object->overdue_ms || object->charged == may_still_run(object, account->host, unix_ms))
        return;
    object->charged = !object->charged;
    account_recharge(engine, account);
}

static void end_overdue(struct engine *engine, int64_t unix_ms) {
    engine->next_overdue_ms = NEVER;
    for (struct account *account = engine->terminating; account; account = account->terminating_next) {
        account_check_overdue(engine, account, unix_ms);
        if (unix_ms <= account->object->overdue_ms)
            engine->next_overdue_ms = min64(engine->next_overdue_ms, account->object->overdue_ms);
    }
}

int64_t accounts_step(struct engine *engine, struct instant now) {
    tombstones_age(&engine->tombstones, now.ms);
    if (now.unix_ms > engine->next_overdue_ms)
        end_overdue(engine, now.unix_ms);
    return engine->next_overdue_ms == NEVER ? NEVER : now.ms + engine->next_overdue_ms - now.unix_ms + 1;
}
