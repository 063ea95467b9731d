/* node.h: decodes a Node into the arena. False only when out of memory. */
#pragma once

#include "codec/fields.h"
#include "model/node.h"

bool node_decode(const cJSON *object, struct arena *arena, struct node *node);
