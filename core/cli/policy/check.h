/* check.h: `bursar policy check`, which `policy push` also runs first. */
#pragma once

#include "cli/shared/source.h"

/* Reads the folder into *files, in the source's arena, and tries it on the cluster. Prints what it finds, and returns
 * the exit status. */
int policy_check_folder(struct source *source, const char *dir, struct labels *files, struct error *err);
