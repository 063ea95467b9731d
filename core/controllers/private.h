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
};

int64_t releases_tend(struct releases *releases);
/* An Event on the pod and its owner. */
void releases_tell(struct releases *releases, const struct waiting_pod *waiting, const char *reason, const char *text);
