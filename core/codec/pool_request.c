#include "codec/pool_request.h"

#include <stdio.h>

#include "codec/fields.h"
#include "codec/status.h"

enum { DEFAULT_LIMIT = 100 };

static int64_t answered_ms(const cJSON *object) {
    const cJSON *condition;
    cJSON_ArrayForEach (condition, json_list(object, "status.conditions")) {
        const char *type = json_text(condition, "type");
        if (str_eq(type, "Complete") || str_eq(type, "Failed"))
            return decode_time(condition, "lastTransitionTime");
    }
    return decode_time(object, "metadata.creationTimestamp");
}

bool pool_request_decode(const cJSON *object, struct arena *arena, struct pool_request *request) {
    struct meta meta = decode_meta(object);
    int64_t limit = json_integer(object, "spec.limit", 0);
    *request = (struct pool_request){
        .driver = decode_text(object, "spec.driver", "", arena),
        .pool = decode_text(object, "spec.poolName", NULL, arena),
        .default_attribute = decode_text(object, "spec.defaultPartitionTypeAttribute", NULL, arena),
        .limit = limit > 0 ? (size_t)min64(limit, POOL_LISTING_MAX) : DEFAULT_LIMIT,
        .generation = meta.generation,
        .created_ms = meta.created_ms,
        .answered_ms = answered_ms(object),
        .has_status = json_map(object, "status") != NULL,
    };
    return !arena->failed;
}

static void open_member(struct buf *out, const char *key, char bracket) {
    json_put_key(out, key);
    buf_putc(out, bracket);
}

static void open_item(struct buf *out) {
    json_put_comma(out);
    buf_putc(out, '{');
}

static void put_counts(struct buf *out, const struct device_counts *counts) {
    json_put_integer(out, "totalDevices", counts->total);
    json_put_integer(out, "allocatedDevices", counts->allocated);
    json_put_integer(out, "unavailableDevices", counts->unavailable);
    json_put_integer(out, "availableDevices", counts->available);
    json_put_integer(out, "orphanedDevices", counts->orphaned);
}

static void put_partitions(struct buf *out, const struct pool_status *pool) {
    open_member(out, "partitionSummary", '[');
    for (size_t i = 0; i < pool->partition_count; i++) {
        open_item(out);
        json_put_member(out, "attribute", pool->partitions[i].attribute);
        json_put_member(out, "type", pool->partitions[i].type);
        json_put_integer(out, "total", pool->partitions[i].total);
        json_put_integer(out, "allocatable", pool->partitions[i].allocatable);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_capacity(struct buf *out, const struct capacity_summary *capacity) {
    int64_t available = max64(0, capacity->total - capacity->consumed);
    open_item(out);
    json_put_member(out, "name", capacity->name);
    json_put_member(out, "total", quantity_format_suffixed(capacity->total, capacity->binary).text);
    json_put_member(out, "consumed", quantity_format_suffixed(capacity->consumed, capacity->binary).text);
    json_put_member(out, "available", quantity_format_suffixed(available, capacity->binary).text);
    buf_putc(out, '}');
}

static void put_shareable(struct buf *out, const struct shareable_summary *summary) {
    open_member(out, "shareableSummary", '{');
    json_put_integer(out, "fullyAvailableDevices", summary->fully_available);
    json_put_integer(out, "partiallyAvailableDevices", summary->partially_available);
    if (summary->capacity_count) {
        open_member(out, "capacity", '[');
        for (size_t i = 0; i < summary->capacity_count; i++)
            put_capacity(out, &summary->capacities[i]);
        buf_putc(out, ']');
    }
    buf_putc(out, '}');
}

static void put_pool(struct buf *out, const struct pool_status *pool) {
    open_item(out);
    json_put_member(out, "driver", pool->driver);
    json_put_member(out, "poolName", pool->name);
    json_put_integer(out, "generation", pool->generation);
    json_put_member(out, "nodeName", pool->node);
    if (pool->complete) {
        json_put_integer(out, "resourceSliceCount", (int64_t)pool->slice_count);
        put_counts(out, &pool->counts);
    }
    json_put_member(out, "validationError", pool->error);
    if (pool->warnings.count) {
        json_put_key(out, "warnings");
        json_put_texts(out, pool->warnings);
    }
    if (pool->partition_count)
        put_partitions(out, pool);
    if (pool->shareable)
        put_shareable(out, pool->shareable);
    buf_putc(out, '}');
}

bool pool_listing_has_room(const struct pool_listing *listing, const struct pool_request *request) {
    return listing->listed < request->limit && !listing->too_long;
}

void pool_listing_add(struct pool_listing *listing, const struct pool_request *request,
                      const struct pool_status *pool) {
    device_counts_add(&listing->totals, &pool->counts);
    listing->matching += pool->slice_count > 0;
    if (!pool->slice_count || !pool_listing_has_room(listing, request))
        return;
    size_t before = listing->pools.length;
    if (!before)
        buf_putc(&listing->pools, '[');
    put_pool(&listing->pools, pool);
    listing->too_long = listing->pools.length + strlen("]") > POOL_LISTING_MAX_BYTES;
    if (listing->too_long) {
        buf_truncate(&listing->pools, before);
        return;
    }
    listing->listed++;
    listing->incomplete += !pool->complete;
}

static void open_status(struct buf *out, const struct pool_request *request, struct condition condition,
                        size_t pool_count, int64_t unix_ms) {
    buf_putc(out, '{');
    status_put_conditions(out, &condition, 1, &(struct published){0}, request->generation, unix_ms);
    json_put_integer(out, "poolCount", (int64_t)pool_count);
}

void pool_request_put_complete(struct buf *out, const struct pool_request *request, const struct pool_listing *listing,
                               int64_t unix_ms) {
    char message[96];
    int length = snprintf(message, sizeof message, "Calculated status for %zu pools", listing->listed);
    if (listing->incomplete)
        snprintf(message + length, sizeof message - (size_t)length, " (%zu incomplete)", listing->incomplete);
    open_status(out, request, (struct condition){"Complete", true, "CalculationComplete", message}, listing->matching,
                unix_ms);
    if (listing->listed) {
        json_put_key(out, "pools");
        buf_add(out, listing->pools.data, listing->pools.length);
        buf_putc(out, ']');
    }
    open_member(out, "totals", '{');
    put_counts(out, &listing->totals);
    buf_puts(out, "}}");
    out->failed |= listing->pools.failed;
}

void pool_request_put_failed(struct buf *out, const struct pool_request *request, const char *message,
                             int64_t unix_ms) {
    open_status(out, request, (struct condition){"Failed", true, "CalculationFailed", message}, 0, unix_ms);
    buf_putc(out, '}');
}
