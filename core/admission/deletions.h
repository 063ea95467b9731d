/* deletions.h: keeps a pod and its ResourceClaims stored, and so charged, for as long as its containers may run.
 * With a grace period of 0 the API server removes a pod without waiting for the kubelet. And the kubelet never cuts
 * short what it has begun for a pod: a stop keeps the grace period that it started with, and a hook is waited for. */
#pragma once

#include "admission/private.h"

route_judge deletions_review; /* For a review that is `by_force`. */

/* Objects to a new pod that is slow to stop, and that every deletion would remove at once. */
void deletions_check_new_pod(struct admission *admission, struct review *review);

/* Objects to an update that takes Kubernetes' finalizer from an allocated ResourceClaim. */
void deletions_check_claim(struct admission *admission, const struct asked *asked, struct review *review);

bool deletions_drops_finalizer(const struct review *review, const char *finalizer);
