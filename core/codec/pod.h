/* pod.h: what a pod asks for, reckoned as the scheduler does, and whether it is charged. */
#pragma once

#include "codec/fields.h"
#include "model/facts.h"

/* Borrows from the JSON and from the arena. */
struct pod {
    bool matters; /* It has devices, or the label of a launcher with references. Otherwise nothing here is filled in. */
    struct facts facts;
    bool gated, finished;
    int64_t overdue_ms; /* When its deletion is overdue by its grace period, in Unix ms; 0 unless it is terminating. */
    int64_t placed_ms, ended_ms; /* Unix ms: when it came to its node, and stopped being charged; 0 if not known. */
    /* Why the amounts cannot be right; they are then as high as can be. A stored pod must never fail its watch. */
    const char *flaw;
};

/* False only when out of memory. */
bool pod_decode(const cJSON *object, struct arena *arena, struct pod *pod);

bool pod_is_gated(const cJSON *object);
bool pod_is_charged(const struct pod *pod, int64_t unix_ms);
