/* decisions.h: what is kept of each review: a log line, counts for the metrics, and for an objection an Event, or
 * under Audit a count that is stored. */
#pragma once

#include "sync/audit_store.h"
#include "sync/events.h"
#include "webhook/routes.h"

enum result {
    RESULT_ADMITTED,
    RESULT_WARNED,
    RESULT_AUDITED,
    RESULT_REFUSED,
    RESULT_BUSY,
    RESULT_MALFORMED,
    RESULT_COUNT
};

const char *result_name(enum result result);

enum { DURATION_BUCKETS = 10 };
extern const int64_t duration_bounds_us[DURATION_BUCKETS];

struct decisions {
    struct events *events;
    struct audit_store audit;
    uint64_t counts[MAX_ROUTES][RESULT_COUNT];
    uint64_t within[DURATION_BUCKETS], total; /* Reviews that took at most each bound, and all of them. */
    int64_t took_us;
};

/* For struct router; the context is a struct decisions. */
void decisions_record(void *decisions, const struct answered *decision, struct instant now);
