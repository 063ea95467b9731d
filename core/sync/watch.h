/* watch.h: keeps a sink equal to one kind of the API server, by list and watch. No I/O of its own, and no clock.
 * Invariants: (W1) while the watch is live, the sink equals the stored state of the kind at watch_position;
 *             (W2) the position moves back only through watch_reset;
 *             (W3) from `list_begin` until a list ends whole and is watched, the watch is not live. So a sink may
 *                  apply a list in place, as long as no one trusts it meanwhile.
 * Ownership:  the options' strings are copied; objects are borrowed for the call. */
#pragma once

#include <cJSON.h>

#include "base/api.h"
#include "base/rv.h"

/* A callback that returns false could not take the change; the kind is then listed again, after a backoff. */
struct watch_sink {
    void *context;
    /* An object that exists: an item of a list, or an ADDED or MODIFIED event. Items of built-in kinds have no `kind`.
     */
    bool (*put)(void *context, const cJSON *object, struct instant now, struct error *err);
    bool (*remove)(void *context, const cJSON *object, struct instant now, struct error *err);
    /* At `list_end`, whatever was not put since the last `list_begin` is gone. A failed list begins again with no end.
     */
    void (*list_begin)(void *context);
    bool (*list_end)(void *context, struct instant now, struct error *err);

    /* The rest are optional. */
    rv_t (*floor)(void *context); /* The least position that the owner needs just now. */
    /* A probe was answered from before the position: etcd was restored. Without this the watch resets itself. */
    void (*restored)(void *context, struct instant now);
    /* A probe was answered from before the floor as it stood on sending: the floor is not of this cluster. */
    void (*foreign)(void *context, struct instant now);
};

struct watch_options {
    const char *name; /* For logs and errors, such as "pods". */
    /* Collections such as "/api/v1/pods". With several, the first that is served is used. */
    struct strings paths;
    const char *field_selector; /* Not escaped; NULL for none. Never for a kind with a floor. */
    bool optional; /* A 404 means that the kind is absent, hence empty and live. Otherwise it is a failure. */
    uint64_t seed;
};

struct watch;
struct watch *watch_new(struct api *api, const struct watch_options *options, const struct watch_sink *sink);
void watch_free(struct watch *watch); /* Accepts NULL. */

/* Call after every turn of the loop. Starts what is due, and returns when (instant.ms) to be called at the latest. */
int64_t watch_step(struct watch *watch, struct instant now);

bool watch_live(const struct watch *watch);
bool watch_served(const struct watch *watch); /* False for a kind that is absent or not listed yet. */
size_t watch_path(const struct watch *watch); /* The index of the last one that was served. */
rv_t watch_position(const struct watch *watch);
const char *watch_trouble(const struct watch *watch); /* Why it is not live; NULL if it is. */
const char *watch_failure(const struct watch *watch); /* The same, but NULL while a list is going well. */

struct watch_counts {
    uint64_t lists, events, failures;
};
struct watch_counts watch_counts(const struct watch *watch);

/* Both abandon what is under way, stop being live at once, and list afresh. They may be called from any callback. */
void watch_relist(struct watch *watch);
void watch_reset(struct watch *watch); /* Also forgets the position. */
