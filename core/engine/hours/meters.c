#include "engine/hours/meters.h"

#include "engine/cache/guests.h"
#include "engine/hours/spent.h"
#include "engine/policy/rules.h"
#include "engine/pools/pools.h"

static void mark(struct meters *meters, struct meter *meter) {
    if (!meter->due)
        DL_APPEND2(meters->due, meter, due_prev, due_next);
    meter->due = true;
}

void meters_mark(struct engine *engine, struct tenant *tenant) {
    if (!tenant->meter && (tenant->meter = calloc(1, sizeof *tenant->meter))) {
        *tenant->meter = (struct meter){tenant, .first_use = NEVER, .store_at = NEVER};
        DL_APPEND(engine->meters.all, tenant->meter);
        engine->meters.count++;
    }
    if (tenant->meter)
        mark(&engine->meters, tenant->meter);
    else
        engine->recount = true; /* Which comes here again. */
}

/* Without memory for it, the charge ends now. */
void meters_end_at(struct engine *engine, const struct account *account, int64_t at) {
    struct meter *meter = account->tenant->meter;
    if (!meter)
        return;
    timeline_tidy(&meter->line);
    at = max64(max64(at, account->object->placed_at),
               timeline_covers_since(&meter->line, &account->charge, SHARE_PLACED));
    if (at >= engine->now.unix_ms / SECOND_MS)
        return;
    timeline_change(&meter->line, at, &account->charge, SHARE_PLACED, -1);
    meter->news = true;
    mark(&engine->meters, meter);
}

static void drop_lineage(struct meter *meter, struct lineage *lineage) {
    DL_DELETE2(meter->lineages, lineage, prev, next);
    arena_free(&lineage->arena);
}

static void free_meter(struct engine *engine, struct meter *meter) {
    for (struct usage_record *record = meter->records, *next; record; record = next) {
        next = record->next;
        arena_free(&record->record.arena);
    }
    DL_DELETE(engine->meters.all, meter);
    engine->meters.count--;
    meter->tenant->meter = NULL;
    timeline_free(&meter->line);
    while (meter->lineages)
        drop_lineage(meter, meter->lineages);
    spent_withdraw(engine, meter);
    free(meter);
}

void meters_free(struct engine *engine) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next)
        if (tenant->meter)
            free_meter(engine, tenant->meter);
}

