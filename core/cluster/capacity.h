/* capacity.h: turns a budget's percentages into numbers, by what the eligible nodes have. A change of nodes costs one
 * pass over them for each key that has a percentage, and the policy is asked only about tenants whose numbers change.
 */
#pragma once

#include "cluster/tenants.h"

/* Fills in its limits and guarantees, and returns whether they have changed. */
bool capacity_resolve(struct cluster *cluster, struct budget *budget);

/* Brings the cached budgets up to date, and makes their tenants urgent. It needs a policy. False when out of memory. */
bool capacity_follow(struct cluster *cluster);

/* The first percentage that is left out, since a command's files lack the nodes or slices for it; NULL for none. */
const char *capacity_unknown_key(struct cluster *cluster, const struct budget *budget);
