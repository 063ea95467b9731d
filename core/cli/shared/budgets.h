/* budgets.h: what `usage` can show to a manager, from the statuses of GPUBudgets.
 * Ownership: the result lives in the source's arena. */
#pragma once

#include "cli/shared/source.h"
#include "explain/usage.h"

/* As balance_instead. Returns the tenant with its limits, and with the budgets below it if those may be listed. If not
 * even its own may be read, the error stays as it is. */
const struct tenant_use *budgets_instead(struct source *source, const char *name, struct error *err);
