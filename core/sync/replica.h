/* replica.h: an engine kept in step with an API server: its watches, its ledger and its writes.
 * No I/O of its own, and no clock. Ownership: the api and the settings are borrowed for the replica's life. */
#pragma once

#include "engine/engine.h"
#include "sync/pod_addresses.h"
#include "sync/watch.h"

struct replica;
struct replica *replica_new(struct api *api, const struct settings *settings, uint64_t seed, struct error *err);
void replica_free(struct replica *replica); /* Accepts NULL. No review may be waiting. */

struct engine *replica_engine(struct replica *replica); /* Give it to engine_connect before the first step. */
struct pod_addresses *replica_pod_addresses(struct replica *replica);
const struct watch *replica_watch(const struct replica *replica, enum kind kind); /* NULL if it is not watched. */

/* Call at the end of each loop turn, when no watch has input left to read. Only a leader writes statuses.
 * Returns when (instant.ms) to be called at the latest. */
int64_t replica_step(struct replica *replica, bool leader, struct instant now);

/* Why it should get no reviews, as of the last step; NULL if it is ready. */
const char *replica_trouble(const struct replica *replica);
