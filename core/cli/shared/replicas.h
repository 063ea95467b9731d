/* replicas.h: the replicas as they report themselves, and the policy that they should run. Results live in the arena.
 */
#pragma once

#include "cli/shared/source.h"
#include "lua/policy.h"
#include "sync/presence.h"

extern const struct resource LEASES;

struct replicas {
    struct replica_report *items; /* By name. The first `live` have reported lately, and the rest are gone. */
    size_t live, count;
};
bool replicas_read(struct source *source, struct arena *arena, struct replicas *replicas, struct error *err);

struct stored_policy {
    bool present;
    struct labels files;
    struct policy_hash hash;
    struct error error; /* Why it does not load, or empty. */
};
struct stored_policy stored_policy_read(const struct source *source, struct arena *arena);
const char *stored_policy_manager(const cJSON *map); /* The tool that would put its own version back, or NULL. */

/* Why the replica runs another policy than the stored one, or NULL if it does not. */
const char *replicas_policy_difference(const struct replica_report *replica, const struct stored_policy *stored,
                                       struct arena *arena);
