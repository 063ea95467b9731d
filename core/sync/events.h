/* events.h: records core/v1 Warning Events, few enough that a burst of refusals costs the API server little.
 * No I/O of its own, and no clock.
 * Limits:    one event a minute for an object and reason; in a namespace 5 at once, then one every 10 s; overall 50 at
 *            once, then 5 a second, of which the last 25 are kept for namespaces that have been quiet. Cluster-scoped
 *            objects count as one namespace for each kind, but a Namespace counts as itself.
 *            At most 2 requests are in flight and 64 wait.
 * Ownership: everything is copied. A write that fails is logged at debug level and dropped. */
#pragma once

#include "base/api.h"

struct event {
    /* The involved object. `namespace` is NULL or empty if it is cluster-scoped, and `uid` may be NULL. */
    const char *api_version, *kind, *namespace, *name, *uid;
    const char *reason;  /* Such as "OverBudget". */
    const char *message; /* Any bytes; cut to 1024. */
    bool of_queue; /* A namespace has an allowance apart for these, of 24 at once. With the reason Waiting it is Normal.
                    */
};

struct events_options {
    const char *instance; /* Which replica reports; may be NULL. */
    uint64_t seed;        /* Must differ between replicas: it goes into the events' names. */
};

struct events;
struct events *events_new(struct api *api, const struct events_options *options); /* NULL when out of memory. */
void events_free(struct events *events); /* Accepts NULL. Drops what was not sent. */

/* False if it was dropped, which allocates nothing; a caller with a standing condition may offer it again later. */
bool events_record(struct events *events, const struct event *event, struct instant now);

/* Call after every turn of the loop. Starts what is due, and returns when (instant.ms) to be called at the latest. */
int64_t events_step(struct events *events, struct instant now);
