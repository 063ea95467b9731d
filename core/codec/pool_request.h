/* pool_request.h: ResourcePoolStatusRequests, and the status that answers one.
 * Errors: running out of memory shows in the arena's or the buffer's `failed`. */
#pragma once

#include "base/json.h"
#include "model/pools/pool_status.h"

/* The bytes keep the object well under what etcd stores. */
enum { POOL_LISTING_MAX = 1000, POOL_LISTING_MAX_BYTES = 1000000 };

struct pool_request {
    const char *driver;
    const char *pool, *default_attribute; /* NULL if unset. */
    size_t limit;
    int64_t generation;
    int64_t created_ms; /* Unix ms, like the next; 0 if absent. */
    int64_t answered_ms;
    bool has_status;
};

bool pool_request_decode(const cJSON *object, struct arena *arena, struct pool_request *request);

/* An answer in the making. {0} has no pools. */
struct pool_listing {
    struct buf pools;                    /* The JSON array, not yet closed. */
    size_t matching, listed, incomplete; /* The last is of those listed. */
    struct device_counts totals;
    bool too_long; /* A pool did not fit. */
};

bool pool_listing_has_room(const struct pool_listing *listing, const struct pool_request *request);

/* Give it the matching pools in order. Each counts, and is listed if there is room. */
void pool_listing_add(struct pool_listing *listing, const struct pool_request *request, const struct pool_status *pool);

/* Both append a whole status. */
void pool_request_put_complete(struct buf *out, const struct pool_request *request, const struct pool_listing *listing,
                               int64_t unix_ms);
void pool_request_put_failed(struct buf *out, const struct pool_request *request, const char *message, int64_t unix_ms);
