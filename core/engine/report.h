/* report.h: what the engine knows, for metrics and events. Whatever a callback gets is borrowed for the call. */
#pragma once

#include "engine/engine.h"

/* Each says that something limits less, or refuses more, than its author meant. */
enum finding_reason {
    FINDING_POLICY_ERROR,
    FINDING_POLICY_NOT_LOADED,
    FINDING_MALFORMED,
    FINDING_CYCLE,
    FINDING_PARENT_NOT_FOUND,
    FINDING_UNKNOWN_CLASS,
    FINDING_CLASS_CONFLICT,
    FINDING_UNGUARDED,
    FINDING_UNCLASSED_RESOURCE,
    FINDING_NO_NAMESPACE,
    FINDING_COUNT,
};

const char *finding_name(enum finding_reason reason); /* Such as "ParentNotFound". */

struct finding {
    enum finding_reason reason;
    enum kind kind; /* Of the object to tell. */
    const char *namespace, *name, *uid;
    const char *text;
};

struct finder {
    void (*found)(struct finder *finder, const struct finding *finding);
    int suggestions; /* How many more texts may name the tenant that was probably meant: each searches them all. */
};

void engine_each_finding(struct engine *engine, struct finder *finder);

struct limit_use {
    const char *tenant, *key;
    int64_t limit, used;
};
void engine_each_limit(struct engine *engine, void (*each)(void *context, const struct limit_use *use), void *context);

struct capacity {
    const char *class;
    int64_t free, max_free; /* Over its eligible nodes. */
    int64_t shortfall;      /* Over its serving nodes: what is in use beyond their allocatable. */
};
void engine_each_capacity(struct engine *engine, void (*each)(void *context, const struct capacity *capacity),
                          void *context);

struct engine_stats {
    const char *policy_hash; /* NULL before the first policy. */
    uint64_t policy_load_failures, policy_errors, binder_tasks;
    uint64_t revision; /* Rises whenever the findings may have changed. */
    bool settled;      /* The caches are live and all that follows from them is worked out. */
    size_t objects[KIND_COUNT];
};
struct engine_stats engine_stats(const struct engine *engine);
