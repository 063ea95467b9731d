/* pods.h: the cached pods. Only those that matter are kept, gated and finished ones too, since a hold settles on them.
 */
#pragma once

#include "cluster/cluster.h"
#include "model/facts.h"

/* Whether the pod check sees a pod that asks for it, or for any of them. `resource` may be NULL. */
bool pods_guard_resource(const struct cluster *cluster, const char *resource);
bool pods_are_guarded(const struct cluster *cluster, struct amounts amounts);
bool pods_have_accelerators(const struct cluster *cluster, struct amounts amounts); /* And not only NICs or the like. */

/* If the last event said that a pod ended some time ago: what it was charged since. Otherwise the tenant is NULL. */
struct late_end {
    struct tenant *tenant;
    struct user_name user;
    struct tally charge; /* Borrowed until the next event. */
    int64_t at;          /* Unix seconds. */
};
struct late_end pods_take_late_end(struct cluster *cluster);