int64_t meters_used(const struct engine *engine, const struct tenant *tenant, enum period period, uint32_t counter) {
    const struct tally *line = spent_line(engine, tenant);
    __int128 milli = tally_exact(line, counter, period_share(period)) +
                     tally_exact(line, counter, SHARE_RATE) * (engine->now.unix_ms / SECOND_MS);
    return milli < 0 ? 0 : milli > INT64_MAX ? INT64_MAX : (int64_t)milli;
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
static struct timeline *line_of(const struct engine *engine, struct meter *meter) {
    int32_t first = engine->meters.first_month_kept;
    if (!meter->line.from)
        meter->line.from = first > 0 ? day_start(engine->settings->time_zone, first) : 1;
    return &meter->line;
}

/* What has ended, and who was above it before a move, can no longer be seen in the cluster: it is stored at once. */
static int64_t when_to_store(const struct engine *engine, const struct meter *meter) {
    if (meter->first_use == NEVER || !meter->lineages)
        return NEVER;
    return min64(min64(timeline_first_fall(&meter->line), lineage_until(meter->lineages)),
                 meter->first_use + engine->settings->usage_interval_ms / SECOND_MS);
}

static bool refresh(struct engine *engine, struct meter *meter, int64_t now_s) {
    struct timeline *line = line_of(engine, meter);
    bool ok = timeline_set(line, now_s, &meter->tenant->branch.own, SHARE_PLACED);
    timeline_tidy(line);
    meter->first_use = timeline_first_use(line);
    if (engine->parents_due) /* Half a tree has lineages that no one meant. */
        engine->meters.moved |= !meter->lineages;
    else if (has_moved(meter))
        ok &= add_lineage(meter, now_s);
    while (meter->lineages && meter->lineages->next && meter->lineages->next->from <= meter->first_use) {
        drop_lineage(meter, meter->lineages);
        meter->lineages->from = 0;
    }
    usages_drop_expired(engine, meter);
    meter->store_at = when_to_store(engine, meter);
    engine->meters.round_at_ms = 0;
    return ok && spent_post(engine, meter, now_s);
}

static void mark_moved(struct meters *meters) {
    meters->moved = false;
    for (struct meter *meter = meters->all; meter; meter = meter->next)
        if (has_moved(meter))
            mark(meters, meter);
}

static void turn_the_day(struct engine *engine, int64_t now_s) {
    const struct settings *settings = engine->settings;
    struct meters *meters = &engine->meters;
    int32_t today = day_at(settings->time_zone, now_s);
    for (enum period period = 0; period < PERIOD_COUNT; period++) {
        int32_t first = period_first_day(period, today), next = period_next(period, today);
        meters->periods[period] = (struct span_of_days){first, next, day_start(settings->time_zone, first),
                                                        day_start(settings->time_zone, next)};
    }
    meters->first_month_kept = settings->usage_retention_months ? meters->periods[PERIOD_MONTH].first : INT32_MIN;
    for (int64_t months = 0; months < settings->usage_retention_months; months++)
        meters->first_month_kept = period_first_day(PERIOD_MONTH, meters->first_month_kept - 1);
    for (struct meter *meter = meters->all; meter; meter = meter->next) {
        meter->news = true;
        mark(meters, meter);
    }
}

/* The time that the meters were blind for. */
struct gap {
    struct engine *engine;
    struct tenant *tenant;
    int64_t from, until;
};

/* A meter that ran all along would have begun to count a use only when its class was made. */
static int64_t newest_class_at(const struct tariff *tariff, const struct tally *use, enum share share) {
    int64_t newest_ms = 0;
    for (size_t i = 0; i < tariff->classes.count; i++)
        if (tally_get(use, counters_find(&tariff->counters, tariff->classes.items[i]->name), share))
            newest_ms = max64(newest_ms, tariff->classes.items[i]->created_ms);
    return newest_ms / SECOND_MS;
}

static bool fill(struct gap *gap, int64_t at, const struct tally *use, enum share share, int sign) {
    at = max64(at, newest_class_at(&gap->engine->tariff, use, share));
    meters_mark(gap->engine, gap->tenant);
    struct meter *meter = gap->tenant->meter;
    if (meter)
        meter->news = true;
    return meter &&
           timeline_change(line_of(gap->engine, meter), min64(max64(at, gap->from), gap->until), use, share, sign);
}

/* A launcher that has ended no longer shows which claims it shared its units with, so it is left out. */
static bool fill_account(struct gap *gap, const struct account *account) {
    const struct stored *object = account->object;
    if (!object || !object->placed_at)
        return true;
    if (object->charged)
        return fill(gap, object->placed_at, &account->charge, SHARE_PLACED, 1);
    if (object->launcher || object->ended_at <= max64(gap->from, object->placed_at))
        return true;
    struct tally price = {0};
    bool ok = accounts_price(gap->engine, object->facts, &price);
    for (uint32_t i = 0, count = price.count; ok && i < count; i++) {
        struct tally_item item = price.items[i];
        if (item.share == SHARE_ALL)
            ok = tally_add(&price, item.counter, SHARE_PLACED,
                           item.milli - tally_exact(&price, item.counter, SHARE_IN_DOUBT));
    }
    ok = ok && fill(gap, object->ended_at, &price, SHARE_PLACED, -1) &&
         fill(gap, object->placed_at, &price, SHARE_PLACED, 1);
    tally_free(&price);
    return ok;
}

/* Takes back what a VM's claims and launchers share, from each time that one of them came to its node. */
static bool fill_guest(struct gap *gap, const struct guest *guest) {
    bool ok = true;
    for (int64_t at = 0; ok && guest->shared.count;) {
        int64_t next = NEVER;
        for (const struct account *account = guest->accounts; account; account = account->guest_next)
            if (account->object && account->object->placed_at > at)
                next = min64(next, account->object->placed_at);
        if (next == NEVER)
            break;
        struct tally before = {0}, after = {0};
        ok = guest_shared_until(guest, at, &before) && guest_shared_until(guest, next, &after) &&
             tally_merge(&after, &before, -1) && fill(gap, next, &after, SHARE_PLACED, -1);
        tally_free(&before);
        tally_free(&after);
        at = next;
    }
    return ok;
}

/* Without memory for it, a namespace's gap stays empty. */
static void regain_sight(struct engine *engine, int64_t now_s) {
    for (struct tenant *tenant = engine->tenants; tenant; tenant = tenant->hh.next) {
        struct gap gap = {engine, tenant, min64(engine->meters.blind_since, now_s), now_s};
        bool ok = true;
        for (const struct account *account = tenant->accounts; ok && account; account = account->hh.next)
            ok = fill_account(&gap, account);
        for (const struct guest *guest = tenant->guests; ok && guest; guest = guest->hh.next)
            ok = fill_guest(&gap, guest);
        if (!ok && tenant->meter)
            timeline_forget(&tenant->meter->line, now_s);
    }
    engine->meters.sighted = true;
}

static void lose_sight(struct engine *engine, int64_t now_s) {
    struct meters *meters = &engine->meters;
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

int64_t meters_step(struct engine *engine, struct instant now) {
    struct meters *meters = &engine->meters;
    int64_t now_s = now.unix_ms / SECOND_MS;
    for (enum kind kind = 0; kind < KIND_COUNT && meters->sighted; kind++)
        if (kind_info[kind].role == ROLE_CHARGED && engine_watches(engine, kind) && !engine->caches[kind].live)
            lose_sight(engine, now_s);
    if (!meters->sighted && (!engine->policy || !engine_caches_live(engine)))
        return NEVER;
    if (now_s < meters->periods[PERIOD_DAY].from || now_s >= meters->periods[PERIOD_DAY].until)
        turn_the_day(engine, now_s);
    if (meters->moved && !engine->parents_due)
        mark_moved(meters);
    if ((meters->sighted && !meters->due) || (!meters->sighted && engine->parents_due))
        return NEVER; /* The engine wakes each minute, and for its parents. */
    if (!accounts_recount(engine))
        return now.ms + RETRY_SHORTAGE_MS;
    if (!meters->sighted && engine->pools->metered_by_slices && pools_state(engine, NULL) == POOLS_LOADING)
        return NEVER; /* The gap is filled once, and a share would be filled in as a whole device. */
    if (!meters->sighted)
        regain_sight(engine, now_s);
    bool rules_were_due = engine->limits_due || engine->parents_due;
    while (meters->due) {
        struct meter *meter = meters->due;
        struct tenant *tenant = meter->tenant;
        if (!refresh(engine, meter, now_s) || !accounts_recount(engine))
            return now.ms + RETRY_SHORTAGE_MS;
        DL_DELETE2(meters->due, meter, due_prev, due_next);
        meter->due = false;
        if (meter->records || meter->first_use != NEVER)
            continue;
        free_meter(engine, meter);
        if (!tenant->namespace)
            rules_mark_tenant(engine, tenant);
    }
    return !rules_were_due && (engine->limits_due || engine->parents_due) ? now.ms : NEVER;
}
