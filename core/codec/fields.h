/* fields.h: decoders for the parts that many kinds share.
 * Ownership: results are copied into the arena, unless a comment says that they borrow from the JSON.
 * Errors:    running out of memory shows as arena->failed, which the caller checks before using a result. */
#pragma once

#include "base/json.h"
#include "base/quantity.h"
#include "base/rv.h"
#include "model/affinity.h"
#include "model/taint.h"

/* Borrows. */
struct meta {
    const char *name, *namespace, *uid; /* "" if absent. */
    rv_t rv;                            /* 0 if absent. */
    int64_t generation, created_ms;
};

struct meta decode_meta(const cJSON *object);

/* A generation alone does not name a spec: after a restore of etcd, another edit gets the same one. */
uint64_t decode_spec_digest(const cJSON *object, struct arena *arena);

/* A map of strings. kubectl's copy of the whole object, its last-applied-configuration, is left out. */
struct labels decode_labels(const cJSON *map, struct arena *arena);

struct tolerations decode_tolerations(const cJSON *list, struct arena *arena);

/* A string or a number. */
bool decode_quantity(const cJSON *value, enum rounding rounding, int64_t *milli, struct error *err);

const char *decode_text(const cJSON *object, const char *path, const char *fallback, struct arena *arena);
int64_t decode_time(const cJSON *object, const char *path); /* Unix ms; 0 if absent. */

struct strings decode_strings(const cJSON *list, struct arena *arena);

#define POD_NODE_TERMS "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"

/* A list of nodeSelectorTerms; and those of a pod's spec, with its nodeSelector. */
struct affinity decode_terms(const cJSON *terms, struct arena *arena);
struct affinity decode_affinity(const cJSON *pod_spec, struct arena *arena);

#define USER_ANNOTATION "bursar.dev/user"

/* The person that an object counts for; NULL for none. A name that is too long for a hold ends in a hash of it. */
const char *decode_user(const cJSON *object, struct arena *arena);

/* These borrow, and return NULL for none. */
const char *decode_label(const cJSON *object, const char *key);
const char *decode_annotation(const cJSON *object, const char *key);
const cJSON *decode_condition(const cJSON *status, const char *type);
const cJSON *decode_owner(const cJSON *object);     /* The owner reference that controls it, else the first. */
const cJSON *decode_vmi_owner(const cJSON *object); /* The same among VMIs. */
bool owner_is_vmi(const cJSON *owner_reference);

/* Appends an operation of a JSON Patch as far as its value. The caller adds that and the closing brace. */
void patch_begin(struct buf *patch, const char *operation, const char *path);
