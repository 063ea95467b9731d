/* diff.h: what the files of `bursar diff` share. diff.c applies the change and prints, tenants.c compares the
 * tenants, evictions.c asks the queue whom it would evict, and restart.c restarts each workload on both sides.
 * Ownership: all lives in the arena. */
#pragma once

#include "base/index.h"
#include "cli/shared/output.h"
#include "cli/shared/source.h"

enum side { BEFORE, AFTER, SIDES };

struct diff {
    struct source *source;
    struct offline *clusters[SIDES];
    struct arena *arena;
    struct index known;      /* restart.c's: who owns what. */
    struct running *running; /* Likewise. */
    size_t running_count;
};

enum part { PART_CHANGES, PART_TENANTS, PART_FINDINGS, PART_EVICTIONS, PART_WORKLOADS, PARTS };

/* Fills the tables before that of the evictions, and counts the tenants that fare worse after. */
bool diff_compare_tenants(struct diff *diff, struct table tables[PARTS], size_t *worse, struct error *err);

/* Fills a table with the jobs that the queue would evict at once, and would not without the change, and counts them. */
bool diff_find_evictions(struct diff *diff, struct table *table, size_t *worse, struct error *err);

/* Sees each object of today's cluster, and keeps what a restart would create again. */
bool diff_note_running(struct diff *diff, const struct manifest *manifest, struct error *err);

/* The columns of the table of workloads. */
enum { W_NAMESPACE, W_KIND, W_NAME, W_EFFECT, W_OBJECTS, W_REFUSED_BEFORE, W_REFUSED, W_REASON, W_MESSAGE, W_COLUMNS };

/* Fills a table with each workload that is refused on either side, and counts those that fare worse after. */
bool diff_restart_all(struct diff *diff, struct table *table, size_t *worse, struct error *err);
