/* delegation.h: what a manager may do to a GPUBudget. docs/delegation.md has the rules.
 * A refusal names only the budget in the request, the parent that it gives, and a tenant that the requester manages. */
#pragma once

#include "admission/admission.h"
#include "cluster/tenants.h"

/* The highest tenant above the review's budget that has the requester among its managers; NULL for none. */
struct tenant *delegation_top(const struct admission *admission, const struct review *review);

/* Whether the write is allowed, by the cache as it is. If not, `err` says why, or is a shortage. `top` may be NULL. */
bool delegation_allows(struct admission *admission, const struct review *review, struct tenant *top, struct error *err);
