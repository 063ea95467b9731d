/* tracked.h: one object of the API server, watched by its name and written by compare-and-swap.
 * Ownership: the strings are borrowed for as long as it lives, and the struct must not move. */
#pragma once

#include "base/buf.h"
#include "sync/watch.h"

struct tracked {
    /* Set by the owner, with the rest zero. */
    struct api *api;
    const char *kind; /* For logs. */
    const char *collection, *name;
    uint64_t random;
    /* A new version of the object, or NULL when it is gone. False has it listed again. */
    bool (*changed)(struct tracked *tracked, const cJSON *object, struct instant now, struct error *err);

    struct watch *watch;
    bool listed; /* At least once. */
    bool in_list;
    rv_t rv, written_on;
    struct api_call *call;
    int failures;
    int64_t pause_until, echo_until;
};

bool tracked_start(struct tracked *tracked); /* False when out of memory. */
void tracked_stop(struct tracked *tracked);  /* Also for one that never started. */

/* From when a write may start: NEVER while one is under way or the watch is not live. After a write it waits for the
 * watch to show the outcome, and after a failure it backs off. */
int64_t tracked_writable_at(const struct tracked *tracked);

/* POST goes to the collection, PUT and PATCH (a JSON Patch) to the object. Frees the body, which may have failed. */
void tracked_write(struct tracked *tracked, const char *method, struct buf *body, struct instant now);
