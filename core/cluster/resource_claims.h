/* resource_claims.h: the cached ResourceClaims and their templates. Both are accounts; a template is never charged.
 * Errors: false means out of memory. */
#pragma once

#include "cluster/accounts.h"

/* After a change to a claim's allocation or to its pod. `name` may be NULL, or that of no cached claim. */
void resource_claims_recharge(struct cluster *cluster, const char *namespace, const char *name);

/* The facts of the pod that a scheduler's claim is for, in the arena. False also if that pod is not charged here. */
bool resource_claims_payer(const struct tenant *tenant, const char *pod, struct arena *arena, struct facts *facts);

/* Lowers the requests of a scheduler's claim to the devices that it has beyond its pod's price. */
void resource_claims_deduct(const struct cluster *cluster, const struct facts *pod, struct facts *claim);

/* Of a claim that waits with its pod: whether the pod, or its hold, is charged for it; and if not, whether it is still
 * at our gate. Both accept NULL. */
bool resource_claims_is_paid(const struct account *claim);
bool resource_claims_pod_is_gated(const struct account *claim);
