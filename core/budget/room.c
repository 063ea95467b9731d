#include "budget/room.h"

#include "base/quantity.h"
#include "budget/guarantees.h"

static int64_t kept_from(const struct budgets *budgets, const struct bound *bound, uint64_t job) {
    return bound->kept.milli && bound->kept.round == budgets_round(budgets, ROUND_OF_KEPT) && bound->kept.job != job
               ? bound->kept.milli
               : 0;
}

static int64_t owed(const struct budgets *budgets, const struct bound *bound) {
    return bound->owed.milli && bound->owed.round == budgets_round(budgets, ROUND_OF_OWED) ? bound->owed.milli : 0;
}

bool room_keep(const struct budgets *budgets, struct bound *bound, const struct charges *charges) {
    int64_t milli = tally_get(&charges->add, bound->counter, SHARE_ALL);
    if (!milli || kept_from(budgets, bound, 0))
        return false;
    bound->kept = (__typeof__(bound->kept)){milli, charges->job, .round = budgets_round(budgets, ROUND_OF_KEPT)};
    return true;
}

void room_stop_keeping(struct branch *tenant, uint64_t job) {
    TREE_EACH_UP (at, tenant)
        for (size_t i = 0; i < at->bound_count; i++)
            if (at->bounds[i].kept.job == job)
                at->bounds[i].kept.milli = 0;
}

void room_owe(const struct budgets *budgets, struct bound *bound, int64_t milli) {
    bound->owed.milli = quantity_add(owed(budgets, bound), milli);
    bound->owed.round = budgets_round(budgets, ROUND_OF_OWED);
}

struct branch *room_child_of(const struct branch *at, struct branch *tenant) {
    struct branch *child = NULL;
    for (; tenant && tenant != at; tenant = tenant->parent)
        child = tenant;
    return child;
}

static bool takes_guarantee(struct branch *tenant, const struct branch *at, const struct bound *bound,
                            const struct charges *charges, enum share share) {
    uint32_t counter = bound->counter;
    int64_t idle = tally_get(&at->below, counter, share), more = tally_get(&charges->add, counter, SHARE_ALL);
    if (!idle)
        return false;
    int64_t use = budget_use(&at->used, &charges->remove, counter, SHARE_ALL);
    if (share == SHARE_FIRM) {
        more -= tally_get(&charges->add, counter, SHARE_PREEMPTIBLE);
        use -=
            tally_get(&at->used, counter, SHARE_PREEMPTIBLE) - tally_get(&charges->remove, counter, SHARE_PREEMPTIBLE);
    }
    int64_t then = more > 0 ? quantity_add(more, guarantees_idle_after(tenant, at, counter, share, more)) : 0;
    return then > idle && quantity_add(max64(0, use), then) > bound->milli;
}

static bool takes_kept_room(const struct budgets *budgets, struct branch *tenant, const struct branch *at,
                            const struct bound *bound, const struct charges *charges) {
    bool fills_in = tally_get(&charges->add, bound->counter, SHARE_PREEMPTIBLE) > 0 ||
                    (charges->ends_ms && charges->ends_ms <= bound->kept.until_ms);
    int64_t spared = quantity_add(owed(budgets, bound), fills_in ? 0 : kept_from(budgets, bound, charges->job));
    if (!spared || charges->reclaims ||
        !budget_exceeds(at, &(struct bound){.counter = bound->counter, .milli = bound->milli - spared}, charges))
        return false;
    const struct branch *child = room_child_of(at, tenant);
    return !guarantee_covers(child ? child : at, !child, &charges->add, &(struct tally){0});
}

struct objection room_object(const struct budgets *budgets, struct branch *tenant, struct branch *at,
                             const struct bound *bound, const struct charges *charges) {
    struct objection found = {.enforcement = ENFORCE_DENY, at, bound};
    if (at->enforcement != ENFORCE_DENY)
        return (struct objection){0};
    if (budget_exceeds(at, bound, charges)) {
        found.reason = REASON_OVER_BUDGET;
        found.message = "over_budget";
    } else if (at->below.count && (takes_guarantee(tenant, at, bound, charges, SHARE_FIRM) ||
                                   takes_guarantee(tenant, at, bound, charges, SHARE_PREEMPTIBLE))) {
        found.reason = REASON_GUARANTEED;
        found.message = "guaranteed_to_others";
    } else if (takes_kept_room(budgets, tenant, at, bound, charges)) {
        found.reason = REASON_ROOM_KEPT;
        found.message = "room_kept";
    } else {
        return (struct objection){0};
    }
    found.used = budget_use(&at->used, &charges->remove, bound->counter, SHARE_ALL);
    found.requested = max64(tally_get(&charges->add, bound->counter, SHARE_ALL),
                            -tally_get(&charges->add, bound->counter, SHARE_PREEMPTIBLE));
    return found;
}

int64_t room_left(const struct budgets *budgets, struct branch *tenant, struct branch *at, const struct bound *bound,
                  bool preemptible, const char **reason) {
    int64_t fits = 0, most = max64(0, bound->milli - bound_use(at, bound));
    *reason = REASON_OVER_BUDGET;
    for (int64_t tried = most; fits < most; tried = most - (most - fits) / 2) {
        struct tally_item items[] = {{bound->counter, SHARE_ALL, tried}, {bound->counter, SHARE_PREEMPTIBLE, tried}};
        struct objection found =
            room_object(budgets, tenant, at, bound, &(struct charges){.add = {items, .count = 1U + preemptible}});
        if (found.tenant) {
            most = tried - 1;
            *reason = found.reason;
        } else {
            fits = tried;
        }
    }
    return fits;
}
