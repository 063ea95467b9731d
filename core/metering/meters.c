#include "metering/private.h"

#include "cluster/gangs.h"
#include "cluster/pods.h"
#include "cluster/prices.h"
#include "cluster/vmis.h"

static void mark(struct meters *meters, struct meter *meter) {
    if (!meter->due)
        DL_APPEND2(meters->due, meter, due_prev, due_next);
    meter->due = true;
}

struct meter *meters_find(const struct tenant *tenant, const char *user) {
    struct meter *meter = tenant && !user ? tenant->meter : NULL;
    if (tenant && user)
        HASH_FIND_STR(tenant->person_meters, user, meter);
    return meter;
}

static struct meter *get_meter(struct meters *meters, struct tenant *tenant, const char *user) {
    struct meter *meter = meters_find(tenant, user);
    if (meter)
        return meter;
    if (user)
        HASH_ADD_NEW(tenant->person_meters, user, user, meter);
    else
        meter = tenant->meter = calloc(1, sizeof *meter + 1);
    if (!meter)
        return NULL;
    meter->tenant = tenant;
    meter->first_use = meter->store_at = NEVER;
    DL_APPEND(meters->all, meter);
    meters->count++;
    mark(meters, meter);
    return meter;
}

struct meter *meters_mark(struct meters *meters, struct tenant *tenant, const char *user) {
    struct meter *meter = get_meter(meters, tenant, NULL);
    if (meter && user)
        meter = get_meter(meters, tenant, user);
    if (meter)
        mark(meters, meter);
    else
        cluster_doubt_sums(meters->cluster); /* Which comes here again. */
    return meter;
}

/* Anyone can write a name on a pod where people are not counted. But the limits come a little after the pods. */
static bool may_count_people(struct tenant *tenant) {
    TREE_EACH_UP (at, &tenant->branch)
        if (at->per_user.given || at->enforcement == ENFORCE_UNSET)
            return true;
    return false;
}

static void mark_people(struct meters *meters, struct tenant *tenant) {
    bool counts = may_count_people(tenant);
    for (const struct portion *each = tenant->placed_people; each; each = each->next)
        if (counts || meters_find(tenant, each->user))
            meters_mark(meters, tenant, each->user);
    portions_free(&tenant->placed_people);
    if (!tenant->people_changed)
        return;
    tenant->people_changed = false;
    for (struct meter *meter = tenant->person_meters; meter; meter = meter->hh.next)
        mark(meters, meter);
    for (const struct person *person = counts ? tenant->branch.people : NULL; person; person = person->hh.next)
        if (person->own.count)
            meters_mark(meters, tenant, person->name);
}

/* Adds what a charge has on nodes as SHARE_PLACED, under a meter's counters. */
static bool add_metered(struct tally *metered, const struct tally *charge) {
    bool ok = tally_add_share(metered, SHARE_PLACED, charge, SHARE_PLACED, 1);
    for (uint32_t i = 0; ok && i < charge->count; i++)
        if (charge->items[i].share == SHARE_PLACED_PREEMPTIBLE)
            ok = tally_add(metered, charge->items[i].counter | PREEMPTIBLE_PART, SHARE_PLACED, charge->items[i].milli);
    return ok;
}

/* Takes back what was metered after a pod's end, and is not stored yet. */
static void end_late(struct meters *meters, struct meter *meter, const struct late_end *end) {
    if (!meter)
        return;
    timeline_tidy(&meter->line);
    struct tally use = {0};
    int64_t at = add_metered(&use, &end->charge)
                     ? max64(end->at, timeline_covers_since(&meter->line, &use, SHARE_PLACED))
                     : NEVER;
    if (at < cluster_now(meters->cluster).unix_ms / SECOND_MS) {
        timeline_change(&meter->line, at, &use, SHARE_PLACED, -1);
        meter->news = true;
        mark(meters, meter);
    }
    tally_free(&use);
}

void meters_take_changes(struct meters *meters) {
    for (struct tenant *tenant; (tenant = tenants_take_placed(meters->cluster));) {
        meters_mark(meters, tenant, NULL);
        mark_people(meters, tenant);
    }
    struct late_end end = pods_take_late_end(meters->cluster);
    end_late(meters, meters_find(end.tenant, NULL), &end);
    if (*end.user.text)
        end_late(meters, meters_find(end.tenant, end.user.text), &end);
    meters->moved |= tenants_take_moved(meters->cluster);
}

static void drop_lineage(struct meter *meter, struct lineage *lineage) {
    DL_DELETE2(meter->lineages, lineage, prev, next);
    arena_free(&lineage->arena);
}

