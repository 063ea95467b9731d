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

struct account;

/* The cached ResourceClaims of a cached pod, until NULL. *cursor starts as NULL. */
const struct account *pods_next_claim(const struct account *pod, const char **cursor);

/* These accept any account. A VM's launcher, a static pod and one in an exempt namespace are never ended. */
bool pods_may_be_ended(const struct cluster *cluster, const struct account *account);
int64_t pods_max_runtime(const struct cluster *cluster, const struct account *pod); /* Seconds; 0 if none applies. */
int64_t pods_deadline_due(const struct cluster *cluster,
                          const struct account *pod); /* 0 too if its own is no longer. */
