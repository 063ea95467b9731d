/* launcher.h: what matters of a pod that a VMI owns, and the patches that gate and release it. */
#pragma once

#include "codec/claim.h"
#include "model/class.h"

#define LAUNCHER_LABEL "kubevirt.io"
#define LAUNCHER_LABEL_VALUE "virt-launcher"
#define MIGRATION_LABEL "kubevirt.io/migrationJobUID"

/* Lives in its own arena. */
struct launcher {
    struct arena arena;
    const char *vmi, *vmi_uid; /* NULL if no VMI is among its owners. */
    bool controlled;           /* That reference has controller: true. */
    bool referring;            /* It has the reference label. */
    bool migration_target, deleting, finished;
    bool guarded; /* It asks for a guarded resource, so the pod check has seen who wrote its owner. The caller sets it.
                   */
    int64_t created_ms;
    const char *node;
    const char *refusal; /* Why the scheduler cannot place it; NULL if it can, or is making room. */
    int gate;            /* The index of our scheduling gate; -1 without it. */
    size_t gate_count;

    /* Only with `whole`, or while it has our gate. */
    struct affinity affinity;
    int affinity_depth; /* How many of affinity, nodeAffinity and its required selector it has. */
    struct tolerations tolerations;
    struct strings volume_claims;

    /* The binder's notes on this version. */
    int64_t busy_until_ms; /* A request about it is under way, or failed a moment ago. */
    bool releasing;        /* It may be pinned already. */
};

struct launcher *launcher_decode(const cJSON *object, bool whole); /* NULL when out of memory. */
void launcher_free(struct launcher *launcher);                     /* Accepts NULL. */

int pod_gate_index(const cJSON *object); /* Of our gate; -1 without it. */

/* Each appends JSON Patch operations to a buffer that began with "[". The classes may repeat. */
void launcher_patch_tolerations(struct buf *patch, const struct launcher *launcher, const struct class *const *classes,
                                size_t count);
void launcher_patch_selector(struct buf *patch, const struct launcher *launcher, const struct class *const *classes,
                             size_t count);
void launcher_patch_gate(struct buf *patch, const struct launcher *launcher);

/* Lifts our gate and pins the pod, on condition that it is still at version `rv`. */
void launcher_patch_release(struct buf *patch, const struct launcher *launcher, rv_t rv, const char *node);
