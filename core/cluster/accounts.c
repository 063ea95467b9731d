#include "cluster/accounts.h"

#include "budget/guarantees.h"
#include "cluster/budget_holds.h"
#include "cluster/gangs.h"
#include "cluster/job_log.h"
#include "cluster/nodes.h"
#include "cluster/private.h"
#include "cluster/resource_claims.h"
#include "cluster/unsettled.h"
#include "cluster/vmis.h"
#include "codec/pod.h"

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

struct account *accounts_open(struct cluster *cluster, enum kind kind, const char *namespace, const char *name) {
    struct tenant *tenant = tenants_get(cluster, namespace);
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

static void free_stored(struct cluster *cluster, struct stored *object) {
    if (!object)
        return;
    waiting_free(cluster, object->waiting);
    claim_free(object->claim);
    launcher_free(object->launcher);
    free(object->payer);
    free(object->eviction);
    free(object);
}

static void free_account(struct account *account) {
    tally_free(&account->charge);
    portions_free(&account->portions);
    free(account->task);
    free(account);
}

void accounts_free(struct cluster *cluster) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        for (struct account *account = tenant->accounts; account; account = account->hh.next)
            free_stored(cluster, account->object);
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        HASH_FREE_ALL(tenant->accounts, free_account);
    tombstones_free(&cluster->tombstones);
}

bool accounts_price_facts(const struct cluster *cluster, const struct facts *facts, struct tally *price) {
    return price_facts(&cluster->pricing, facts, nodes_labels(cluster, facts->node), price);
}

bool accounts_price(const struct cluster *cluster, const char *text, struct tally *price) {
    struct arena arena = {0};
    struct facts facts;
    bool ok = facts_parse(text, &arena, &facts, NULL) && accounts_price_facts(cluster, &facts, price);
    arena_free(&arena);
    return ok;
}

bool pod_is_preemptible(const struct cluster *cluster, struct tenant *tenant, const struct facts *facts) {
    return (facts->preemptible ? facts->preemptible == CHOICE_YES : tenant_is_preemptible(&tenant->branch)) &&
           !facts->vmi && !settings_exempt(cluster->settings, tenant->name);
}

bool price_mark_preemptible(struct tally *price) {
    bool ok = true;
    for (uint32_t i = 0, count = price->count; ok && i < count; i++)
        ok = price->items[i].share != SHARE_ALL ||
             tally_add(price, price->items[i].counter, SHARE_PREEMPTIBLE, price->items[i].milli);
    return ok;
}

/* Raises `firm` to the price, unless the facts are those of a preemptible pod. Most need not be parsed to tell. */
static bool raise_firm(const struct cluster *cluster, const struct account *account, const char *text,
                       const struct tally *price, struct tally *firm) {
    struct arena arena = {0};
    struct facts facts = {0};
    bool plain = !strstr(text, "@preemptible=") && !strstr(text, "@vmi");
    bool ok = (plain || facts_parse(text, &arena, &facts, NULL)) &&
              (((account_kind(account) == KIND_POD || facts.preemptible) &&
                pod_is_preemptible(cluster, account->tenant, &facts)) ||
               tally_raise(firm, price));
    arena_free(&arena);
    return ok;
}

/* The claims that a pod pays for are metered by what they were given. */
static bool price_pod(const struct cluster *cluster, const struct stored *pod, struct tally *price,
                      struct tally *given) {
    struct arena arena = {0};
    struct facts facts;
    bool ok = facts_parse(pod->facts, &arena, &facts, NULL) && accounts_price_facts(cluster, &facts, price);
    facts.request_count = 0;
    ok = ok && accounts_price_facts(cluster, &facts, given);
    arena_free(&arena);
    return ok;
}

/* A claim that a pod pays for is on a node in the pod's place, and as preemptible as that. */
static bool reckon_paid_claim(const struct cluster *cluster, const struct account *claim, const struct tally *given,
                              struct tally *charge) {
    struct arena arena = {0};
    struct facts pod;
    bool preemptible = resource_claims_payer(claim->tenant, claim->object->payer, &arena, &pod) &&
                       pod_is_preemptible(cluster, claim->tenant, &pod);
    bool ok = !arena.failed && tally_add_share(charge, SHARE_PLACED, given, SHARE_ALL, 1) &&
              tally_add_share(charge, SHARE_PLACED, given, SHARE_IN_DOUBT, -1) &&
              tally_add_share(charge, SHARE_PLACED_PREEMPTIBLE, given, SHARE_ALL, preemptible) &&
              tally_add_share(charge, SHARE_PLACED_PREEMPTIBLE, given, SHARE_IN_DOUBT, -preemptible);
    arena_free(&arena);
    return ok;
}

