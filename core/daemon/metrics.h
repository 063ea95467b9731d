/* metrics.h: the page for Prometheus. docs/operations.md lists its series. */
#pragma once

#include "daemon/decisions.h"
#include "sync/replica.h"

struct metrics_sources {
    struct replica *replica;
    const struct decisions *decisions;
    bool ready, leader;
    int64_t certificate_expiry_ms;
};

/* All but the series of pools, which pool_metrics.h adds. */
void metrics_write(const struct metrics_sources *sources, struct buf *out);
