/* occupancy.h: how many of a node's units are taken. Per resource name, plain pods and unattached claims count in full.
 * A VMI counts once: its claims on the node or its launchers there, whichever take more. A claim with a bind hold
 * counts too. */
#pragma once

#include "cluster/nodes.h"

/* Sets `used`, `of_pods`, `lasting` and `idle` of each of the node's offers. False when out of memory. */
bool occupancy_count(const struct cluster *cluster, struct node_record *node);
