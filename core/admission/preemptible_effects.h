/* preemptible_effects.h: tells whoever changes a budget's `preemptible`, or its parent, what becomes of running pods.
 */
#pragma once

#include "cluster/tenants.h"
#include "explain/verdict.h"

/* `after` is a copy of the tenant's branch as it would be. */
void preemptible_effects_warn(const struct cluster *cluster, struct branch *tenant, struct branch *after,
                              struct verdict *verdict);
