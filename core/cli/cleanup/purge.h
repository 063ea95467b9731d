/* purge.h: deletes what an uninstall keeps outside bursar's namespace: the CRDs, with all that is stored in
 * them, and bursar's Events. It prints a line for each step, and stops at the first failure. */
#pragma once

#include "cli/shared/remote.h"

/* Returns once the CRDs are gone. Adds the number of lines that it printed to *steps. */
bool purge(struct remote *remote, bool dry_run, size_t *steps, struct error *err);

/* Only the GPUBalances, which nothing updates after an uninstall. It does nothing unless bursar is seen to be gone. */
bool purge_balances(struct remote *remote, bool dry_run, size_t *steps, struct error *err);
