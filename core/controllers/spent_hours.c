/* Hours with whenSpent: Evict. Warns the pods that use them, and evicts those once they are spent. However that came
 * about, a pod first has its time since the warning. Only the leader remembers whom it has warned, so each new one
 * warns once more. */
#include "base/quantity.h"
#include "cluster/gangs.h"
#include "cluster/pods.h"
#include "controllers/private.h"
#include "controllers/releases.h"
#include "metering/metering.h"
#include "policy/rules.h"

enum { LOOK_EVERY_MS = SECOND_MS, ENDING_S = 10 * 60, WARN_NEW_PODS_EVERY_MS = 10 * SECOND_MS };
enum { WARN_AGAIN_S = 2 * ENDING_S, GRANTS_FORESEEN = 32 };

/* Times are Unix ms. */
struct spending {
    struct hours_warnings warnings;
    int64_t warned_ms;
    int64_t spent_since_ms, spent_until_ms; /* While it was last seen to have spent hours. */
    int64_t calm_ms;                        /* When none were last seen to be ending. */
};

/* The lowest that a limit will be for some time. */
struct lowest {
    int64_t milli;
    int64_t lapse_s; /* When a grant's end makes it so; 0 if it is so now. */
};

/* One limit on hours, as it stands. */
struct look {
    struct releases *releases;
    struct tenant *tenant;
    const struct bound *bound;
    int64_t now_s, used_s, renews_s;
    struct lowest in_period, soon;
    bool low, ending;
    int64_t again_s; /* A warning of the end that holds no longer than this is given again. */
};

static bool spends(const struct look *look, const struct account *pod) {
    if (!pods_may_be_ended(look->releases->cluster, pod) || !pod->object->charged || !pod->object->placed_at)
        return false;
    const char *cursor = NULL;
    const struct account *metered = pod;
    while (metered && tally_get(&metered->charge, look->bound->counter, SHARE_PLACED) <= 0)
        metered = pods_next_claim(pod, &cursor);
    return metered != NULL;
}

static void each_pod(const struct look *look, void (*each)(const struct look *look, struct account *pod)) {
    TREE_EACH_DOWN (at, &look->tenant->branch)
        for (struct account *account = tenant_of(at)->accounts; account; account = account->hh.next)
            if (spends(look, account))
                each(look, account);
}

static void tell(const struct look *look, struct notice notice, const char *owner, bool ending) {
    struct objection objection = {.message = ending ? "hours_ending" : "hours_low",
                                  .tenant = &look->tenant->branch,
                                  look->bound,
                                  look->used_s / HOUR_S,
                                  .of_hours = true};
    struct asked asked = {notice.kind, str_or(notice.namespace, ""), notice.name, .tenant = look->tenant};
    struct buf text = {0};
    struct lowest lowest = ending ? look->soon : look->in_period;
    if (lowest.lapse_s)
        EXPLAIN(look->releases->explainer, &asked, "grant_lapsing", &text, VALUE_TEXT("tenant", look->tenant->name),
                VALUE_TEXT("key", look->bound->key), VALUE_AMOUNT("limit", lowest.milli),
                VALUE_AMOUNT("used", objection.used),
                VALUE_TEXT("lapses", timestamp_format(lowest.lapse_s * SECOND_MS).text));
    else
        explain_cause(look->releases->explainer, &asked, &(struct decision){0}, &objection, &text);
    notice.reason = ending ? "HoursEnding" : REASON_HOURS_LOW;
    notice.text = buf_text(&text);
    notice.of_queue = true; /* So that they leave the namespace's allowance to the Events of evictions. */
    client_announce_with_owner(look->releases->cluster, notice, owner);
    buf_free(&text);
}

/* Returns whether any was due. The first is given again for a grant's end, and the second if the hours have lasted
 * after all. */