static bool reckon_waiting(const struct cluster *cluster, const struct account *account, struct tally *charge) {
    const struct stored *object = account->object;
    struct tally price = {0};
    bool waits = object && !object->charged && !account->holds &&
                 (object->waiting ? object->waiting->pod.ready
                                  : object->waits_with_pod && resource_claims_pod_is_gated(account));
    bool ok = !waits || (accounts_price(cluster, object->facts, &price) &&
                         tally_add_share(charge, SHARE_WAITING, &price, SHARE_ALL, 1));
    tally_free(&price);
    return ok;
}

static bool counts_for(const char *facts, const char *user) {
    return !user || str_eq(facts_user(facts).text, user);
}

/* With a `user`, only what is that person's. */
static bool reckon(const struct cluster *cluster, const struct account *account, const char *user,
                   struct tally *charge) {
    const struct stored *object = account->object && counts_for(account->object->facts, user) ? account->object : NULL;
    struct tally stored = {0}, held = {0}, given = {0}, firm = {0};
    bool dra = account_kind(account) == KIND_RESOURCE_CLAIM, queued = object && object->waiting;
    bool ok = !object || !object->charged ||
              (dra      ? resource_claims_price(cluster, account, &stored, &given)
               : queued ? price_pod(cluster, object, &stored, &given)
                        : accounts_price(cluster, object->facts, &stored));
    if (dra && resource_claims_is_paid(account)) {
        stored.count = 0;
        ok = ok && reckon_paid_claim(cluster, account, &given, charge);
        given.count = 0;
    }
    ok = ok && tally_raise(charge, &stored) &&
         (!stored.count || raise_firm(cluster, account, object->facts, &stored, &firm));
    for (const struct hold *hold = account->holds; ok && hold; hold = hold->sibling) {
        held.count = 0;
        ok = !counts_for(hold->facts, user) ||
             (accounts_price(cluster, hold->facts, &held) && tally_raise(charge, &held) &&
              raise_firm(cluster, account, hold->facts, &held, &firm));
    }
    for (uint32_t i = 0, count = charge->count; ok && i < count; i++) {
        if (charge->items[i].share != SHARE_ALL)
            continue;
        uint32_t counter = charge->items[i].counter;
        int64_t of_object = tally_get(&stored, counter, SHARE_ALL);
        const struct tally *has = dra || queued ? &given : &stored;
        int64_t placed = object && object->placed_at
                             ? tally_get(has, counter, SHARE_ALL) - tally_get(has, counter, SHARE_IN_DOUBT)
                             : 0;
        int64_t of_firm = tally_get(&firm, counter, SHARE_ALL);
        ok = tally_add(charge, counter, SHARE_PREEMPTIBLE,
                       tally_exact(charge, counter, SHARE_ALL) - tally_exact(&firm, counter, SHARE_ALL)) &&
             tally_add(charge, counter, SHARE_HELD, tally_get(charge, counter, SHARE_ALL) - of_object) &&
             tally_add(charge, counter, SHARE_PLANNED, object && object->planned ? of_object : 0) &&
             tally_add(charge, counter, SHARE_TERMINATING, object && object->overdue_ms ? of_object : 0) &&
             tally_add(charge, counter, SHARE_PLACED, placed) &&
             tally_add(charge, counter, SHARE_PLACED_PREEMPTIBLE, of_firm ? 0 : placed);
    }
    tally_free(&stored);
    tally_free(&held);
    tally_free(&firm);
    tally_free(&given);
    return ok && (user || reckon_waiting(cluster, account, charge));
}

static bool add_portion(const struct cluster *cluster, const struct account *account, const char *facts,
                        struct portion **portions) {
    struct user_name user = facts_user(facts);
    if (!*user.text || portions_find(*portions, user.text))
        return true;
    struct portion *portion = portions_add(portions, user.text);
    return portion && reckon(cluster, account, user.text, &portion->charge);
}

static bool reckon_portions(const struct cluster *cluster, const struct account *account, struct portion **portions) {
    const struct stored *object = account->object;
    bool ok = !object || !object->charged || add_portion(cluster, account, object->facts, portions);
    for (const struct hold *hold = account->holds; ok && hold; hold = hold->sibling)
        ok = add_portion(cluster, account, hold->facts, portions);
    return ok;
}

