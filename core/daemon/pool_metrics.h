/* pool_metrics.h: the series of every DRA pool. There may be very many, so they are written over several turns of the
 * loop. All the series of one pool come from one status. {0} has not begun. */
#pragma once

#include "daemon/exposition.h"
#include "dra/dra.h"
#include "engine/engine.h"
#include "explain/report.h"

enum { POOL_FAMILY_COUNT = 8 };

struct pool_metrics {
    struct pool_cursor cursor;
    struct buf families[POOL_FAMILY_COUNT]; /* A family's samples must stand together. */
    struct page pages[POOL_FAMILY_COUNT];
    bool gathered;
    size_t family, offset; /* How far they have been appended. */
};

/* Does one turn's work of appending them to `out`, and returns whether more remains. Appends nothing while the pools
 * are unknown. Running out of memory shows in out->failed. */
bool pool_metrics_step(struct pool_metrics *metrics, struct engine *engine, struct buf *out);
void pool_metrics_free(struct pool_metrics *metrics); /* Leaves it as {0}. */
