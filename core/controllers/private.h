/* private.h: the state of the controllers. */
#pragma once

#include "cluster/waiting.h"
#include "controllers/controllers.h"

struct binder {
    const struct settings *settings;
    const struct pricing *pricing;
    struct cluster *cluster;
    struct explainer *explainer;
    struct bind *bind; /* The one under way. */
    uint64_t tended;
};

struct releases {
    struct cluster *cluster;
    struct explainer *explainer;
    struct pod_release *unanswered;
    size_t under_way; /* Those, and the ones whose gate is being lifted. */
    uint64_t seen_changes, released;
    int64_t tend_at_ms;
    int64_t head_start_until_ms; /* Until then, only jobs that have taken room back start. */
    size_t evictions_under_way;
    uint64_t evicted;
    int64_t deadlines_at_ms, hours_at_ms; /* When each is next looked at. */
};

int64_t releases_tend(struct releases *releases);
/* An Event on the pod and its owner. */
void releases_tell(struct releases *releases, const struct account *pod, const char *reason, const char *text);

enum { GANG_STAYS_EVICTED_MS = 5 * SECOND_MS }; /* After its eviction was last wanted. */

/* One of the reasons of the message `evicted`, and what it needs. */
struct eviction {
    const char *reason;
    const char *job;  /* The pod that it makes way for, if that is in the same namespace. */
    int64_t since_ms; /* Unix ms from which queue.evictionDeadline counts. */
    bool dry_run;
};
struct eviction_state *evictions_state(struct stored *pod); /* Made if need be; NULL when out of memory. */
/* Does whatever is next to be rid of a pod, if that is due. Call it again each second for as long as it should go. */
void evictions_evict(struct releases *releases, struct account *pod, struct eviction eviction);
queue_evict evictions_make_way;
