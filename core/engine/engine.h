/* engine.h: builds the modules and hands each what has changed. Objects and the time go in; verdicts and wanted writes
 * come out. No I/O and no clock.
 * Ownership: objects are borrowed for the call, and the settings for the engine's life.
 * Errors:    a put that fails has run out of memory, and its kind must be listed again. */
#pragma once

#include "admission/admission.h"
#include "cluster/client.h"

struct engine;
struct engine *engine_new(const struct settings *settings, const struct ledger_store *store, uint64_t seed,
                          struct error *err);
/* For a cluster that is only in memory: its cache is the truth, and reviews are answered at once. */
struct engine *engine_new_local(const struct settings *settings, struct error *err);
void engine_free(struct engine *engine); /* Accepts NULL. No review may be waiting: see engine_abandon. */

/* The modules, which live as long as the engine. */
struct cluster *engine_cluster(const struct engine *engine);
struct ledger *engine_ledger(const struct engine *engine);
struct policies *engine_policies(const struct engine *engine);
struct meters *engine_meters(const struct engine *engine);
struct pools *engine_pools(const struct engine *engine);
struct explainer *engine_explainer(const struct engine *engine);
struct admission *engine_admission(const struct engine *engine);

/* For shutdown: answers every review that waits as busy, and makes no more requests. */
void engine_abandon(struct engine *engine, struct instant now);

/* The cache, fed as sync/watch.h describes. ConfigMaps are those of the operator's own namespace. */
bool engine_put(struct engine *engine, enum kind kind, const cJSON *object, struct instant now, struct error *err);
void engine_remove(struct engine *engine, enum kind kind, const cJSON *object, struct instant now);
void engine_list_end(struct engine *engine, enum kind kind, struct instant now);

void engine_review(struct engine *engine, struct review *review, struct instant now);

/* Call after every turn of the loop. Answers reviews, and returns when (instant.ms) to be called at the latest. */
int64_t engine_step(struct engine *engine, struct instant now);

/* The same for the leader, after engine_step: runs the controllers. */
int64_t engine_lead(struct engine *engine, struct instant now);

/* For the leader too. Overwrites *write and returns true, or lowers *wake to when one may be wanted and is false. */
bool engine_next_write(struct engine *engine, struct write *write, int64_t *wake, struct instant now);

struct engine_stats {
    const char *policy_hash;  /* NULL before the first policy. */
    const char *policy_error; /* Why the stored policy does not load, or NULL. */
    uint64_t policy_load_failures, policy_errors, binder_tasks;
    uint64_t revision; /* Rises whenever the findings may have changed. */
    bool settled;      /* The caches are live and all that follows from them is worked out. */
    size_t objects[KIND_COUNT];
    uint64_t releases, evictions; /* Of pods, by this replica. */
};
struct engine_stats engine_stats(const struct engine *engine);
