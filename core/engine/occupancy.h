/* occupancy.h: how many of a node's units are taken. For each resource name, that is its plain pods, the claims that no
 * VMI has, and for each VMI the larger of its claims and its launchers there. A claim with a bind hold counts too. */
#pragma once

#include "engine/hosts.h"

/* Sets `used`, `of_pods`, `lasting` and `idle` of each of the host's offers. False when out of memory. */
bool occupancy_count(const struct engine *engine, struct host *host);
