/* gaps.h: keeps a tenant that others name as their parent in its place when its GPUBudget or namespace is deleted, so
 * that the gap lifts no limit above it.
 * A replica that sees the deletion remembers the place. For the others, and for the commands, the leader stores the
 * parent of each such tenant beforehand in a ConfigMap: under its name, the parent and the kinds that it is made of,
 * as in "dept: uni GPUBudget". A change of an entry overrides what a replica remembers, so all come to agree. */
#pragma once

#include "policy/policies.h"

enum { PARENTS_MAX_BYTES = 1000 * 1000 }; /* A ConfigMap may have 1 MiB. */

/* The kind whose deletion left the tenant under its last parent; NULL if its parent is the policy's. */
const char *gaps_deleted_kind(const struct tenant *tenant);

bool gaps_next_write(struct policies *policies, struct write *write, int64_t *wake, struct instant now);
