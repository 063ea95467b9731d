/* presence.h: what each replica runs, where a command can read it: one annotation a replica on the Lease
 * PRESENCE_LEASE, which no one holds. Merge patches keep the replicas out of each other's way. No I/O of its own, and
 * no clock. A replica writes when its report changes, and every PRESENCE_RENEW_MS, so that a killed one can be told
 * from a quiet one. It removes its annotation when it leaves, and those that have been stale for long.
 * Ownership: the namespace is borrowed. Errors are logged and tried again; nothing depends on success. */
#pragma once

#include "base/api.h"
#include "base/json.h"

#define PRESENCE_LEASE "bursar-replicas"

enum { PRESENCE_RENEW_MS = 15 * SECOND_MS, PRESENCE_STALE_MS = 3 * PRESENCE_RENEW_MS };

struct replica_report {
    const char *name, *version;
    const char *policy_hash;  /* NULL before the first policy. */
    const char *policy_error; /* Why the stored policy does not load there, or NULL. */
    const char *trouble;      /* Why it is not ready, or NULL. */
    bool leader;
    int64_t seen_ms; /* Its wall clock when it wrote. Set only by presence_read. */
};

struct presence;
struct presence *presence_new(struct api *api, const char *namespace, const char *name); /* NULL when out of memory. */
void presence_free(struct presence *presence);                                           /* Accepts NULL. */

/* Call after every turn of the loop, with NULL from when the replica leaves. Returns when to be called at the latest.
 */
int64_t presence_step(struct presence *presence, const struct replica_report *report, struct instant now);
bool presence_left(const struct presence *presence); /* The removal was tried, once. */

/* Reads one of the Lease's annotations into the arena. False if it is no replica's. */
bool presence_read(const cJSON *annotation, struct arena *arena, struct replica_report *report);