static bool warn(const struct look *look, struct hours_warnings *warnings, struct notice notice, const char *owner) {
    int64_t low_until_s = look->in_period.lapse_s ? look->in_period.lapse_s : look->renews_s;
    bool low = look->low && (look->now_s >= warnings->low_until_s ||
                             (look->in_period.lapse_s && low_until_s < warnings->low_until_s));
    bool ending = look->ending && look->again_s >= warnings->ending_until_s;
    if (low)
        warnings->low_until_s = low_until_s;
    if (ending)
        warnings->ending_until_s = look->now_s + WARN_AGAIN_S;
    if (low && notice.uid)
        tell(look, notice, owner, false);
    if (ending && notice.uid)
        tell(look, notice, owner, true);
    return low || ending;
}

static void warn_pod(const struct look *look, struct account *pod) {
    struct eviction_state *state = account_stays(pod) ? evictions_state(pod->object) : NULL;
    if (state)
        warn(look, &state->warnings,
             (struct notice){KIND_POD, pod->tenant->name, account_name(pod), .uid = pod->object->uid},
             pod->object->owner);
}

static struct notice notice_of_budget(const struct tenant *tenant) {
    return (struct notice){KIND_BUDGET, .name = tenant->name, tenant->budget ? tenant->budget->record.uid : NULL};
}

/* Work that has only just started has little to save, so it gets no longer than it had run when it was warned. */
static int64_t spared_until_s(const struct stored *pod, const struct gang *gang) {
    if (!pod->eviction || !pod->eviction->warnings.ending_until_s)
        return 0;
    int64_t warned_s = pod->eviction->warnings.ending_until_s - WARN_AGAIN_S;
    return warned_s + min64(ENDING_S, warned_s - (gang && gang->placed_at ? gang->placed_at : pod->placed_at));
}

/* A gang goes whole, or its room would let replacements start on hours that are spent. */
static void evict_pod(const struct look *look, struct account *pod) {
    struct cluster *cluster = look->releases->cluster;
    struct gang *gang = pod->gang && account_is_in_gang(pod) ? pod->gang : NULL;
    int64_t spared_s = spared_until_s(pod->object, gang);
    if (look->now_s < spared_s)
        return;
    struct eviction eviction = {REASON_HOURS_SPENT,
                                .since_ms = max64(look->tenant->spending->spent_since_ms, spared_s * SECOND_MS)};
    int64_t until_ms = cluster_now(cluster).ms + GANG_STAYS_EVICTED_MS;
    if (!gang) {
        evictions_evict(look->releases, pod, eviction);
    } else if (gang->evicted_until_ms != until_ms) {
        gang_note_eviction(cluster, gang, until_ms);
        for (struct account *member = gang->accounts; member; member = member->group_next)
            if (member->object && member->object->charged)
                evictions_evict(look->releases, member, eviction);
    }
}

struct doubt {
    const char *tenant;
    int32_t first_month;
    bool found;
};

static void note_flaw(void *context, const struct usage_flaw *flaw) {
    struct doubt *doubt = context;
    doubt->found |= flaw->month >= doubt->first_month &&
                    (str_eq(flaw->namespace, doubt->tenant) || strings_have(flaw->parents, doubt->tenant));
}

static void evict_all(struct look *look, struct meters *meters, struct span_of_days period) {
    struct doubt doubt = {look->tenant->name, period_first_day(PERIOD_MONTH, period.first), false};
    meters_each_flaw(meters, note_flaw, &doubt);
    if (doubt.found)
        return;
    struct spending *spending = look->tenant->spending;
    int64_t now_ms = cluster_now(look->releases->cluster).unix_ms;
    if (now_ms > spending->spent_until_ms + MINUTE_MS)
        spending->spent_since_ms = now_ms;
    spending->spent_until_ms = now_ms;
    look->again_s = max64(spending->spent_since_ms / SECOND_MS, spending->calm_ms / SECOND_MS + WARN_AGAIN_S);
    warn(look, &spending->warnings, notice_of_budget(look->tenant), "");
    each_pod(look, warn_pod);
    each_pod(look, evict_pod);
}

struct granted {
    int64_t from_s, until_s, milli;
};

static int64_t granted_at(const struct granted *grants, size_t count, int64_t at_s) {
    int64_t milli = 0;
    for (size_t i = 0; i < count; i++)
        milli = quantity_add(milli, grants[i].from_s <= at_s && at_s < grants[i].until_s ? grants[i].milli : 0);
    return milli;
}

