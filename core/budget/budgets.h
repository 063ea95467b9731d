/* budgets.h: what a decision needs beside the tree: the chart's cap on enforcement, and the hours that each tenant has
 * spent in each present period. Hours are kept by name, since they stay where they were spent.
 * Invariant: for each period a name has an offset and a rate, whose line gives its use at any second.
 * Errors:    false means out of memory, and the hours are wrong until budgets_recount has succeeded. */
#pragma once

#include "base/strings.h"
#include "budget/tree.h"
#include "model/facts.h"
#include "model/names.h"

struct budgets;
struct budgets *budgets_new(enum enforcement cap); /* NULL when out of memory. */
void budgets_free(struct budgets *budgets);        /* Accepts NULL. Every posting must have been withdrawn. */
enum enforcement budgets_cap(const struct budgets *budgets);

/* Room is kept, or owed, only for the round in which that was decided. */
enum round { ROUND_OF_KEPT, ROUND_OF_OWED };
uint64_t budgets_round(const struct budgets *budgets, enum round round);
void budgets_end_round(struct budgets *budgets, enum round round);

/* A period: from one day and Unix second, up to another. */
struct span_of_days {
    int32_t first, next;
    int64_t from, until;
};
struct span_of_days budgets_period(const struct budgets *budgets, enum period period);
void budgets_set_day(struct budgets *budgets, const char *time_zone, int64_t now_s); /* All must then be posted anew. */

static inline enum share period_share(enum period period) {
    return SHARE_DAY + period;
}

/* A period between two dates is posted only to the tenants that have it, and so with a rate of its own. */
static inline enum share period_rate_share(enum period period) {
    return period_has_dates(period) ? period_share(period) + 1 : SHARE_RATE;
}

/* The name under which a tenant's hours are kept, or with a `user` those of one person in it. */
struct spender_name {
    char text[SUBDOMAIN_MAX + 1 + USER_MAX + 1];
};
struct spender_name spender_name(const char *tenant, const char *user);

/* A line that one namespace, or one person there, adds to itself and to one list of ancestors. Whoever posts keeps a
 * list of them. */
struct posting;
bool budgets_post(struct budgets *budgets, struct posting **list, const char *namespace, const char *user,
                  struct strings parents, struct tally *line);        /* Takes the line. */
bool budgets_withdraw(struct budgets *budgets, struct posting *list); /* Frees the list. */
void postings_each_tenant(const struct posting *list, void (*each)(void *context, const char *name), void *context);
/* Each person who has hours in a tenant. */
void budgets_each_person(const struct budgets *budgets,
                         void (*each)(void *context, const char *tenant, const char *user), void *context);
bool budgets_recount(struct budgets *budgets);

const struct tally *budgets_line(const struct budgets *budgets, const char *tenant); /* Never NULL. */

/* Takes today's prices: by class, SHARE_FIRM and SHARE_PREEMPTIBLE are those of an hour. Leaves the old ones there. */
void budgets_set_prices(struct budgets *budgets, struct tally *prices);
__int128 budgets_cost_rate(const struct budgets *budgets, const struct tally *use, uint32_t class); /* As money_rate. */

/* Milli-unit-seconds in the present period, of a tenant and of all that was below it at the time. Money is scaled
 * likewise: HOUR_S of it are a thousandth. */
int64_t budgets_spent(const struct budgets *budgets, const char *tenant, enum period period, uint32_t counter,
                      int64_t now_s);
