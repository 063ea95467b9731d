/* resource_claim.h: what a DRA ResourceClaim, or a template of one, asks for, at any version of resource.k8s.io. */
#pragma once

#include "codec/fields.h"
#include "model/device_class.h"
#include "model/facts.h"

enum { RESOURCE_CLAIM_MAX_DEVICES = 32 }; /* The most that one claim can be allocated. */

/* Borrows from the JSON and from the arena. */
struct resource_claim {
    struct facts facts;
    struct strings classes; /* Every DeviceClass that it names, in free requests too. */
    bool schedulers;        /* Its requests are named as those that the scheduler makes for extended resources. */
    struct facts for_pod;   /* Those requests, which are left out of `facts`. */
    const char *pod;        /* The name of the pod that controls it, or NULL. */
    const char *waits_with; /* Its mark, if it waits with its pod: NAME/UID. Else NULL. */
    bool allocated;
    int64_t allocated_ms;  /* Unix ms, no earlier than the allocation; 0 if not known. */
    const char *unbounded; /* The name of the first request that counts as the most; NULL if none does. */
    const char *unknown;   /* Likewise of one that names no DeviceClass. */
};

/* Both are false only when out of memory. */
bool resource_claim_decode(const cJSON *object, struct arena *arena, struct resource_claim *claim);
bool claim_template_decode(const cJSON *object, struct arena *arena, struct resource_claim *claim);

/* The DeviceClass of the request, or of the alternative, that a result of the claim's allocation serves. Else NULL. */
const char *resource_claim_class_of(const cJSON *object, const cJSON *result);

/* Copies into the arena. */
bool device_class_decode(const cJSON *object, struct arena *arena, struct device_class *class);
