/* scrapes.h: answers the calls for /metrics one after another, each over as many turns of the loop as its page needs.
 * {0} has none waiting. */
#pragma once

#include "daemon/metrics.h"
#include "daemon/pool_metrics.h"
#include "webhook/server.h"

#define PROBE_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Tenants must not be able to keep the kubelet's probes out, nor one of them a scraper. */
enum { PROBE_CONNECTIONS = 256, PROBE_CONNECTIONS_OF_NAMESPACE = 8 };

enum { MOST_SCRAPES = 64 };

struct scrapes {
    struct server_call *calls[MOST_SCRAPES];
    size_t count;
    struct buf page; /* Of the first. */
    struct pool_metrics pools;
};

void scrapes_add(struct scrapes *scrapes, struct server_call *call);               /* Answers 503 if too many wait. */
bool scrapes_step(struct scrapes *scrapes, const struct metrics_sources *sources); /* Whether work remains. */
void scrapes_free(struct scrapes *scrapes);                                        /* Answers none. */
