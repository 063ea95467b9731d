/* claim_check.h: whether a tenant may claim units of a class. The GPUClaim's webhook, the VMI's webhook and the binder
 * all ask here. Each check returns WAITING_NOT, or the reason, and then appends its words to `text`. */
#pragma once

#include "explain/explain.h"
#include "model/claim.h"

/* The class exists and has a device plugin source; *found is set if so. For a claim, it must also be neither being
 * deleted nor in conflict. */
enum waiting claim_check_class(struct explainer *explainer, const struct asked *asked, const char *name, bool for_claim,
                               const struct class **found, struct buf *text);

enum waiting claim_check_count(struct explainer *explainer, const struct asked *asked, const struct class *class,
                               int64_t count, struct buf *text);
enum waiting claim_check_entitlement(struct explainer *explainer, const struct asked *asked, const struct class *class,
                                     int64_t count, struct buf *text);

/* What claims_check found. Starts as {0}. */
struct claim_check {
    struct buf text;          /* Why they must wait. */
    struct tally price;       /* Of all the claims together. */
    struct decision decision; /* Of the budgets, if it came to them. */
    bool no_memory;
    struct amount amount; /* The last claim, as a pod would ask for it. */
    struct facts facts;
};

/* All of the above and the budgets, for several Pending claims together. */
enum waiting claims_check(struct explainer *explainer, const struct asked *asked, const struct claim *const *pending,
                          size_t count, struct claim_check *check);
void claim_check_free(struct claim_check *check);
