/* queued.h: something that waits in the ledger's queue until it can be judged. One with no holds must be a dry run. */
#pragma once

#include "cluster/cluster.h"

struct queued {
    struct ledger_review review;
    void *caller;
    enum judgement (*judge)(void *caller, struct queued *queued, const char **cause);
    void (*answer)(void *caller, struct queued *queued, enum answer answer, const char *cause);
};

static inline void queued_submit(struct cluster *cluster, struct queued *queued) {
    ledger_submit(cluster_ledger(cluster), &queued->review, cluster_now(cluster));
}

#define NAMESPACE_NOT_SEEN "its namespace has not been seen yet"

static inline enum judgement queued_wait(const char **cause, const char *text) {
    *cause = text;
    return JUDGED_WAIT;
}

static inline enum judgement queued_give_up(const char **cause, const char *text) { /* For what no wait would end. */
    *cause = text;
    return JUDGED_BUSY;
}
