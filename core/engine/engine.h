/* engine.h: objects and the time go in; verdicts and wanted writes come out. No I/O and no clock.
 * Ownership: objects are borrowed for the call, and the settings for the engine's life.
 * Errors:    a put that fails has run out of memory, and its kind must be listed again. */
#pragma once

#include "base/api.h"
#include "codec/kinds.h"
#include "engine/settings.h"
#include "engine/verdict.h"
#include "ledger/ledger.h"

struct engine;

/* Without a store there is no ledger, and reviews are answered at once from the cache alone. */
struct engine *engine_new(const struct settings *settings, const struct ledger_store *store, uint64_t seed,
                          struct error *err);
void engine_free(struct engine *engine); /* Accepts NULL. No review may be waiting: see engine_abandon. */
struct ledger *engine_ledger(struct engine *engine);

/* Something that the owner of an object should hear of. Borrowed for the call. */
struct notice {
    enum kind kind;
    const char *namespace, *name, *uid, *reason, *text;
};

/* What the engine needs beside the cache: single requests, and Events. */
struct engine_io {
    struct api *api;
    void *context;
    void (*tell)(void *context, const struct notice *notice, struct instant now); /* Optional. */
};
void engine_connect(struct engine *engine, const struct engine_io *io);

/* For shutdown: answers every review that waits as busy, and makes no more requests. */
void engine_abandon(struct engine *engine, struct instant now);

/* The cache, fed as sync/watch.h describes. ConfigMaps are those of the operator's own namespace. */
bool engine_watches(const struct engine *engine, enum kind kind);
bool engine_would_watch(const struct settings *settings, enum kind kind);
bool engine_put(struct engine *engine, enum kind kind, const cJSON *object, struct instant now, struct error *err);
void engine_remove(struct engine *engine, enum kind kind, const cJSON *object, struct instant now);
void engine_list_begin(struct engine *engine, enum kind kind);
void engine_list_end(struct engine *engine, enum kind kind, struct instant now);
void engine_set_cache(struct engine *engine, enum kind kind, bool live, rv_t position);

/* `failure` says why a cache is not live. It is NULL for one that is live, or whose list is going well. */
void engine_set_source(struct engine *engine, enum kind kind, bool served, const char *failure);
bool engine_finds_absent(const struct engine *engine, enum kind kind);

/* Call after every turn of the loop. Answers reviews, and returns when (instant.ms) to be called at the latest. */
int64_t engine_step(struct engine *engine, struct instant now);

/* The caller fills in all but the verdict, and keeps it and what it points to until `done`. It frees the verdict. */
struct review {
    const char *namespace, *name; /* "" if it has none. */
    const cJSON *object;
    const cJSON *old_object; /* NULL for a create. */
    const cJSON *user_info;
    bool dry_run;
    int64_t deadline_ms;
    void (*done)(struct review *review, struct instant now); /* Runs once, perhaps before engine_review returns. */
    struct verdict verdict;
    bool mutating;      /* It came to a mutating webhook. */
    bool advisory;      /* It came to a webhook that takes no hold and fails open. */
    bool of_status;     /* It is a write to /status. */
    bool by_force;      /* It deletes the pod `object` with a grace period of 0. For an eviction, `object` is NULL. */
    const char *scaled; /* For a write to /scale, the resource, such as "deployments". */
};

/* A kind that has no webhook is admitted. KIND_COUNT stands for the workloads of codec/workload.h. */
void engine_review(struct engine *engine, enum kind kind, struct review *review, struct instant now);

/* The review cannot be judged. Where the chart promises nothing, that is a yes with a warning. */
void review_busy(const struct engine *engine, struct review *review, const char *cause);

/* For the holder of the Lease, after engine_step: places claims and tends them. Returns when to be called at the
 * latest. */
int64_t engine_bind(struct engine *engine, struct instant now);

/* The same for ResourcePoolStatusRequests: answers them, and deletes those that have expired. */
int64_t engine_answer_requests(struct engine *engine, struct instant now);

/* The same for GPUUsages: adds what has been metered, and deletes those past their retention. */
int64_t engine_store_usage(struct engine *engine, struct instant now);

/* A write that the holder of the Lease should make. It needs no answer: until its effect shows in the cache, it is
 * wanted again each second. */
struct write {
    const char *method;
    struct buf path, body;
};

/* Overwrites *write and returns true, or lowers *wake to when one may be wanted and returns false. */
bool engine_next_write(struct engine *engine, struct write *write, int64_t *wake, struct instant now);
