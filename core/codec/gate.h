/* gate.h: the scheduling gate at which a pod waits for its budget, and the annotations that go with it. */
#pragma once

#include "codec/fields.h"
#include "model/facts.h"

#define BUDGET_GATE "bursar.dev/budget"
#define GANG_ANNOTATION "bursar.dev/gang"
#define GANG_SIZE_ANNOTATION "bursar.dev/gang-size"
#define GANG_ROLES_ANNOTATION "bursar.dev/gang-roles"          /* As in model/room.h. */
#define GANG_AT_MOST_ANNOTATION "bursar.dev/gang-size-at-most" /* The size may count pods without GPUs. */
#define ROOM_ANNOTATION "bursar.dev/room"                      /* The facts that a release adds to a pod's. */
#define WAITS_WITH_ANNOTATION "bursar.dev/waits-with"          /* On a ResourceClaim: its pod, as NAME/UID. */

int gate_index(const cJSON *pod, const char *gate); /* -1 if the pod lacks it. `pod` may be NULL. */

/* What the queue needs of a pod that has our gate, or had it. It lives in the arena. */
struct gated_pod {
    bool gated;      /* It has our gate still. */
    bool ready;      /* And no other, and has neither finished nor been deleted. */
    bool other_gate; /* Only that keeps it from being ready. */
    bool succeeded, unschedulable, never_preempts;
    int64_t priority;
    const char *gang, *roles; /* As it declares them; NULL for none. */
    const char *user;
    int64_t size;
    bool at_most;
    struct pod_claim {
        const char *template, *name; /* The name is NULL until the claim has been made. */
    } * claims;
    size_t claim_count;
    struct tolerations tolerations;
};

void gated_pod_decode(const cJSON *object, struct arena *arena,
                      struct gated_pod *pod); /* The caller checks the arena. */

int64_t gang_size(const cJSON *pod);     /* As it declares it; 0 if that is no whole number in range. */
const char *gang_flaw(const cJSON *pod); /* Why its annotations declare no gang, though they mean to; or NULL. */

void gate_add_recorded(const cJSON *pod, struct arena *arena, struct facts *facts); /* Those of ROOM_ANNOTATION. */

/* A merge patch on top of the version `rv`, which records what `facts` have beyond the pod's own. One that lifts
 * the gate also sets activeDeadlineSeconds, unless `deadline_s` is 0. */
void gate_put_patch(struct buf *out, rv_t rv, const struct facts *facts, bool lifts, int64_t deadline_s);

/* Operations of a JSON Patch. *has_map is whether the object has annotations by now. */
void gate_patch_add(struct buf *patch, const cJSON *pod);
void patch_annotation(struct buf *patch, bool *has_map, const char *key, const char *value); /* NULL removes it. */
