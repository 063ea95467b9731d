/* status.h: remembers a stored status in a few bytes, so that a new one is written only if it differs.
 * A status must be written compactly with its keys in byte order, which is how the API server returns it. */
#pragma once

#include "base/json.h"
#include "base/rv.h"
#include "codec/kinds.h"

enum { STATUS_MAX_CONDITIONS = 3 };

struct published {
    uint64_t digest;
    struct {
        uint64_t type; /* Its digest. */
        bool on;
        int64_t since_ms;
    } conditions[STATUS_MAX_CONDITIONS];
};

struct published published_decode(const cJSON *object);
bool published_equals(const struct published *published, const char *status, size_t length);

struct condition {
    const char *type;
    bool on;
    const char *reason, *message; /* NULL means "None" and "". */
};

/* Writes the `conditions` member. A condition that has not flipped keeps its lastTransitionTime. */
void status_put_conditions(struct buf *out, const struct condition *conditions, size_t count,
                           const struct published *published, int64_t generation, int64_t unix_ms);

/* The body of a PUT to /status, as far as the status. The caller adds that and the closing brace. */
void status_put_envelope(struct buf *out, enum kind kind, const char *name, rv_t rv);