static void free_meter(struct meters *meters, struct meter *meter) {
    for (struct usage_record *record = meter->records, *next; record; record = next) {
        next = record->next;
        arena_free(&record->record.arena);
    }
    DL_DELETE(meters->all, meter);
    meters->count--;
    if (meter_user(meter))
        HASH_DEL(meter->tenant->person_meters, meter);
    else
        meter->tenant->meter = NULL;
    timeline_free(&meter->line);
    while (meter->lineages)
        drop_lineage(meter, meter->lineages);
    if (!budgets_withdraw(cluster_budgets(meters->cluster), meter->postings))
        cluster_doubt_sums(meters->cluster);
    free(meter);
}

struct meters *meters_new(struct cluster *cluster) {
    struct meters *meters = calloc(1, sizeof *meters);
    if (meters)
        *meters = (struct meters){cluster_settings(cluster), cluster_pricing(cluster), .cluster = cluster};
    return meters;
}

void meters_free(struct meters *meters) {
    while (meters && meters->all)
        free_meter(meters, meters->all);
    free(meters);
}

bool meters_are_sighted(const struct meters *meters) {
    return meters->sighted;
}

/* The names above its tenant in today's tree. */
static struct strings ancestors_of(const struct meter *meter, const char *room[static TREE_MAX_DEPTH]) {
    struct strings names = {room, 0};
    TREE_EACH_UP (at, &meter->tenant->branch) {
        if (names.count == TREE_MAX_DEPTH)
            break;
        if (at != &meter->tenant->branch)
            names.items[names.count++] = at->name;
    }
    return names;
}

static bool has_moved(const struct meter *meter) {
    const char *room[TREE_MAX_DEPTH];
    return !meter->lineages || !parents_equal(meter->lineages->prev->parents, ancestors_of(meter, room));
}

static bool add_lineage(struct meter *meter, int64_t now_s) {
    const char *room[TREE_MAX_DEPTH];
    struct strings names = ancestors_of(meter, room);
    struct arena arena = {0};
    struct lineage *lineage = ARENA_NEW(&arena, struct lineage, 1), *last = meter->lineages;
    const char **copies = ARENA_NEW(&arena, const char *, names.count);
    for (size_t i = 0; copies && i < names.count; i++)
        copies[i] = arena_strdup(&arena, names.items[i]);
    if (!lineage || arena.failed) {
        arena_free(&arena);
        return false;
    }
    *lineage = (struct lineage){arena, .from = last ? now_s : 0, .parents = {copies, names.count}};
    size_t count = 0;
    for (struct lineage *each = meter->lineages; each; each = each->next, count++)
        last = each;
    if (last && (last->from >= now_s || count > USAGE_MAX_MOVES)) {
        lineage->from = last->from;
        drop_lineage(meter, last);
    }
    DL_APPEND(meter->lineages, lineage);
    meter->news = true;
    return true;
}

/* What would be deleted as soon as it was stored is not dug up. */
static struct timeline *line_of(const struct meters *meters, struct meter *meter) {
    int32_t first = meters->first_month_kept;
    if (!meter->line.from)
        meter->line.from = first > 0 ? day_start(meters->settings->time_zone, first) : 1;
    return &meter->line;
}

/* What has ended, and who was above it before a move, can no longer be seen in the cluster: it is stored at once. */
static int64_t when_to_store(const struct meters *meters, const struct meter *meter) {
    if (meter->first_use == NEVER || !meter->lineages || (meter_user(meter) && !meter->counted))
        return NEVER;
    return min64(min64(timeline_first_fall(&meter->line), lineage_until(meter->lineages)),
                 meter->first_use + meters->settings->usage_interval_ms / SECOND_MS);
}

static bool refresh(struct meters *meters, struct meter *meter, int64_t now_s) {
    struct timeline *line = line_of(meters, meter);
    struct tally use = {0};
    const struct branch *branch = &meter->tenant->branch;
    const char *user = meter_user(meter);
    bool runs = !user || may_count_people(meter->tenant);
    bool ok = (!runs || add_metered(&use, user ? &people_find(branch->people, user)->own : &branch->own)) &&
              timeline_set(line, now_s, &use, SHARE_PLACED);
    tally_free(&use);
    timeline_tidy(line);
    meter->counted |= user && tenant_counts_users(meter->tenant);
    if (!runs && !meter->counted)
        timeline_forget(line, now_s);
    meter->first_use = timeline_first_use(line);
    if (tenants_due(meters->cluster, DUE_PARENT)) /* Half a tree has lineages that no one meant. */
        meters->moved |= !meter->lineages;
    else if (has_moved(meter))
        ok &= add_lineage(meter, now_s);
    while (meter->lineages && meter->lineages->next && meter->lineages->next->from <= meter->first_use) {
        drop_lineage(meter, meter->lineages);
        meter->lineages->from = 0;
    }
    usages_drop_expired(meters, meter);
    meter->store_at = when_to_store(meters, meter);
    meters->round_at_ms = 0;
    return ok && spent_post(meters, meter, now_s);
}

