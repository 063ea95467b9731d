/* decision.h: the one budget rule. Asking changes nothing, so admission, the queue, the binder and the commands all
 * ask. Ownership: a decision borrows its charges and the tree, and is good until either changes. */
#pragma once

#include "budget/budgets.h"
#include "budget/people.h"
#include "budget/spend.h"

/* What the queue plans for each tenant, as `remove` below. */
struct plans {
    const void *context;
    struct tally *(*of)(const void *context, const struct branch *tenant); /* Either may be NULL for none. */
};

struct charges {
    struct tally add;    /* A counter that is not raised exceeds nothing, however high it stands. */
    struct tally remove; /* Use is taken to be this much lower. It may be negative, for what would be in use by then. */
    struct tally start;  /* New work beside `add` that is charged already, and so needs only hours. */
    uint64_t job;        /* The queue's id for it, under which room may be kept; or 0. */
    bool reclaims;       /* It is a job that is taking room back. */
    int64_t ends_ms;     /* Unix ms by which its time limit ends it; 0 if it has none. */
    struct plans plans;  /* If given, `remove` is among them. */
    const char *user;    /* The person whose they are; NULL for none. */
    const struct tally *user_add; /* What that person's use rises by, if that may differ from `add`. */
};

#define REASON_UNAVAILABLE "BudgetsUnavailable"
#define REASON_OVER_BUDGET "OverBudget"
#define REASON_ROOM_KEPT "RoomKept"
#define REASON_GUARANTEED "GuaranteedToOthers"
#define REASON_HOURS_SPENT "HoursSpent"
#define REASON_PERSONAL_LIMIT "OverPersonalLimit"
#define REASON_PERSONAL_HOURS "PersonalHoursSpent"
#define REASON_HOURS_LOW "HoursLow"
#define REASON_MAX_RUNTIME "MaxRuntime"
#define REASON_MONEY_SPENT "MoneySpent"
#define REASON_MONEY_LOW "MoneyLow"

static inline bool reason_is_over_limit(const char *reason) {
    return str_eq(reason, REASON_OVER_BUDGET) || str_eq(reason, REASON_PERSONAL_LIMIT);
}

/* What one rule has against the charges. Its texts are static. */
struct objection {
    const char *reason;  /* For metrics and Events. */
    const char *message; /* The function of messages.lua that words it. */
    enum enforcement enforcement;
    struct branch *tenant;
    const struct bound *bound; /* May be NULL. */
    int64_t used, requested;   /* Of the bound, in milli-units or milli-hours. */
    bool of_hours;             /* Or of money, which runs out and is renewed in the same way. */
    bool notice;               /* A limit is only near, so this stops nothing under any enforcement. */
    bool passing;              /* It would end with the terminating pods and the ledger's holds. */
    const char *user;          /* If the bound is a personal one, whose use it counts. Borrowed from the charges. */
};

/* That of its bound. Its tenant must not be NULL. */
static inline struct scope objection_scope(const struct objection *objection) {
    return bound_is_money(objection->bound) ? spend_scope(objection->tenant)
                                            : scope_of(objection->tenant, objection->user);
}

enum { BUDGET_MAX_RULES = 8 };

struct decision {
    struct charges charges;
    struct objection objections[BUDGET_MAX_RULES]; /* In the order in which they are told. */
    size_t count;
};

struct decision budget_decide(const struct budgets *budgets, struct branch *tenant, struct charges charges,
                              int64_t now_s);

/* Each returns NULL for none. The gravest is never a notice, and the refusal is the gravest if that denies. */
const struct objection *decision_gravest(const struct decision *decision);
const struct objection *decision_refusal(const struct decision *decision);
const struct objection *decision_find(const struct decision *decision, const char *reason);

/* The parts of the rule, for whoever shows figures. */
static inline bool hours_are_spent(int64_t used, int64_t limit) {
    return used >= limit;
}
bool hours_are_low(int64_t used_s, int64_t limit); /* The first is in milli-unit-seconds. */
bool hours_apply(const struct bound *hours, const struct tally *price);
int64_t budget_use(const struct tally *use, const struct tally *remove, uint32_t counter, enum share share);
int64_t charges_requested(const struct charges *charges, uint32_t counter); /* Added, or made firm. */
bool budget_exceeds(const struct branch *tenant, const struct bound *bound, const struct charges *charges);
bool use_exceeds(const struct tally *use, const struct bound *bound, const struct charges *charges);

/* The nearest limit that denies and is smaller than the price of that person, who may be NULL. Its tenant is NULL if
 * there is none. */
struct objection budget_too_small(struct branch *tenant, const char *user, const struct tally *price);

/* The nearest budget that says decides. What does not fit waits only under a budget that denies. */
enum when_full when_full_of(struct branch *tenant);
bool budget_waits(const struct budgets *budgets, struct branch *tenant);

/* Of the lineage, the tenant with the lowest maxRuntime among the firmest that have one; NULL for none. */
const struct branch *budget_max_runtime(struct branch *tenant);

const char *budget_own_fault(const struct branch *tenant); /* Why its limits cannot be known; or NULL. */
struct branch *budget_faulty(struct branch *tenant);       /* The nearest of the lineage that has a fault; or NULL. */

/* For a rule that holds only under a budget: the nearest of the lineage among the firmest. Its tenant may be NULL. */
struct objection budget_firmest(const struct budgets *budgets, struct branch *tenant);

/* Whether use, with the guarantees that it must leave, is past a limit of the lineage that denies, for a counter that
 * `price` has; or the person's use is past a personal one. */
bool budget_is_over(struct branch *tenant, const char *user, const struct tally *price);

/* Fills in charges for `count` times `unit`, with `remove` of the tenant's own use gone. What that would add instead is
 * asked for too, since it uses up the tenant's guarantee. False when out of memory. The caller frees both tallies. */
bool charges_of_trial(const struct tally *unit, int64_t count, const struct tally *remove, struct charges *charges);

/* How many whole times `unit` fits the limits of the lineage that are at least as firm as `least`, with `remove` gone,
 * and leaves what is guaranteed to others or kept for them. INT64_MAX if none of them limits it. */
int64_t budget_room(const struct budgets *budgets, struct branch *tenant, const struct tally *unit,
                    const struct tally *remove, enum enforcement least);

/* The same by the limits alone: those for one person, or with NULL the tenants' own. */
int64_t budget_room_for(struct branch *tenant, const char *user, const struct tally *unit, const struct tally *remove,
                        enum enforcement least);