const struct tally *account_charge_of(const struct account *account, const char *user) {
    static const struct tally nothing;
    const struct tally *charge = user ? portions_find(account->portions, user) : &account->charge;
    return charge ? charge : &nothing;
}

/* Reckons a copy of the name's account that has the hold too. */
bool accounts_raise(const struct cluster *cluster, struct tenant *tenant, const struct hold *hold, const char *user,
                    struct tally *raise) {
    enum kind kind = kind_of_resource(hold->subject.resource);
    const struct account *present = accounts_find(tenant, kind, hold->subject.name);
    union {
        struct account account;
        char room[sizeof(struct account) + sizeof(struct account_key)];
    } copy = {.account = {.tenant = tenant, .object = present ? present->object : NULL}};
    struct account *account = &copy.account;
    memcpy(account->key, account_key(kind, hold->subject.name).text, sizeof(struct account_key));
    struct hold first = {
        .subject = hold->subject, hold->facts, .fenced = hold->fenced, .sibling = present ? present->holds : NULL};
    account->holds = &first;
    bool ok = reckon(cluster, account, NULL, &account->charge) &&
              (!user || reckon_portions(cluster, account, &account->portions)) &&
              tally_merge(raise, account_charge_of(account, user), 1) &&
              (!present || tally_merge(raise, account_charge_of(present, user), -1)) &&
              vmi_groups_deduct(cluster, present, account, user, raise) &&
              gangs_adjust(cluster, present, account, user, raise);
    tally_free(&account->charge);
    portions_free(&account->portions);
    return ok;
}

void account_recharge(struct cluster *cluster, struct account *account) {
    struct tally charge = {0}, change = {0};
    if (!cluster->recount && reckon(cluster, account, NULL, &charge) && tally_merge(&change, &charge, 1) &&
        tally_merge(&change, &account->charge, -1))
        tenant_charge(cluster, account->tenant, &change);
    else
        cluster->recount = true;
    tally_free(&account->charge);
    tally_free(&change);
    account->charge = charge;
    struct portion *portions = NULL;
    if (!cluster->recount && !reckon_portions(cluster, account, &portions))
        cluster->recount = true;
    tenant_replace_portions(cluster, account->tenant, &account->portions, portions, 1);
    vmi_groups_update(cluster, account);
    gangs_update(cluster, account);
    waiting_mark(cluster, account);
    tasks_mark(&cluster->tasks, account->task);
}

/* Whether they are free depends on the pod's charge. `object` is that of the account, or was. */
static void recharge_claims(struct cluster *cluster, const struct tenant *tenant, const struct stored *object) {
    for (size_t i = 0; object && object->waiting && i < object->waiting->pod.claim_count; i++)
        resource_claims_recharge(cluster, tenant->name, object->waiting->pod.claims[i].name);
}

static void account_recharge_with_claims(struct cluster *cluster, struct account *account) {
    account_recharge(cluster, account);
    recharge_claims(cluster, account->tenant, account->object);
}

/* The cache may lag, and not show the version of the pod that names the claims that a release pays for. */
static void recharge_claims_of_hold(struct cluster *cluster, const struct account *pod, const struct hold *hold) {
    if (!strstr(hold->facts, "@claims=") ||
        (pod->object && pod->object->rv >= hold->subject.base && str_eq(pod->object->uid, hold->subject.uid)))
        return;
    for (struct account *claim = pod->tenant->accounts; claim; claim = claim->hh.next)
        if (claim->object && claim->object->waits_with_pod && str_eq(claim->object->payer, account_name(pod)))
            account_recharge(cluster, claim);
}

static void recharge_or_close(struct cluster *cluster, struct account *account) {
    account_recharge_with_claims(cluster, account);
    if (account->object || account->holds)
        return;
    struct tenant *tenant = account->tenant;
    if (account->task)
        tasks_forget(&cluster->tasks, account->task);
    HASH_DEL(tenant->accounts, account);
    free_account(account);
    if (!tenant->accounts && !tenant_exists(tenant))
        tenant_mark(cluster, tenant, DUE_PARENT);
}

void accounts_recharge_held(struct cluster *cluster) {
    for (struct hold *hold = ledger_holds(cluster->ledger); hold; hold = hold->hh.next)
        if (hold->account)
            account_recharge(cluster, hold->account);
}