static void mark_moved(struct meters *meters) {
    meters->moved = false;
    for (struct meter *meter = meters->all; meter; meter = meter->next)
        if (has_moved(meter))
            mark(meters, meter);
}

static void turn_the_day(struct meters *meters, int64_t now_s) {
    const struct settings *settings = meters->settings;
    budgets_set_day(cluster_budgets(meters->cluster), settings->time_zone, now_s);
    meters->first_month_kept =
        settings->usage_retention_months ? cluster_period(meters->cluster, PERIOD_MONTH).first : INT32_MIN;
    for (int64_t months = 0; months < settings->usage_retention_months; months++)
        meters->first_month_kept = period_first_day(PERIOD_MONTH, meters->first_month_kept - 1);
    for (struct meter *meter = meters->all; meter; meter = meter->next) {
        meter->news = true;
        mark(meters, meter);
    }
}

/* The time that the meters were blind for. */
struct gap {
    struct meters *meters;
    struct tenant *tenant;
    int64_t from, until;
    const char *user; /* Whose meter is being filled in; NULL for the namespace's. */
};

/* A meter that ran all along would have begun to count a use only when its class was made. */
static int64_t newest_class_at(const struct pricing *pricing, const struct tally *use) {
    int64_t newest_ms = 0;
    for (size_t i = 0; i < pricing->classes.count; i++)
        if (tally_get(use, counters_find(&pricing->counters, pricing->classes.items[i]->name), SHARE_PLACED))
            newest_ms = max64(newest_ms, pricing->classes.items[i]->created_ms);
    return newest_ms / SECOND_MS;
}

static bool fill(struct gap *gap, int64_t at, const struct tally *charge, int sign) {
    at = max64(at, newest_class_at(gap->meters->pricing, charge));
    struct meter *meter = meters_mark(gap->meters, gap->tenant, gap->user);
    if (meter)
        meter->news = true;
    struct tally use = {0};
    bool ok =
        meter && add_metered(&use, charge) &&
        timeline_change(line_of(gap->meters, meter), min64(max64(at, gap->from), gap->until), &use, SHARE_PLACED, sign);
    tally_free(&use);
    return ok;
}

/* What a pod that has ended had on its node. */
static bool price_ended(const struct cluster *cluster, const struct account *account, struct tally *placed) {
    struct arena arena = {0};
    struct tally price = {0};
    struct facts facts;
    bool ok = facts_parse(account->object->facts, &arena, &facts, NULL) &&
              accounts_price_facts(cluster, &facts, &price) &&
              tally_add_share(placed, SHARE_PLACED, &price, SHARE_ALL, 1) &&
              tally_add_share(placed, SHARE_PLACED, &price, SHARE_IN_DOUBT, -1);
    if (ok && pod_is_preemptible(cluster, account->tenant, &facts))
        ok = tally_add_share(placed, SHARE_PLACED_PREEMPTIBLE, &price, SHARE_ALL, 1) &&
             tally_add_share(placed, SHARE_PLACED_PREEMPTIBLE, &price, SHARE_IN_DOUBT, -1);
    tally_free(&price);
    arena_free(&arena);
    return ok;
}

/* A launcher that has ended no longer shows which claims it shared its units with, so it is left out. */
static bool fill_account(struct gap *gap, const struct account *account) {
    const struct stored *object = account->object;
    if (!object || !object->placed_at)
        return true;
    if (!object->charged && (object->launcher || object->ended_at <= max64(gap->from, object->placed_at)))
        return true;
    struct tally price = {0};
    bool ok = object->charged
                  ? account_add_metered(account, &price)
                  : price_ended(gap->meters->cluster, account, &price) && fill(gap, object->ended_at, &price, -1);
    ok = ok && fill(gap, object->placed_at, &price, 1);
    tally_free(&price);
    return ok;
}

/* Takes back what a VM's claims and launchers share, from each time that one of them came to its node. */
static bool fill_group(struct gap *gap, const struct vmi_group *group) {
    bool ok = true;
    for (int64_t at = 0; ok && group->shared.count;) {
        int64_t next = NEVER;
        for (const struct account *account = group->accounts; account; account = account->group_next)
            if (account->object && account->object->placed_at > at)
                next = min64(next, account->object->placed_at);
        if (next == NEVER)
            break;
        struct tally before = {0}, after = {0};
        ok = vmi_group_shared_until(group, gap->user, at, &before) &&
             vmi_group_shared_until(group, gap->user, next, &after) && tally_merge(&after, &before, -1) &&
             fill(gap, next, &after, -1);
        tally_free(&before);
        tally_free(&after);
        at = next;
    }
    return ok;
}

