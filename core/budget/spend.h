/* spend.h: limits on money. They are a second budget of hours, whose counters are those of model/money.h and whose
 * amounts are thousandths of the currency. Pure. */
#pragma once

#include "budget/budgets.h"
#include "budget/people.h"
#include "model/money.h"

static inline bool bound_is_money(const struct bound *bound) {
    return bound && (bound->counter & MONEY_COUNTER);
}

static inline struct scope spend_scope(const struct branch *tenant) {
    return (struct scope){.used = &tenant->used, .hours = &tenant->spend, .hours_bounds = tenant->spend_bounds};
}

bool tally_add_cost(struct tally *line, uint32_t class, enum share share, __int128 cost); /* Also to the total. */

/* Whether work of this price would add to that limit today. What is free needs no money. */
bool spend_applies(const struct budgets *budgets, const struct bound *bound, const struct tally *price);
