/* label_pool.h: keeps each key and value of many objects' labels once. {0} is an empty pool.
 * Ownership: a pool is empty again, and needs no freeing, when all that it shared is released. */
#pragma once

#include "model/labels.h"

struct label_pool {
    struct pooled_text *texts;
};

/* Points `labels` at an equal copy in the pool. False when out of memory, and nothing has changed. */
bool label_pool_share(struct label_pool *pool, struct labels *labels);
void label_pool_release(struct label_pool *pool, struct labels shared); /* Accepts {0}. */
