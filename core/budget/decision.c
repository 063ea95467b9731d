#include "budget/decision.h"

#include "base/quantity.h"
#include "budget/room.h"

enum { HOURS_LOW_PERCENT = 80 };

struct question {
    const struct budgets *budgets;
    struct branch *tenant;
    const struct charges *charges;
    int64_t now_s;
    const char *user; /* It is about that person's limits, and not the tenants' own. */
    bool money;       /* It is about spend, and not about hours. */
};

int64_t budget_use(const struct tally *use, const struct tally *remove, uint32_t counter, enum share share) {
    __int128 milli = tally_exact(use, counter, share) - tally_exact(remove, counter, share);
    return milli < 0 ? 0 : milli > INT64_MAX ? INT64_MAX : (int64_t)milli;
}

const char *budget_own_fault(const struct branch *tenant) {
    return str_or(tenant->fault, tenant->depth > TREE_MAX_DEPTH ? "the tenant tree is more than 64 levels deep" : NULL);
}

struct branch *budget_faulty(struct branch *tenant) {
    TREE_EACH_UP (at, tenant)
        if (budget_own_fault(at))
            return at;
    return NULL;
}

static struct objection check_faults(const struct question *question) {
    struct branch *faulty = budget_faulty(question->tenant);
    return (struct objection){REASON_UNAVAILABLE, "budgets_unavailable",
                              faulty ? budgets_cap(question->budgets) : ENFORCE_UNSET, .tenant = faulty};
}

int64_t charges_requested(const struct charges *charges, uint32_t counter) {
    return max64(tally_get(&charges->add, counter, SHARE_ALL), -tally_get(&charges->add, counter, SHARE_PREEMPTIBLE));
}

/* Work that is only made firm is in use already, and must fit beside the other firm work. */
bool use_exceeds(const struct tally *used, const struct bound *bound, const struct charges *charges) {
    int64_t more = tally_get(&charges->add, bound->counter, SHARE_ALL);
    int64_t made_firm = more ? 0 : -tally_get(&charges->add, bound->counter, SHARE_PREEMPTIBLE);
    if (more <= 0 && made_firm <= 0)
        return false;
    int64_t use = budget_use(used, &charges->remove, bound->counter, SHARE_ALL);
    use -= more ? 0 : budget_use(used, &charges->remove, bound->counter, SHARE_PREEMPTIBLE);
    return quantity_add(use, more + made_firm) > bound->milli;
}

bool budget_exceeds(const struct branch *tenant, const struct bound *bound, const struct charges *charges) {
    return use_exceeds(&tenant->used, bound, charges);
}

static struct objection check_room(const struct question *question) {
    TREE_EACH_UP (at, question->tenant) {
        for (size_t i = 0; i < at->bound_count; i++) {
            struct objection found =
                room_object(question->budgets, question->tenant, at, &at->bounds[i], question->charges);
            if (found.enforcement == ENFORCE_DENY && !str_eq(found.reason, REASON_OVER_BUDGET))
                return found;
        }
    }
    return (struct objection){0};
}

static struct objection over_limit(struct branch *tenant, const char *user, const struct bound *bound, int64_t used,
                                   int64_t requested) {
    return (struct objection){user ? REASON_PERSONAL_LIMIT : REASON_OVER_BUDGET,
                              user ? "over_personal_limit" : "over_budget",
                              tenant->enforcement,
                              tenant,
                              bound,
                              used,
                              requested,
                              .user = user};
}

static struct objection smaller_limit(struct branch *tenant, const char *user, const struct tally *price) {
    TREE_EACH_UP (at, tenant) {
        struct scope scope = scope_of(at, user);
        for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < scope.bound_count; i++) {
            const struct bound *bound = &scope.bounds[i];
            int64_t wanted = tally_get(price, bound->counter, SHARE_ALL);
            if (wanted > bound->milli)
                return over_limit(at, user, bound, tally_get(scope.used, bound->counter, SHARE_ALL), wanted);
        }
    }
    return (struct objection){0};
}

