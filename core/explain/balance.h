/* balance.h: the status of a namespace's GPUBalance. It names the namespace's own objects and people, and its
 * ancestors, and nothing else.
 * Errors: running out of memory sets out->failed. */
#pragma once

#include "cluster/tenants.h"
#include "explain/queue.h"

/* Whether so many tenants are below it that their balances cannot follow each change of its figures. */
bool balance_is_widely_shared(struct branch *tenant);

/* With `noted`, it tells its reader that any part of it may have changed since. */
void balance_put_status(struct explainer *explainer, struct tenant *tenant, struct positions *positions, bool noted,
                        struct buf *out);
