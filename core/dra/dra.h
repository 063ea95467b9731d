/* dra.h: the pools of DRA devices with the last status of each, and the answers to ResourcePoolStatusRequests. */
#pragma once

#include "cluster/classes.h"
#include "model/pools/pool_status.h"

struct pools;
struct pools *pools_new(struct cluster *cluster, uint64_t seed);            /* NULL when out of memory. */
void pools_free(struct pools *pools);                                       /* Accepts NULL. */
enum intake pools_take(struct pools *pools, const struct arrival *arrival); /* Any kind. */
void pools_reconsider(struct pools *pools); /* At once, when the policy, a GPUClass or a DeviceClass has changed. */
int64_t pools_step(struct pools *pools, struct instant now);

/* Adds the price of the devices, and shares of devices, that a claim holds. False when out of memory. */
bool allocations_price(struct pools *pools, const char *namespace, const char *name, struct tally *price);
bool allocations_await_slices(
    const struct pools *pools); /* Some price depends on slices that are still being listed. */

/* For the leader: answers each request once, in the order in which they came, and deletes those that have expired. */
int64_t pools_answer_requests(struct pools *pools, struct instant now);

/* Appends the status that a request would get now if it were overdue. False when out of memory. */
bool pools_answer_now(struct pools *pools, const cJSON *request, struct buf *out);

/* Each driver that has a slice, with the name of one. */
void pools_each_driver(const struct pools *pools, void (*each)(void *context, const char *driver, const char *slice),
                       void *context);

/* Of a status's `free`; NULL past the last. */
const struct class *pools_class(const struct pools *pools, size_t index);

/* The classes with a DRA source whose free units are known. Only `class` and `free` are set. */
void pools_each_capacity(struct pools *pools, void (*each)(void *context, const struct capacity *capacity),
                         void *context);

/* The milli-devices of a DeviceClass in the latest slices, but for those on a node that is known not to be usable. */
int64_t pools_count_devices(const struct pools *pools, const struct device_class *class);
bool pools_are_loading(const struct pools *pools);

/* A place in the order of pools, which stays valid while they come and go. {0} is the start. The caller frees it. */
struct pool_cursor {
    struct buf passed;
};

enum pool_visit {
    VISIT_MORE,
    VISIT_DONE,
    VISIT_UNKNOWN, /* The caches cannot be read, or the pools are being calculated anew: drop what was seen so far. */
};

/* Visits up to `most` pools after the cursor, by driver and then name, and moves it past them. A status is the last one
 * calculated, with the driver's attribute from the settings. It may be of a pool that has no slices. */
enum pool_visit pools_each(struct pools *pools, struct pool_cursor *cursor, size_t most,
                           void (*each)(void *context, const struct pool_status *pool), void *context);
