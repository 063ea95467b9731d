/* pod.h: what a pod asks for, reckoned as the scheduler does, and whether it is charged. */
#pragma once

#include "codec/fields.h"
#include "model/facts.h"

enum {
    POD_MAX_NODE_RULES = 1024,  /* Labels of its node selector, terms, their requirements, and tolerations. */
    POD_MAX_NODE_VALUES = 8192, /* In those requirements. */
    POD_MAX_TEMPLATES = 256,    /* Of its claims' templates, so many are priced in order to warn. */
    POD_QUICK_STOP_S = 60,      /* The chart's condition on deletions has this number too. */
};

#define PREEMPTIBLE_LABEL "bursar.dev/preemptible"

/* Borrows from the JSON and from the arena. */
struct pod {
    bool
        matters; /* It has devices, is queued, or is a launcher with references. Otherwise nothing here is filled in. */
    bool queued; /* It has our gate, or records what its release added. */
    bool runs_on_claims; /* It has ResourceClaims and a node, and has not finished. Then all is filled in too. */
    struct facts facts;
    bool gated, finished, mirror;
    int32_t deadline_s, grace_s; /* Its activeDeadlineSeconds, or 0; and its terminationGracePeriodSeconds. */
    int32_t priority;
    bool all_ended;      /* It has finished, and each of its containers says when. */
    bool awaits_kubelet; /* It is terminating, and the API server keeps it until its containers have stopped. */
    int64_t overdue_ms;  /* When its deletion is overdue by its grace period, in Unix ms; 0 unless it is terminating. */
    int64_t placed_ms, ended_ms; /* Unix ms: when it came to its node, and stopped being charged; 0 if not known. */
    /* Why the amounts cannot be right; they are then as high as can be. A stored pod must never fail its watch. */
    const char *flaw;
};

/* False only when out of memory. */
bool pod_decode(const cJSON *object, struct arena *arena, struct pod *pod);

/* Whether it is past either limit on what it asks of nodes, all of which is compared with each node. */
bool pod_is_overconstrained(const cJSON *object);

/* The first annotation that sets a pod's part of a GPU and differs between two versions, or NULL. */
const char *pod_changed_fraction(const cJSON *object, const cJSON *old);

bool pod_asks_for_fraction(const cJSON *object);

/* The first container that sets a variable such as NVIDIA_VISIBLE_DEVICES to any device, and the resource to ask for
 * instead. Those that `old` has too are left out, and so are privileged ones, which have every device anyway. */
struct visible_devices {
    const char *container, *variable, *resource; /* NULL if there is none. */
};
struct visible_devices pod_visible_devices(const cJSON *object, const cJSON *old);
bool pod_variable_takes_devices(const char *name, const char *value); /* Either may be NULL. */

/* Whether the kubelet may be in a stop or a hook that outlasts POD_QUICK_STOP_S, although the pod is not terminating:
 * it stops containers one by one after a failed probe or a change of image, and waits for a postStart hook. */
bool pod_is_slow_to_stop(const cJSON *object);

int32_t pod_deadline_s(const cJSON *object);                    /* 0 if it has none. */
void pod_put_claim_names(const cJSON *object, struct buf *out); /* Of its ResourceClaims, each with a NUL. */

bool pod_is_unschedulable(const cJSON *object);
bool pod_is_disrupted(const cJSON *object); /* Evicted, preempted, or on a node that went away. */
bool pod_is_gated(const cJSON *object);
bool pod_is_finished(const cJSON *object);
bool pod_is_charged(const struct pod *pod); /* The cache also ends the charge of some that are overdue. */

enum choice decode_preemptible(const cJSON *object); /* What its label says. */