/* Lowers `in_period` and `soon` by the grants that lapse. */
static void foresee(struct look *look) {
    const struct budget *budget = &look->tenant->budget->spec;
    const char *zone = cluster_settings(look->releases->cluster)->time_zone;
    struct granted grants[GRANTS_FORESEEN];
    size_t count = 0;
    for (size_t i = 0; i < budget->grants.count && count < ARRAY_LEN(grants); i++) {
        const struct grant *grant = &budget->grants.items[i];
        int64_t milli = grant_amount(grant->hours, look->bound->key);
        if (milli)
            grants[count++] =
                (struct granted){grant_time_in(zone, grant->from), grant_time_in(zone, grant->until), milli};
    }
    int64_t plain = look->bound->milli - granted_at(grants, count, look->now_s);
    if (rules_bound_grants(look->tenant) && plain != grant_amount(budget->hours.limits, look->bound->key))
        return; /* The policy has set these hours, and may not have added the grants. */
    for (size_t i = 0; i < count; i++) {
        int64_t at_s = grants[i].until_s;
        struct lowest then = {quantity_add(max64(0, plain), granted_at(grants, count, at_s)), at_s};
        if (at_s <= look->now_s || at_s >= look->renews_s)
            continue;
        if (then.milli < look->in_period.milli)
            look->in_period = then;
        if (then.milli < look->soon.milli && at_s <= look->now_s + ENDING_S)
            look->soon = then;
    }
}

static void look_at(struct releases *releases, struct meters *meters, struct tenant *tenant) {
    const struct budgets *budgets = cluster_budgets(releases->cluster);
    const struct hours *hours = &tenant->branch.hours;
    struct span_of_days period = budgets_period(budgets, hours->period);
    int64_t now_ms = cluster_now(releases->cluster).unix_ms, now_s = now_ms / SECOND_MS;
    if (tenant->due != DUE_NOTHING || budget_faulty(&tenant->branch) || now_s < period.from || now_s >= period.until ||
        (!tenant->spending && !(tenant->spending = calloc(1, sizeof *tenant->spending))))
        return;
    struct spending *spending = tenant->spending;
    bool for_new_pods = now_ms >= spending->warned_ms + WARN_NEW_PODS_EVERY_MS, calm = true;
    for (size_t i = 0; i < hours->limits.count; i++) {
        const struct bound *bound = &tenant->branch.hours_bounds[i];
        __int128 rate = tally_get(budgets_line(budgets, tenant->name), bound->counter, SHARE_RATE);
        if (rate <= 0)
            continue;
        int64_t used_s = budgets_spent(budgets, tenant->name, hours->period, bound->counter, now_s);
        __int128 soon_s = used_s + rate * min64(ENDING_S, period.until - 1 - now_s);
        struct lowest limit = {.milli = bound->milli};
        struct look look = {releases, tenant, bound, now_s, used_s, period.until, limit, limit, .again_s = now_s};
        bool spent = hours_are_spent(used_s / HOUR_S, bound->milli);
        if (tenant->budget && !spent)
            foresee(&look);
        look.low = !spent && hours_are_low(used_s, look.in_period.milli);
        look.ending = spent || soon_s >= (__int128)look.soon.milli * HOUR_S;
        calm &= !look.ending;
        if (spent) {
            evict_all(&look, meters, period);
        } else if (warn(&look, &spending->warnings, notice_of_budget(tenant), "") ||
                   (for_new_pods && (look.low || look.ending))) {
            spending->warned_ms = now_ms;
            each_pod(&look, warn_pod);
        }
    }
    if (calm)
        spending->calm_ms = now_ms;
}

int64_t spent_hours_step(struct releases *releases, struct meters *meters) {
    struct tenant *tenant = tenants_listed(releases->cluster, WITH_HOURS_THAT_EVICT);
    int64_t now_ms = cluster_now(releases->cluster).ms;
    if (!tenant || now_ms < releases->hours_at_ms)
        return tenant ? releases->hours_at_ms : NEVER;
    for (; tenant; tenant = tenant->lists[WITH_HOURS_THAT_EVICT].next)
        look_at(releases, meters, tenant);
    return releases->hours_at_ms = now_ms + LOOK_EVERY_MS;
}
