/* audit.h: counts of the requests that only Audit let through, and their stored form. The ConfigMap has a key for each
 * day, and its text has a line for each row, with "-" for what a row lacks:
 *
 *     TENANT KEY REASON NAMESPACE REQUESTS LIMIT PEAK
 *
 * Bounds:    what finds no room is added to its day's row of AUDIT_OTHER, so the requests always add up.
 * Ownership: everything is copied. {0} is empty.
 * Errors:    running out of memory sets index.arena.failed. */
#pragma once

#include "base/buf.h"
#include "base/index.h"

#define AUDIT_CONFIGMAP "bursar-audit"
#define AUDIT_OTHER "Other"

enum { AUDIT_DAYS = 31, AUDIT_DAY_BYTES = 30 << 10, AUDIT_MAX_ROWS = 1 << 16 }; /* A ConfigMap holds 1 MiB. */

struct audit_count {
    const char *tenant, *key; /* Whose limit it was, and which. NULL for a rule that is no budget's. */
    const char *reason, *namespace;
    int64_t requests;
    int64_t limit, peak; /* In milli-units: the most that use came to, or 0 if unknown, and the limit at that time. */
};

struct audit_row {
    struct index_key id;
    struct audit_count count;
    int32_t day;
    struct audit_row *next;
};

struct audit {
    struct index index;
    struct audit_row *first, *last; /* In the order of their first counts. */
};

/* Returns the row that it was added to; NULL when out of memory. */
struct audit_row *audit_add(struct audit *audit, int32_t day, struct audit_count count);

/* Adds a day's text. False if it had lines that cannot be read, which are skipped. */
bool audit_read(struct audit *audit, int32_t day, const char *text);

/* Appends a day's text, of at most AUDIT_DAY_BYTES and the line of AUDIT_OTHER. */
void audit_write(const struct audit *audit, int32_t day, struct buf *text);

void audit_free(struct audit *audit); /* Leaves it as {0}. */
