/* install.h: finds an install by what the chart makes outside its namespace. Those objects are all named bursar. */
#pragma once

#include "cli/shared/remote.h"

extern const struct resource VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS;

/* The operator's namespace, in the arena. NULL if the cluster does not tell. */
const char *install_namespace(struct remote *remote, struct arena *arena);

/* False while any part of an install is left, or if that cannot be told. */
bool install_is_gone(struct remote *remote, struct error *err);
