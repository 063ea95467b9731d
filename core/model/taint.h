/* taint.h: taints, and the scheduler's rule for whether a pod tolerates one. Absent strings are "". All borrowed.
 * What a class tolerates is not decided here, but by taints.lua. */
#pragma once

#include "model/affinity.h"

struct taint {
    const char *key, *value, *effect;
};

struct toleration {
    const char *key, *value, *effect;
    bool exists; /* The operator is Exists, not Equal. */
    bool has_seconds;
    enum match comparison; /* MATCH_GT or MATCH_LT for a pod's toleration with that operator. */
    int64_t seconds;
};

struct tolerations {
    struct toleration *items;
    size_t count;
};

bool taint_repels(const struct taint *taint); /* NoSchedule or NoExecute. */
bool tolerations_match(struct tolerations tolerations, const struct taint *taint);
