/* quotas.h: the GPUs that ResourceQuotas count. */
#pragma once

#include "cli/shared/source.h"

extern const struct resource QUOTA_KINDS[]; /* For a source_query's `extra`. */

struct quota {
    const char *namespace, *name;
    const char *spelling, *key; /* "requests.nvidia.com/gpu", and as a budget's key "nvidia.com/gpu". */
    int64_t milli;
    bool scoped; /* It counts only some of the namespace's pods. */
};

struct quotas {
    struct quota *items;
    size_t count;
};

/* If the object is a ResourceQuota, adds each limit on what bursar guards to the source's arena. Fails on a
 * limit that is no quantity. */
bool quotas_add(struct quotas *quotas, struct source *source, const struct manifest *manifest, struct error *err);
