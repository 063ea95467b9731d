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

bool room_is_owed(const struct budgets *budgets, struct branch *tenant) {
    TREE_EACH_UP (at, tenant)
        if (at->owed_round == budgets_round(budgets, ROUND_OF_OWED))
            return true;
    return false;
}

struct branch *room_child_of(const struct branch *at, struct branch *tenant) {
    struct branch *child = NULL;
    for (; tenant && tenant != at; tenant = tenant->parent)
        child = tenant;
    return child;
}

static bool takes_share(struct branch *tenant, struct branch *at, const struct bound *bound,
                        const struct charges *charges, int64_t beside, enum share share) {
    uint32_t counter = bound->counter;
    int64_t more = tally_get(&charges->add, counter, SHARE_ALL);
    int64_t use = budget_use(&at->used, &charges->remove, counter, SHARE_ALL);
    if (share == SHARE_FIRM) {
        more -= tally_get(&charges->add, counter, SHARE_PREEMPTIBLE);
        use -= budget_use(&at->used, &charges->remove, counter, SHARE_PREEMPTIBLE);
    }
    if (more <= 0)
        return false;
    more = quantity_add(more, beside);
    int64_t then = quantity_add(more, guarantees_idle_after(tenant, at, counter, share, more, charges->plans));
    return quantity_add(max64(0, use), then) > bound->milli &&
           then > guarantees_idle_after(at, at, counter, share, 0, charges->plans);
}

/* With `beside` more of the same in that tenant. */
static bool takes_guarantee(struct branch *tenant, struct branch *at, const struct bound *bound,
                            const struct charges *charges, int64_t beside) {
    return at->below.count && (takes_share(tenant, at, bound, charges, beside, SHARE_FIRM) ||
                               takes_share(tenant, at, bound, charges, beside, SHARE_PREEMPTIBLE));
}

static bool takes_from(struct branch *tenant, struct branch *at, const struct bound *bound,
                       const struct charges *charges, int64_t spared) {
    struct bound less = {.counter = bound->counter, .milli = bound->milli - spared};
    return spared && (budget_exceeds(at, &less, charges) || takes_guarantee(tenant, at, &less, charges, 0));
}

/* What is owed to a job may be an idle guarantee above both, and to use that raises no sum. */
static bool shares_owed_room(const struct budgets *budgets, struct branch *tenant, struct branch *at,
                             const struct bound *bound, const struct charges *charges) {
    int64_t due = owed(budgets, bound);
    return due && tenant != at && room_child_of(at, tenant)->owed_round == budgets_round(budgets, ROUND_OF_OWED) &&
           takes_guarantee(tenant, at, bound, charges, due);
}

/* A guarantee that a job is taking room back for is that job's, so it lets no other pass what is owed. Nor does one on
 * another key, unless the whole limit is owed only because nodes are being cleared. */
static bool takes_kept_room(const struct budgets *budgets, struct branch *tenant, struct branch *at,
                            const struct bound *bound, const struct charges *charges) {
    static const struct tally nothing;
    bool fills_in = tally_get(&charges->add, bound->counter, SHARE_PREEMPTIBLE) > 0 ||
                    (charges->ends_ms && charges->ends_ms <= bound->kept.until_ms);
    int64_t due = owed(budgets, bound), kept = fills_in ? 0 : kept_from(budgets, bound, charges->job);
    bool shares = shares_owed_room(budgets, tenant, at, bound, charges);
    if (charges->reclaims || !(shares || takes_from(tenant, at, bound, charges, quantity_add(due, kept))))
        return false;
    bool within = tenant == at && guarantee_covers(at, true, &charges->add, &nothing);
    for (const struct branch *each = tenant; each != at; each = each->parent) {
        if (!guarantee_covers(each, false, &charges->add, &nothing))
            continue;
        if (each->owed_round != budgets_round(budgets, ROUND_OF_OWED) &&
            (guaranteed_to(each, false, bound->counter) || due >= bound->milli))
            return false;
        within = true;
    }
    return !within || shares || takes_from(tenant, at, bound, charges, due);
}

struct objection room_object(const struct budgets *budgets, struct branch *tenant, struct branch *at,
                             const struct bound *bound, const struct charges *charges) {
    struct objection found = {.enforcement = ENFORCE_DENY, at, bound};
    if (at->enforcement != ENFORCE_DENY)
        return (struct objection){0};
    if (budget_exceeds(at, bound, charges)) {
        found.reason = REASON_OVER_BUDGET;
        found.message = "over_budget";
    } else if (takes_guarantee(tenant, at, bound, charges, 0)) {
        found.reason = REASON_GUARANTEED;
        found.message = "guaranteed_to_others";
    } else if (takes_kept_room(budgets, tenant, at, bound, charges)) {
        found.reason = REASON_ROOM_KEPT;
        found.message = "room_kept";
    } else {
        return (struct objection){0};
    }
    found.used = budget_use(&at->used, &charges->remove, bound->counter, SHARE_ALL);
    found.requested = charges_requested(charges, bound->counter);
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
