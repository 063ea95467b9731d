/* audit_store.h: adds what this replica let through under Audit to the ConfigMap that all replicas share, by
 * compare-and-swap. No I/O of its own, and no clock.
 * Invariants: (U1) a replica stores at most once in AUDIT_STORE_EVERY_MS until it stops, and only if it has counted;
 *             (U2) no request is counted twice: a write of unknown outcome is repeated on the same version, and if
 *                  that version is gone, it is taken as stored.
 * Ownership:  the namespace and the zone are borrowed.
 * Errors:     logged and tried again; admission depends on none of this. */
#pragma once

#include "base/api.h"
#include "codec/audit.h"

enum { AUDIT_STORE_EVERY_MS = MINUTE_MS };

/* Start from the first four fields. */
struct audit_store {
    struct api *api;
    const char *namespace, *time_zone;
    uint64_t random;

    struct audit counted, batch; /* Since the last read, and what is being stored. */
    struct buf body;             /* The write of the batch, until its outcome is known. */
    bool creates, in_doubt;
    struct api_call *call;
    int64_t due_at_ms, retry_at_ms;
    int failures;
};

void audit_store_count(struct audit_store *store, struct audit_count count, struct instant now);

/* Call after every turn of the loop. Returns when to be called at the latest. */
int64_t audit_store_step(struct audit_store *store, bool stopping, struct instant now);
bool audit_store_is_done(const struct audit_store *store); /* All that it has counted is stored. */
void audit_store_free(struct audit_store *store);          /* Accepts {0}. */
