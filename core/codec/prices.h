/* prices.h: a list of prices, as a GPUClass's spec has it, and as the ConfigMap of prices keeps it. */
#pragma once

#include "codec/fields.h"
#include "model/money.h"

/* A list with a flaw has no prices, since its other days would pass for right. */
struct price_list prices_decode(const char *class, const cJSON *spec, struct arena *arena);
void prices_put(struct buf *out, const struct price_list *list);
