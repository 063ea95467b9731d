/* lease.h: leader election on a coordination.k8s.io Lease. No I/O of its own, and no clock.
 * A claim lasts 15 s, and is renewed or looked at every 2 s.
 * Invariants: (E1) another holder's Lease is taken only after it was seen unchanged for its whole duration, by the
 *                  local monotonic clock: the timestamps in it are never compared with ours;
 *             (E2) it counts as held for two thirds of the duration from when the last successful write was sent, so a
 *                  holder steps down before anyone could take over.
 * Ownership:  the options' strings are copied. Errors are logged and tried again. */
#pragma once

#include "base/api.h"

struct lease_options {
    const char *namespace, *name;
    const char *identity; /* Must differ between processes, restarts included: add a random suffix. */
    uint64_t seed;
};

struct lease;
struct lease *lease_new(struct api *api, const struct lease_options *options); /* NULL when out of memory. */
void lease_free(struct lease *lease);                                          /* Accepts NULL. */

/* Call after every turn of the loop. Starts what is due, and returns when (instant.ms) to be called at the latest. */
int64_t lease_step(struct lease *lease, struct instant now);

bool lease_held(const struct lease *lease, struct instant now);

/* For shutdown: stops holding at once and for good. The next steps empty the Lease if it is ours, so that another
 * replica need not wait. lease_released turns true when that is done, or was given up after a third of the duration. */
void lease_release(struct lease *lease);
bool lease_released(const struct lease *lease);