struct objection budget_too_small(struct branch *tenant, const char *user, const struct tally *price) {
    struct objection found = smaller_limit(tenant, user, price);
    return found.tenant || !user ? found : smaller_limit(tenant, NULL, price);
}

enum when_full when_full_of(struct branch *tenant) {
    TREE_EACH_UP (at, tenant)
        if (at->when_full)
            return at->when_full;
    return WHEN_FULL_UNSET;
}

bool budget_waits(const struct budgets *budgets, struct branch *tenant) {
    return when_full_of(tenant) == WHEN_FULL_WAIT && budget_firmest(budgets, tenant).enforcement == ENFORCE_DENY;
}

const struct branch *budget_max_runtime(struct branch *tenant) {
    const struct branch *found = NULL;
    TREE_EACH_UP (at, tenant && tenant->depth <= TREE_MAX_DEPTH ? tenant : NULL) /* A deeper one is refused. */
        if (at->max_runtime_s && (!found || at->enforcement > found->enforcement ||
                                  (at->enforcement == found->enforcement && at->max_runtime_s < found->max_runtime_s)))
            found = at;
    return found;
}

/* The nearest limit that would be passed, among the firmest that would. */
static struct objection check_limits(const struct question *question) {
    const struct tally *remove = &question->charges->remove;
    struct objection found = {0};
    TREE_EACH_UP (at, question->tenant) {
        struct scope scope = scope_of(at, question->user);
        for (size_t i = 0; i < scope.bound_count; i++) {
            const struct bound *bound = &scope.bounds[i];
            if (at->enforcement < found.enforcement || !use_exceeds(scope.used, bound, question->charges))
                continue;
            int64_t used = budget_use(scope.used, remove, bound->counter, SHARE_ALL);
            int64_t more = charges_requested(question->charges, bound->counter);
            int64_t leaving = quantity_add(budget_use(scope.used, remove, bound->counter, SHARE_TERMINATING),
                                           budget_use(scope.used, remove, bound->counter, SHARE_HELD));
            if (!found.tenant || at->enforcement > found.enforcement ||
                (at == found.tenant && bound->counter == found.bound->counter && bound->milli < found.bound->milli)) {
                bool passing = at != found.tenant || found.passing;
                found = over_limit(at, question->user, bound, used, more);
                found.passing = passing;
            }
            found.passing &= quantity_add(used - min64(used, leaving), more) <= bound->milli;
        }
    }
    return found;
}

bool hours_are_low(int64_t used_s, int64_t limit) {
    return (__int128)used_s * 100 >= (__int128)limit * HOUR_S * HOURS_LOW_PERCENT;
}

bool hours_apply(const struct bound *hours, const struct tally *price) {
    return tally_get(price, hours->counter, SHARE_ALL) > 0 || tally_get(price, hours->stand_in, SHARE_ALL) > 0;
}

static bool draws_on(const struct question *question, const struct bound *bound, const struct tally *price) {
    return question->money ? spend_applies(question->budgets, bound, price) : hours_apply(bound, price);
}

static struct objection check_hours(const struct question *question) {
    struct objection found = {0};
    TREE_EACH_UP (at, question->tenant) {
        struct scope scope = question->money ? spend_scope(at) : scope_of(at, question->user);
        for (size_t i = 0; i < scope.hours->limits.count; i++) {
            const struct bound *bound = &scope.hours_bounds[i];
            if (!draws_on(question, bound, &question->charges->add) &&
                !draws_on(question, bound, &question->charges->start))
                continue;
            int64_t used = budgets_spent(question->budgets, spender_name(at->name, question->user).text,
                                         scope.hours->period, bound->counter, question->now_s);
            bool spent = hours_are_spent(used / HOUR_S, bound->milli);
            bool low = hours_are_low(used, bound->milli);
            enum enforcement enforcement = spent                                             ? scope.hours->enforcement
                                           : low && scope.hours->enforcement >= ENFORCE_WARN ? ENFORCE_WARN
                                                                                             : ENFORCE_UNSET;
            if (enforcement > found.enforcement || (enforcement == found.enforcement && spent && found.notice))
                found = (struct objection){!spent           ? REASON_HOURS_LOW
                                           : question->user ? REASON_PERSONAL_HOURS
                                                            : REASON_HOURS_SPENT,
                                           spent ? "hours_spent" : "hours_low",
                                           enforcement,
                                           at,
                                           bound,
                                           used / HOUR_S,
                                           .of_hours = true,
                                           .notice = !spent,
                                           .user = question->user};
        }
    }
    return found;
}

