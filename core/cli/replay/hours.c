/* hours.c: what each namespace adds to the hours spent. The operator's meters keep only what they can store. */
#include "cli/replay/private.h"

static void post(struct play *play, struct namespace *namespace) {
    const char *names[TREE_MAX_DEPTH];
    struct strings parents = {names, 0};
    TREE_EACH_UP (at, &namespace->tenant->branch)
        if (at != &namespace->tenant->branch && parents.count < TREE_MAX_DEPTH)
            names[parents.count++] = at->name;
    struct tally line = {0};
    struct posting *old = namespace->postings;
    namespace->postings = NULL;
    play->failed |= !tally_merge(&line, &namespace->hours, 1) ||
                    !budgets_post(play->budgets, &namespace->postings, namespace->tenant->name, NULL, parents, &line);
    play->failed |= !budgets_withdraw(play->budgets, old);
    tally_free(&line);
}

/* Whether a tenant from `from` up, and below `end`, has the period. */
static bool has_period_below(struct branch *from, const struct branch *end, enum period period) {
    for (const struct branch *at = from; at != end; at = at->parent) {
        struct periods periods = branch_periods(at);
        for (size_t i = 0; i < periods.count; i++)
            if (periods.items[i] == period)
                return true;
    }
    return false;
}

/* The line is right only within the dates. Outside them the limit is 0. */
static void change_rate_within_dates(struct play *play, struct namespace *namespace, uint32_t counter, __int128 rate) {
    TREE_EACH_UP (at, &namespace->tenant->branch) {
        struct periods periods = branch_periods(at);
        for (size_t i = 0; i < periods.count; i++) {
            enum period period = periods.items[i];
            if (!period_has_dates(period) || has_period_below(&namespace->tenant->branch, at, period))
                continue;
            int64_t since = max64(play->now_ms / SECOND_MS, budgets_period(play->budgets, period).from);
            play->failed |= !tally_add(&namespace->hours, counter, period_rate_share(period), rate) ||
                            !tally_add(&namespace->hours, counter, period_share(period), -rate * since);
        }
    }
}

static void change_rate(struct play *play, struct namespace *namespace, uint32_t counter, __int128 rate) {
    if (!rate)
        return;
    play->failed |= !tally_add(&namespace->hours, counter, SHARE_RATE, rate);
    change_rate_within_dates(play, namespace, counter, rate);
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        play->failed |=
            !tally_add(&namespace->hours, counter, period_share(period), -rate * (play->now_ms / SECOND_MS));
}

void hours_change_rate(struct play *play, const struct live *live, int sign) {
    struct namespace *namespace = live->cost->namespace;
    for (uint32_t i = 0; i < live->charge.count; i++) {
        const struct tally_item *item = &live->charge.items[i];
        if (item->share != SHARE_ALL)
            continue;
        __int128 cost = budgets_cost_rate(play->budgets, &live->charge, item->counter);
        change_rate(play, namespace, item->counter, item->milli * sign);
        change_rate(play, namespace, item->counter | MONEY_COUNTER, cost * sign);
        change_rate(play, namespace, MONEY_COUNTER, cost * sign);
    }
    post(play, namespace);
}

/* No rate has changed since the new period began. */
static void begin_period(struct play *play, struct namespace *namespace, enum period period) {
    struct tally change = {0};
    bool ok = tally_add_share(&change, period_share(period), &namespace->hours, period_share(period), -1);
    for (uint32_t i = 0; i < namespace->hours.count; i++) {
        const struct tally_item *item = &namespace->hours.items[i];
        ok &= item->share != SHARE_RATE || tally_add(&change, item->counter, period_share(period),
                                                     -item->milli * budgets_period(play->budgets, period).from);
    }
    play->failed |= !ok || !tally_merge(&namespace->hours, &change, 1);
    tally_free(&change);
    post(play, namespace);
}

void hours_turn_day(struct play *play) {
    int64_t now_s = play->now_ms / SECOND_MS, until[PERIOD_COUNT];
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        until[period] = budgets_period(play->budgets, period).until;
    if (now_s < until[PERIOD_DAY])
        return;
    budgets_set_day(play->budgets, cluster_settings(play->cluster)->time_zone, now_s);
    for (enum period period = 0; period < PERIOD_COUNT; period++)
        for (size_t i = 0; now_s >= until[period] && i < play->trace->tenant_count; i++)
            begin_period(play, play->namespaces[i], period);
}

static void evict_below(struct play *play, struct branch *tenant, uint32_t counter) {
    TREE_EACH_DOWN (at, tenant) {
        const struct namespace *namespace = index_find(&play->index, at, "");
        struct live *live, *next;
        DL_FOREACH_SAFE (namespace ? namespace->charged : NULL, live, next)
            if (live->state == LIVE_RUNNING && tally_get(&live->charge, counter, SHARE_ALL) > 0 &&
                !settings_exempt(cluster_settings(play->cluster), at->name))
                live_evict(play, live);
    }
}

int64_t hours_evict(struct play *play) {
    int64_t now_s = play->now_ms / SECOND_MS, next_ms = NEVER;
    for (struct tenant *tenant = tenants_listed(play->cluster, WITH_HOURS_THAT_EVICT); tenant;
         tenant = tenant->lists[WITH_HOURS_THAT_EVICT].next) {
        const struct hours *hours = &tenant->branch.hours;
        for (size_t i = 0; i < hours->limits.count; i++) {
            const struct bound *bound = &tenant->branch.hours_bounds[i];
            int64_t rate = tally_get(budgets_line(play->budgets, tenant->name), bound->counter, SHARE_RATE);
            int64_t used = budgets_spent(play->budgets, tenant->name, hours->period, bound->counter, now_s);
            if (rate <= 0)
                continue;
            __int128 left_s = ((__int128)bound->milli * HOUR_S - used + rate - 1) / rate;
            if (hours_are_spent(used / HOUR_S, bound->milli))
                evict_below(play, &tenant->branch, bound->counter);
            else
                next_ms = min64(next_ms, (now_s + (int64_t)(left_s < DAY_S ? left_s : DAY_S)) * SECOND_MS);
        }
    }
    return next_ms;
}