bool accounts_recount(struct cluster *cluster) {
    if (!cluster->recount)
        return true;
    bool aimed = true;
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next)
        aimed &= classes_aim_limits(cluster, tenant);
    cluster->recount = !budgets_recount(cluster->budgets) || !aimed;
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next) {
        tree_clear_sums(&tenant->branch);
        tenant_mark_status(cluster, tenant);
        waiters_retry(&cluster->tasks, &tenant->on_budget);
        for (struct vmi_group *group = tenant->vmi_groups; group; group = group->hh.next) {
            tally_free(&group->shared);
            portions_free(&group->shared_portions);
        }
    }
    for (struct gang *gang = cluster->gangs; gang; gang = gang->next)
        gang_clear_sums(gang);
    tally_free(&cluster->unplaced);
    cluster->preemptible = 0;
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next) {
        cluster->recount |= tenant->guaranteed.count && !guarantees_refresh(&tenant->branch);
        tenant->people_changed |= tenant->person_meters != NULL;
        if (tenant->meter)
            tenant_mark_placed(cluster, tenant);
        for (struct account *account = tenant->accounts; account; account = account->hh.next) {
            tally_free(&account->charge);
            portions_free(&account->portions);
            account_recharge(cluster, account);
        }
    }
    return !cluster->recount;
}

/* A bind takes units of its node from when its hold is stored. */
static void touch_node(struct cluster *cluster, const struct account *account, const struct hold *hold) {
    struct arena arena = {0};
    struct facts facts;
    if (account->task && facts_parse(hold->facts, &arena, &facts, NULL))
        nodes_touch(cluster, nodes_find(cluster, facts.node));
    for (struct node_record *node = arena.failed ? cluster->nodes : NULL; node; node = node->hh.next)
        nodes_touch(cluster, node); /* It may be any of them. */
    arena_free(&arena);
}

bool accounts_add_hold(void *cluster, struct hold *hold) {
    if (hold_is_of_budget(hold)) {
        budget_holds_add(cluster, hold);
        return true;
    }
    const struct hold_subject *subject = &hold->subject;
    struct account *account =
        accounts_open(cluster, kind_of_resource(subject->resource), subject->namespace, subject->name);
    if (!account)
        return false;
    hold->account = account;
    LL_PREPEND2(account->holds, hold, sibling);
    touch_node(cluster, account, hold);
    account_recharge_with_claims(cluster, account);
    recharge_claims_of_hold(cluster, account, hold);
    return true;
}

void accounts_remove_hold(void *cluster, struct hold *hold) {
    if (hold_is_of_budget(hold)) {
        budget_holds_remove(cluster, hold);
        return;
    }
    struct account *account = hold->account;
    unsettled_note_removal(cluster, hold);
    LL_DELETE2(account->holds, hold, sibling);
    hold->account = NULL;
    touch_node(cluster, account, hold);
    recharge_claims_of_hold(cluster, account, hold);
    recharge_or_close(cluster, account);
}

enum sighting accounts_look(void *context, const struct hold *hold, rv_t *rv) {
    const struct cluster *cluster = context;
    if (hold_is_of_budget(hold))
        return budget_holds_look(cluster, hold, rv);
    const struct stored *object = ((const struct account *)hold->account)->object;
    if (object && str_eq(object->uid, hold->subject.uid)) {
        *rv = object->rv;
        return SIGHTED_OBJECT;
    }
    return tombstones_have(&cluster->tombstones, hold->subject.uid) ? SIGHTED_DELETION : SIGHTED_NOTHING;
}

/* A kubelet that is alive reports when the containers have stopped. Until then they may run, however late that is. */
static bool may_still_run(const struct stored *terminating, const struct node_record *node, int64_t unix_ms) {
    return unix_ms <= terminating->overdue_ms || (terminating->awaits_kubelet && node_is_ready(node));
}

