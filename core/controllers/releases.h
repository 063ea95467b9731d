/* releases.h: lets the jobs of the queue start. A release is an admission (Q1): a hold for the pod's update is stored,
 * and then one write, on top of the version that the hold names, lifts the gate. If that write never comes, a fence
 * settles the hold. Each member's hold records its gang's whole room, so that is stored before any starts (Q2). */
#pragma once

#include "explain/explain.h"

struct releases;
/* NULL when out of memory. free() releases it, once the ledger has answered every review. */
struct releases *releases_new(struct cluster *cluster, struct explainer *explainer);

/* Returns when to be called at the latest. *submitted is set if the ledger has holds to write. */
int64_t releases_step(struct releases *releases, bool *submitted);

/* These end the work whose time is up, and return when to be called at the latest. */
int64_t deadlines_step(struct releases *releases);
int64_t spent_hours_step(struct releases *releases, struct meters *meters);

uint64_t releases_count(const struct releases *releases);     /* Of pods. */
uint64_t releases_evictions(const struct releases *releases); /* Likewise. */
