/* workloads.h: asks the policy's workloads.lua for a command, and reads the objects that it wants, each once.
 * One that may not be read is taken not to exist. */
#pragma once

#include "cli/shared/source.h"
#include "lua/workloads.h"

struct resource resource_of_workload(const struct workload_kind *kind);

/* Of the policy that source_load runs. It may be called before that. NULL on failure. */
struct workloads *source_workloads(struct source *source, struct error *err);

/* Makes an object stand in for the cluster's of its name. It is borrowed until source_close. */
bool source_offer(struct source *source, const struct workload_kind *kind, const cJSON *object, struct error *err);

/* workloads_decode and workloads_gang, to their end. `old` may be NULL. */
bool source_decode_workload(struct source *source, const cJSON *object, const cJSON *old, struct arena *arena,
                            struct workload *workload, struct error *err);
bool source_find_gang(struct source *source, const cJSON *pod, struct arena *arena, struct gang_source *gang,
                      struct error *err);

/* The kind that an autoscaler scales; NULL if the object is no HorizontalPodAutoscaler, or the kind is not known. */
const struct workload_kind *autoscaler_target(const struct workloads *workloads, const cJSON *object);
/* A copy of the target with the autoscaler's maximum as its replicas; NULL when out of memory. The target itself if
 * it is scaled to 0, which turns an autoscaler off. */
const cJSON *autoscaler_at_maximum(const cJSON *autoscaler, const cJSON *target, struct arena *arena);
