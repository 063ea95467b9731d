/* claims.h: the cached GPUClaims and GPUDevices. Each is the object of an account, which also carries its task. */
#pragma once

#include "cluster/accounts.h"
#include "cluster/client.h"

/* NULL unless the account has a stored claim. */
static inline struct claim_record *claim_of(const struct account *account) {
    return account && account->object ? account->object->claim : NULL;
}

/* The account of the claim that a name refers to: the GPUClaim, else the GPUDevice; NULL if there is neither. */
struct account *claims_find(const struct tenant *tenant, const char *name);

/* Marks the tasks of one tenant, or with NULL of all. */
void claims_wake(struct cluster *cluster, struct tenant *only);

/* Sends a status on top of the record's version. `request` may give `done`, its context and a timeout. */
bool claims_put_status(struct cluster *cluster, const char *namespace, const struct claim_record *record,
                       const struct claim_status *status, struct call_request request);

/* For the ledger: fences one bind, or every claim that is unwritten since it was listed. The second returns
 * whether none is left. */
void claims_fence(void *cluster, const struct hold *hold);
bool claims_fence_all(void *cluster);
