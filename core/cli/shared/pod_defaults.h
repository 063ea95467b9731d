/* pod_defaults.h: what the API server adds to a pod before any webhook sees it, from the LimitRanges of its namespace,
 * its RuntimeClass and the default PriorityClass. A source holds these: from files it meets them as it is loaded, and
 * from a live cluster they are listed when a pod first needs them.
 * Ownership: what is kept lives in the source's arena. */
#pragma once

#include "base/index.h"
#include "cli/shared/manifest.h"

struct source;

struct pod_defaults {
    struct index lists;
    const char *unread; /* A kind that may not be listed, though it can change what a pod is charged; or NULL. */
};

/* Keeps an object of one of those kinds, in place of any of its name, and ignores all others. */
bool pod_defaults_put(struct source *source, const struct manifest *manifest, struct error *err);

/* The pod or template as it would be stored. It borrows from `pod` and from the source. NULL on failure. */
const cJSON *pod_defaults_apply(struct source *source, const char *namespace, const cJSON *pod, struct arena *arena,
                                struct error *err);
