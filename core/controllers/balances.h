/* balances.h: the cached GPUBalances, and the writes that give each namespace one. docs/balance.md has the rules.
 * Invariants: (B1) nothing but these writes depends on a balance;
 *             (B2) a change causes a bounded number of writes, beside those of namespaces whose own use it changes;
 *             (B3) a balance is left behind only in what it says may be old;
 *             (B4) while all are up to date, nothing is written, also by a new leader. */
#pragma once

#include "cluster/cluster.h"
#include "explain/explain.h"

struct balances;
struct balances *balances_new(struct cluster *cluster, struct explainer *explainer); /* NULL when out of memory. */
void balances_free(struct balances *balances);                                       /* Accepts NULL. */

bool balances_take(struct balances *balances, const struct arrival *arrival); /* Of any kind. False without memory. */

/* For the leader, while it may write. Returns when to be called at the latest. */
int64_t balances_step(struct balances *balances, struct instant now);