static struct objection check_spend(const struct question *question) {
    struct question of_money = *question;
    of_money.money = true;
    struct objection found = check_hours(&of_money);
    found.reason = found.notice ? REASON_MONEY_LOW : REASON_MONEY_SPENT;
    found.message = found.notice ? "money_low" : "money_spent";
    return found;
}

static struct objection for_person(struct objection (*rule)(const struct question *), const struct question *question) {
    struct charges charges = *question->charges;
    if (!charges.user)
        return (struct objection){0};
    charges.add = charges.user_add ? *charges.user_add : charges.add;
    return rule(
        &(struct question){question->budgets, question->tenant, &charges, question->now_s, .user = charges.user});
}

static struct objection check_personal_limits(const struct question *question) {
    return for_person(check_limits, question);
}

static struct objection check_personal_hours(const struct question *question) {
    return for_person(check_hours, question);
}

/* A rule that has nothing against the charges leaves the enforcement unset. */
static struct objection (*const rules[])(const struct question *) = {
    check_faults, check_room, check_limits, check_personal_limits, check_hours, check_personal_hours, check_spend};
_Static_assert(ARRAY_LEN(rules) <= BUDGET_MAX_RULES, "a decision has room for an objection of each rule");

struct decision budget_decide(const struct budgets *budgets, struct branch *tenant, struct charges charges,
                              int64_t now_s) {
    struct decision decision = {.charges = charges};
    for (size_t i = 0; i < ARRAY_LEN(rules); i++) {
        struct objection objection = rules[i](&(struct question){budgets, tenant, &charges, .now_s = now_s});
        if (objection.enforcement != ENFORCE_UNSET)
            decision.objections[decision.count++] = objection;
    }
    return decision;
}

/* Of two that are equally firm, a fault comes first, since the other may rest on it. Otherwise the later rule does. */
const struct objection *decision_gravest(const struct decision *decision) {
    const struct objection *gravest = NULL;
    for (const struct objection *each = decision->objections; each != decision->objections + decision->count; each++)
        if (!each->notice &&
            (!gravest || (each->enforcement >= gravest->enforcement && !str_eq(gravest->reason, REASON_UNAVAILABLE))))
            gravest = each;
    return gravest;
}

const struct objection *decision_refusal(const struct decision *decision) {
    const struct objection *gravest = decision_gravest(decision);
    return gravest && gravest->enforcement == ENFORCE_DENY ? gravest : NULL;
}

const struct objection *decision_find(const struct decision *decision, const char *reason) {
    for (size_t i = 0; i < decision->count; i++)
        if (str_eq(decision->objections[i].reason, reason))
            return &decision->objections[i];
    return NULL;
}

struct objection budget_firmest(const struct budgets *budgets, struct branch *tenant) {
    struct objection firmest = check_faults(&(struct question){budgets, .tenant = tenant});
    TREE_EACH_UP (at, firmest.tenant ? NULL : tenant) {
        const struct hours *each = &at->per_user.hours;
        enum enforcement own =
            (enum enforcement)max64(at->bound_count || at->per_user.limits.count ? at->enforcement : ENFORCE_UNSET,
                                    at->hours.limits.count ? at->hours.enforcement : ENFORCE_UNSET);
        own = each->limits.count && each->enforcement > own ? each->enforcement : own;
        own = at->spend.limits.count && at->spend.enforcement > own ? at->spend.enforcement : own;
        if (own > firmest.enforcement)
            firmest = (struct objection){.enforcement = own, at};
    }
    return firmest;
}