static bool fill_people(struct gap gap) {
    bool ok = true;
    for (const struct account *account = gap.tenant->accounts; ok && account; account = account->hh.next) {
        struct user_name user = facts_user(account->object ? account->object->facts : "");
        ok =
            !*user.text || fill_account(&(struct gap){gap.meters, gap.tenant, gap.from, gap.until, user.text}, account);
    }
    for (const struct vmi_group *group = gap.tenant->vmi_groups; group; group = group->hh.next) {
        for (const struct portion *each = group->shared_portions; ok && each; each = each->next) {
            gap.user = each->user;
            ok = fill_group(&gap, group);
        }
    }
    return ok;
}

/* Without memory for it, a namespace's gap stays empty. */
static void regain_sight(struct meters *meters, int64_t now_s) {
    for (struct tenant *tenant = cluster_tenants(meters->cluster); tenant; tenant = tenant->hh.next) {
        struct gap gap = {meters, tenant, min64(meters->blind_since, now_s), .until = now_s};
        bool ok = true;
        for (const struct account *account = tenant->accounts; ok && account; account = account->hh.next)
            ok = fill_account(&gap, account);
        for (const struct vmi_group *group = tenant->vmi_groups; ok && group; group = group->hh.next)
            ok = fill_group(&gap, group);
        if (!ok && tenant->meter)
            timeline_forget(&tenant->meter->line, now_s);
        if (may_count_people(tenant) && !fill_people(gap))
            for (struct meter *meter = tenant->person_meters; meter; meter = meter->hh.next)
                timeline_forget(&meter->line, now_s);
    }
    meters->sighted = true;
}

static void lose_sight(struct meters *meters, int64_t now_s) {
    meters->sighted = false;
    meters->blind_since = now_s;
    for (struct meter *meter = meters->all; meter; meter = meter->next) {
        if (!timeline_set(&meter->line, now_s, &(struct tally){0}, SHARE_PLACED)) {
            timeline_free(&meter->line);
            timeline_forget(&meter->line, now_s);
        }
        mark(meters, meter);
    }
}

/* Charges that are reckoned anew may have changed, and a meter that could not be made asks for another recount. */
static bool recount(struct meters *meters) {
    bool ok = accounts_recount(meters->cluster);
    meters_take_changes(meters);
    return ok && !cluster_doubts_sums(meters->cluster);
}

int64_t meters_step(struct meters *meters, struct instant now) {
    struct cluster *cluster = meters->cluster;
    int64_t now_s = now.unix_ms / SECOND_MS;
    meters_take_changes(meters);
    for (enum kind kind = 0; kind < KIND_COUNT && meters->sighted; kind++)
        if (kind_info[kind].role == ROLE_CHARGED && settings_watch(meters->settings, kind) &&
            !cluster_is_live(cluster, kind))
            lose_sight(meters, now_s);
    if (!meters->sighted && (!cluster_has_policy(cluster) || !cluster_all_live(cluster)))
        return NEVER;
    bool repriced = prices_take_change(cluster);
    if (tenants_take_new_dates(cluster) || repriced || now_s < cluster_period(cluster, PERIOD_DAY).from ||
        now_s >= cluster_period(cluster, PERIOD_DAY).until)
        turn_the_day(meters, now_s);
    if (meters->moved && !tenants_due(cluster, DUE_PARENT))
        mark_moved(meters);
    if ((meters->sighted && !meters->due) || (!meters->sighted && tenants_due(cluster, DUE_PARENT)))
        return NEVER; /* The engine wakes each minute, and for its parents. */
    if (!recount(meters))
        return now.ms + RETRY_SHORTAGE_MS;
    const struct cluster_questions *ask = cluster_questions(cluster);
    if (!meters->sighted && ask->awaits_slices(ask->context))
        return NEVER; /* The gap is filled once, and a share would be filled in as a whole device. */
    if (!meters->sighted)
        regain_sight(meters, now_s);
    bool rules_were_due = tenants_due(cluster, DUE_LIMITS) || tenants_due(cluster, DUE_PARENT);
    while (meters->due) {
        struct meter *meter = meters->due;
        struct tenant *tenant = meter->tenant;
        if (!refresh(meters, meter, now_s) || !recount(meters))
            return now.ms + RETRY_SHORTAGE_MS;
        DL_DELETE2(meters->due, meter, due_prev, due_next);
        meter->due = false;
        if (meter->records || meter->first_use != NEVER || (meter == tenant->meter && tenant->person_meters))
            continue;
        free_meter(meters, meter);
        if (tenant->meter && !tenant->person_meters)
            mark(meters, tenant->meter);
        if (!tenant->meter && !tenant->namespace)
            tenant_mark(cluster, tenant, DUE_PARENT);
    }
    return !rules_were_due && (tenants_due(cluster, DUE_LIMITS) || tenants_due(cluster, DUE_PARENT)) ? now.ms : NEVER;
}
