/* budget_check.h: takes a pod or a ResourceClaim through its budgets, admission.lua and the ledger. */
#pragma once

#include "admission/private.h"

enum { MAX_HOLDS_PER_NAME = 4 };

/* What it points to lives as long as the review. */
struct charge_request {
    enum kind kind;
    struct facts facts;
    const char *flaw; /* Why its devices cannot be counted; NULL if they can. */
    const char *note; /* Told with a refusal, and otherwise as a warning; may be NULL. */
    bool seeks_node;  /* Whether to look if a node fits. */
    bool gated;       /* It is charged only once the queue releases it, so it takes no hold. */
};

/* Returns whether it was queued, and will call review->done. Otherwise the verdict is final. */
bool budget_check_start(struct admission *admission, struct review *review, const struct charge_request *request);
