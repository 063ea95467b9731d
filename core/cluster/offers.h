/* offers.h: what one node offers to each class that it serves, and who is woken when that changes. */
#pragma once

#include "cluster/nodes.h"

/* NULL if there is none, or it is withdrawn. Classes that share a resource name never serve one node. */
const struct offer *offers_find(const struct node_record *node, const char *resource);
const struct offer *offers_find_class(const struct node_record *node, const struct class *class);