void account_set_object(struct cluster *cluster, struct account *account, struct stored *object,
                        struct node_record *node) {
    struct stored *old = account->object;
    job_log_note(cluster, account, object);
    if (old && (!object || !str_eq(old->uid, object->uid)))
        tombstones_add(&cluster->tombstones, old->uid, cluster->now.ms); /* Without one, a hold expires instead. */
    if (old && old->overdue_ms)
        DL_DELETE2(cluster->terminating, account, terminating_prev, terminating_next);
    if (object && object->overdue_ms) {
        object->charged = may_still_run(object, node, cluster->now.unix_ms);
        DL_APPEND2(cluster->terminating, account, terminating_prev, terminating_next);
        cluster->next_overdue_ms = min64(cluster->next_overdue_ms, object->overdue_ms);
    }
    if (old && object && old->placed_at && object->placed_at && str_eq(old->uid, object->uid))
        object->placed_at = old->placed_at; /* A later version may bear a later time, or none. */
    if (old && old->charged && !(object && object->charged && str_eq(old->uid, object->uid)))
        running_note_end(cluster, account->tenant, old);
    if (old && object && str_eq(old->uid, object->uid)) {
        object->eviction = old->eviction;
        old->eviction = NULL;
    }
    bool plain = old && object && !old->launcher && !object->launcher && !object->claim && !old->waiting &&
                 !object->waiting && old->waits_with_pod == object->waits_with_pod;
    bool same = plain && old->charged == object->charged && old->placed_at == object->placed_at &&
                old->overdue_ms == object->overdue_ms && str_eq(old->facts, object->facts);
    cluster->objects[account_kind(account)] += (size_t)((object != NULL) - (old != NULL));
    waiting_replace(cluster, account, old, object);
    account->object = object;
    recharge_claims(cluster, account->tenant, old);
    free_stored(cluster, old);
    if (!same || node != account->node)
        nodes_place(cluster, account, node);
    if (!same)
        recharge_or_close(cluster, account);
}

struct stored *stored_new(const struct arrival *arrival, const struct facts *facts) {
    struct buf text = {0};
    /* Room for all that its hold said, and for a node's name. */
    facts_format(facts, HOLD_MAX_LINE + sizeof " @node=" + SUBDOMAIN_MAX, &text);
    size_t facts_size = text.length + 1;
    const cJSON *owner = arrival->kind == KIND_POD ? decode_owner(arrival->object) : NULL;
    buf_putc(&text, '\0');
    if (owner)
        buf_printf(&text, "%s %s %s %s", str_or(json_text(owner, "apiVersion"), ""),
                   str_or(json_text(owner, "kind"), ""), str_or(json_text(owner, "uid"), ""),
                   str_or(json_text(owner, "name"), ""));
    if (arrival->kind == KIND_POD) {
        buf_putc(&text, '\0');
        pod_put_claim_names(arrival->object, &text);
    }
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
        object->owner = object->facts + facts_size;
    }
    buf_free(&text);
    return object;
}

void stored_place(struct stored *object, int64_t unix_ms, struct instant now) {
    object->placed_at = (uint32_t)max64(1, (unix_ms ? min64(unix_ms, now.unix_ms) : now.unix_ms) / SECOND_MS);
}

void accounts_sweep(struct cluster *cluster, const struct arrival *end,
                    void (*drop)(struct cluster *cluster, struct account *account)) {
    for (struct tenant *tenant = cluster->tenants; tenant; tenant = tenant->hh.next) {
        struct account *account, *next;
        HASH_ITER (hh, tenant->accounts, account, next)
            if (account_kind(account) == end->kind && account->object && account->object->listing != end->listing)
                drop(cluster, account);
    }
}

static void drop_object(struct cluster *cluster, struct account *account) {
    account_set_object(cluster, account, NULL, NULL);
}

enum intake accounts_remove(struct cluster *cluster, const struct arrival *arrival) {
    struct account *account =
        accounts_find(tenants_find(cluster, arrival->meta.namespace), arrival->kind, arrival->meta.name);
    if (account)
        drop_object(cluster, account);
    return INTAKE_SAME;
}

void accounts_sweep_plain(struct cluster *cluster, const struct arrival *end) {
    accounts_sweep(cluster, end, drop_object);
}

void account_check_overdue(struct cluster *cluster, struct account *account, int64_t unix_ms) {
    struct stored *object = account->object;
    if (!object || !object->overdue_ms || object->charged == may_still_run(object, account->node, unix_ms))
        return;
    object->charged = !object->charged;
    account_recharge_with_claims(cluster, account);
}

static void end_overdue(struct cluster *cluster, int64_t unix_ms) {
    cluster->next_overdue_ms = NEVER;
    for (struct account *account = cluster->terminating; account; account = account->terminating_next) {
        account_check_overdue(cluster, account, unix_ms);
        if (unix_ms <= account->object->overdue_ms)
            cluster->next_overdue_ms = min64(cluster->next_overdue_ms, account->object->overdue_ms);
    }
}

int64_t accounts_step(struct cluster *cluster) {
    struct instant now = cluster->now;
    tombstones_age(&cluster->tombstones, now.ms);
    if (now.unix_ms > cluster->next_overdue_ms)
        end_overdue(cluster, now.unix_ms);
    return cluster->next_overdue_ms == NEVER ? NEVER : now.ms + cluster->next_overdue_ms - now.unix_ms + 1;
}