static bool is_past(const struct branch *tenant, const struct bound *bound) {
    int64_t idle_firm = tally_get(&tenant->below, bound->counter, SHARE_FIRM) -
                        tally_get(&tenant->used, bound->counter, SHARE_PREEMPTIBLE);
    return bound_use(tenant, bound) >
           bound->milli - max64(idle_firm, tally_get(&tenant->below, bound->counter, SHARE_PREEMPTIBLE));
}

bool budget_is_over(struct branch *tenant, const char *user, const struct tally *price) {
    TREE_EACH_UP (at, tenant)
        for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < at->bound_count; i++)
            if (tally_get(price, at->bounds[i].counter, SHARE_ALL) > 0 && is_past(at, &at->bounds[i]))
                return true;
    TREE_EACH_UP (at, user ? tenant : NULL) {
        struct scope scope = scope_of(at, user);
        for (size_t i = 0; at->enforcement == ENFORCE_DENY && i < scope.bound_count; i++)
            if (tally_get(price, scope.bounds[i].counter, SHARE_ALL) > 0 &&
                tally_get(scope.used, scope.bounds[i].counter, SHARE_ALL) > scope.bounds[i].milli)
                return true;
    }
    return false;
}

bool charges_of_trial(const struct tally *unit, int64_t count, const struct tally *remove, struct charges *charges) {
    *charges = (struct charges){0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < unit->count; i++)
        ok = tally_add(&charges->add, unit->items[i].counter, unit->items[i].share, unit->items[i].milli * count);
    for (uint32_t i = 0; ok && i < remove->count; i++) {
        struct tally_item item = remove->items[i];
        bool adds =
            tally_exact(remove, item.counter, SHARE_ALL) < 0 && tally_exact(&charges->add, item.counter, SHARE_ALL) > 0;
        ok = tally_add(adds ? &charges->add : &charges->remove, item.counter, item.share,
                       adds ? -item.milli : item.milli);
    }
    return ok;
}

static bool leaves_others_room(const struct budgets *budgets, struct branch *tenant, const struct tally *unit,
                               int64_t count, const struct tally *remove) {
    struct charges charges;
    bool leaves = charges_of_trial(unit, count, remove, &charges) &&
                  !check_room(&(struct question){budgets, tenant, .charges = &charges}).tenant;
    tally_free(&charges.add);
    tally_free(&charges.remove);
    return leaves;
}

int64_t budget_room_for(struct branch *tenant, const char *user, const struct tally *unit, const struct tally *remove,
                        enum enforcement least) {
    int64_t room = INT64_MAX;
    TREE_EACH_UP (at, tenant) {
        struct scope scope = scope_of(at, user);
        for (size_t i = 0; at->enforcement >= least && i < scope.bound_count; i++) {
            int64_t each = tally_get(unit, scope.bounds[i].counter, SHARE_ALL);
            int64_t left = scope.bounds[i].milli - budget_use(scope.used, remove, scope.bounds[i].counter, SHARE_ALL);
            if (each > 0)
                room = min64(room, max64(0, left) / each);
        }
    }
    return room;
}

int64_t budget_room(const struct budgets *budgets, struct branch *tenant, const struct tally *unit,
                    const struct tally *remove, enum enforcement least) {
    int64_t room = budget_room_for(tenant, NULL, unit, remove, least);
    if (!room || room == INT64_MAX || leaves_others_room(budgets, tenant, unit, room, remove))
        return room;
    int64_t fits = 0;
    while (fits + 1 < room) {
        int64_t middle = fits + (room - fits) / 2;
        *(leaves_others_room(budgets, tenant, unit, middle, remove) ? &fits : &room) = middle;
    }
    return fits;
}
