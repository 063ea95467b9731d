/* Hours with whenSpent: Evict. Warns the pods that use them, and evicts those once they are spent. Only the leader
 * remembers whom it has warned, so each new one warns once more. */
#include "cluster/gangs.h"
#include "cluster/pods.h"
#include "controllers/private.h"
#include "controllers/releases.h"
#include "metering/metering.h"

enum { LOOK_EVERY_MS = SECOND_MS, ENDING_S = 10 * 60, WARN_NEW_PODS_EVERY_MS = 10 * SECOND_MS };

/* Times are Unix ms. */
struct spending {
    struct hours_warnings warnings;
    int64_t warned_ms;
    int64_t spent_since_ms, spent_until_ms; /* While it was last seen to have spent hours. */
};

/* One limit on hours, as it stands. */
struct look {
    struct releases *releases;
    struct tenant *tenant;
    const struct bound *bound;
    int64_t now_s, used_s, renews_s;
    bool low, ending;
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
    explain_cause(look->releases->explainer, &asked, &(struct decision){0}, &objection, &text);
    notice.reason = ending ? "HoursEnding" : REASON_HOURS_LOW;
    notice.text = buf_text(&text);
    notice.of_queue = true; /* So that they leave the namespace's allowance to the Events of evictions. */
    client_announce_with_owner(look->releases->cluster, notice, owner);
    buf_free(&text);
}

/* Returns whether any was due. The second is given again if the hours have lasted after all. */
static bool warn(const struct look *look, struct hours_warnings *warnings, struct notice notice, const char *owner) {
    bool low = look->low && look->now_s >= warnings->low_until_s;
    bool ending = look->ending && look->now_s >= warnings->ending_until_s;
    if (low)
        warnings->low_until_s = look->renews_s;
    if (ending)
        warnings->ending_until_s = look->now_s + 2 * (int64_t)ENDING_S;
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

/* A gang goes whole, or its room would let replacements start on hours that are spent. */
static void evict_pod(const struct look *look, struct account *pod) {
    struct cluster *cluster = look->releases->cluster;
    struct eviction eviction = {REASON_HOURS_SPENT, .since_ms = look->tenant->spending->spent_since_ms};
    struct gang *gang = pod->gang && account_is_in_gang(pod) ? pod->gang : NULL;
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

static void evict_all(const struct look *look, struct meters *meters, struct span_of_days period) {
    struct doubt doubt = {look->tenant->name, period_first_day(PERIOD_MONTH, period.first), false};
    meters_each_flaw(meters, note_flaw, &doubt);
    if (doubt.found)
        return;
    struct spending *spending = look->tenant->spending;
    int64_t now_ms = cluster_now(look->releases->cluster).unix_ms;
    if (now_ms > spending->spent_until_ms + MINUTE_MS)
        spending->spent_since_ms = now_ms;
    spending->spent_until_ms = now_ms;
    each_pod(look, evict_pod);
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
    struct notice notice = {KIND_BUDGET, .name = tenant->name, tenant->budget ? tenant->budget->record.uid : NULL};
    bool for_new_pods = now_ms >= spending->warned_ms + WARN_NEW_PODS_EVERY_MS;
    for (size_t i = 0; i < hours->limits.count; i++) {
        const struct bound *bound = &tenant->branch.hours_bounds[i];
        __int128 rate = tally_get(budgets_line(budgets, tenant->name), bound->counter, SHARE_RATE);
        int64_t used_s = budgets_spent(budgets, tenant->name, hours->period, bound->counter, now_s);
        __int128 soon_s = used_s + rate * min64(ENDING_S, period.until - 1 - now_s);
        struct look look = {releases,
                            tenant,
                            bound,
                            now_s,
                            used_s,
                            period.until,
                            hours_are_low(used_s, bound->milli),
                            soon_s >= (__int128)bound->milli * HOUR_S};
        if (rate <= 0)
            continue;
        if (hours_are_spent(used_s / HOUR_S, bound->milli)) {
            evict_all(&look, meters, period);
        } else if (warn(&look, &spending->warnings, notice, "") || (for_new_pods && (look.low || look.ending))) {
            spending->warned_ms = now_ms;
            each_pod(&look, warn_pod);
        }
    }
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
