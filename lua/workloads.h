/* workloads.h: every kind that runs pods: those of codec/workload.h, and those of a policy's workloads.lua.
 * That file has a sandbox of its own, so that its size adds nothing to the cost of the policy's other calls.
 * Ownership: kinds live as long as the policy. Results borrow from the arena and from the question's objects.
 * Errors:    false only when out of memory. A script's failure is the result's `flaw`, with its file and line. */
#pragma once

#include "codec/workload.h"
#include "lua/policy.h"

/* For lua/policy.c. `own` says whether the source's workloads.lua is to be put over the shipped one. */
struct workloads *workloads_load(const struct policy_source *source, bool own, struct error *err);
void workloads_free(struct workloads *workloads); /* Accepts NULL. */

/* NULL past the last. This includes kinds that are only read, such as runtimes and PodGroups. */
const struct workload_kind *workloads_kind_at(const struct workloads *workloads, size_t index);
/* By the object's `kind`, and the group of any `apiVersion`. NULL unless it runs pods. */
const struct workload_kind *workloads_kind_of(const struct workloads *workloads, const cJSON *object);

/* An object in the same namespace, or in none, that a script has asked for. */
struct related {
    const char *kind; /* KIND.GROUP */
    const char *name;
    const cJSON *object; /* NULL if there is none, or it may not be read. */
};

enum { WORKLOADS_MAX_RELATED = 16 };

/* After each call, a caller that finds `wanted` set reads the last of `related` as that kind, and asks again. */
struct workload_question {
    const cJSON *object;
    const cJSON *old; /* What the cluster has under its name, when it is about to be replaced. */
    const cJSON *pod; /* For workloads_gang. */
    struct related related[WORKLOADS_MAX_RELATED];
    size_t related_count;
    const struct workload_kind *wanted;
    const char *wanted_uid; /* If the pod tells it. */
};

/* As workload_decode, for the question's object. */
bool workloads_decode(struct workloads *workloads, struct workload_question *question, struct arena *arena,
                      struct workload *workload);

/* The gang that a pod is in by its owner or its labels. */
struct gang_source {
    const char *name; /* A valid label value that differs between runs; NULL if it is in none. */
    /* Its kind, name and `flaw` are set even if its object is missing. The members are its groups' minimums, or else
     * those of its `resources` or its `size`. */
    struct workload owner;
};
bool workloads_gang(struct workloads *workloads, struct workload_question *question, struct arena *arena,
                    struct gang_source *gang);
