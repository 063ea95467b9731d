/* budget_holds.h: the holds for managers' writes of GPUBudgets. They charge nothing, and only make the next such write
 * wait until this one is in the cache. A hold's namespace is the tenant whose subtree the write was judged in. */
#pragma once

#include "cluster/tenants.h"

bool hold_is_of_budget(const struct hold *hold);

/* As in struct ledger_owner. */
void budget_holds_add(struct cluster *cluster, struct hold *hold);
void budget_holds_remove(struct cluster *cluster, struct hold *hold);
enum sighting budget_holds_look(const struct cluster *cluster, const struct hold *hold, rv_t *rv);

/* Whether there is one for this tenant's subtree, for a part of it, or for one that it is part of. */
bool budget_holds_overlap(const struct cluster *cluster, struct tenant *tenant);
