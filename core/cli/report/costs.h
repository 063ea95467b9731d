/* costs.h: the money in `bursar report`. A cost is summed exactly, and then rounded for each key, so that a row adds
 * up. */
#pragma once

#include "cli/report/sums.h"
#include "engine/offline.h"

/* After sums_gather. Each key gets the price in `flags`, or else its class's own. */
bool costs_prepare(struct sums *sums, struct offline *cluster, struct strings flags, struct error *err);

enum cost_kind { COST_SUBTREE, COST_OWN, COST_FORECAST, COST_KINDS };
enum { NO_COST = -1 };

/* In hundredths. `key` is NULL for all. NO_COST if a price is lacking, and for the forecast of one day or of a period
 * that is not under way. */
__int128 costs_get(const struct sums *sums, const struct report_account *account, enum cost_kind kind,
                   const struct report_key *key, int32_t day);

/* How many of the kinds a table for people has. */
static inline enum cost_kind costs_shown(const struct sums *sums, bool daily) {
    return !sums->priced ? 0 : sums->seconds_left && !daily ? COST_KINDS : COST_FORECAST;
}

struct figure figure_of_cost(__int128 hundredths);
