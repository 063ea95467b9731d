/* node.h: decodes a Node into the arenas, which may be the same one. False only when out of memory. */
#pragma once

#include "codec/fields.h"
#include "model/node.h"

bool node_decode(const cJSON *object, struct arena *arena, struct arena *for_labels, struct node *node);
