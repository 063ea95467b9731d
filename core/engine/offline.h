/* offline.h: the operator's engine on a cluster that exists only in memory, for busted and for tests.
 * Objects are whole Kubernetes objects with `kind` and `metadata.name`: of any kind in codec/kinds.h but ConfigMap
 * and GPUBalance. They need no uid, resourceVersion or creationTimestamp: classes are as old as the order they came in.
 * Ownership: arguments are borrowed for the call, except the settings, which must outlive the cluster. */
#pragma once

#include "engine/engine.h"

struct demand;
struct offline;
struct workload;

/* `files` is the policy, as in the ConfigMap. Fails, with file and line, if it does not load. */
struct offline *offline_new(const struct settings *settings, struct labels files, int64_t unix_ms, struct error *err);
void offline_free(struct offline *offline); /* Accepts NULL. */

/* From now on it releases and evicts pods, as the leader does. Otherwise those that wait stay as they are. */
bool offline_lead(struct offline *offline, struct error *err);

/* Of one that leads: a JSON object for each pod that it has evicted, with commas between. NULL when out of memory. */
const char *offline_evictions(const struct offline *offline);

/* Takes the operator's policy ConfigMap and its last good one, and chooses as the operator does. Either may be NULL. */
bool offline_adopt_policy(struct offline *offline, const cJSON *wanted, const cJSON *last_good, struct error *err);

/* Takes a ConfigMap in which the operator keeps the last parents of tenants, or prices. Accepts NULL. */
bool offline_adopt_map(struct offline *offline, const cJSON *map, struct error *err);

/* Whether offline_put takes the kind under these settings, and whether its objects must name their namespace. */
bool offline_takes(const struct settings *settings, enum kind kind);
bool offline_needs_namespace(enum kind kind);

void offline_set_time(struct offline *offline, int64_t unix_ms); /* Forwards or backwards. */

/* Stores or replaces an object with no admission, as if it had been there before bursar. */
bool offline_put(struct offline *offline, const cJSON *object, struct error *err);
bool offline_remove(struct offline *offline, const cJSON *object, struct error *err);

/* Takes a workload's pods and their claims out of the cluster, but for `keep` whole pods. False when out of memory. */
bool offline_forget(struct offline *offline, const struct demand *demand, int64_t keep);

/* Refusals tell what is stored while this is set apart from what runs. */
void offline_set_planning(struct offline *offline, bool planning);

struct submission {
    const cJSON *object;
    const cJSON *old_object; /* For an update; NULL for a create. */
    const cJSON *user_info;  /* As in an AdmissionReview: {"username":, "groups":}. May be NULL. */
    bool dry_run;
    const struct workload *maker; /* Of a pod, in place of its owner. May be NULL. */
    bool of_pod;                  /* A ResourceClaim that is made for one pod, though it names no owner. */
    bool mutating; /* For a pod: ask the launcher's webhook in place of the pod check, and store nothing. */
};

/* Judges the object as its webhook would, and stores it, with no patch but the queue's, if it is admitted. Unless the
 * cluster leads, a job that fits or would evict is stored as released, and one that has a wait_reason is not stored. A
 * GPUClaim is then bound if a node fits; nothing else of the binder runs. With no nodes at all, free units are unknown
 * and refuse no claim. The caller frees the verdict. False is a mistake in the question, such as a pod whose namespace
 * does not exist, and never a refusal. */
bool offline_submit(struct offline *offline, const struct submission *submission, struct verdict *verdict,
                    struct error *err);

/* Appends, as JSON, the status that the operator would write: kind "GPUClass", "GPUClaim" or "GPUDevice" (named
 * NAMESPACE/NAME), or "GPUBudget" for any tenant, with or without a budget. */
bool offline_status(struct offline *offline, const char *kind, const char *name, struct buf *out, struct error *err);

/* Appends the JSON status, with its condition, that this ResourcePoolStatusRequest would get now if it were overdue. */
bool offline_pool_status(struct offline *offline, const cJSON *request, struct buf *out, struct error *err);

/* Whole devices that are free for a GPUClass with a DRA source. *units is 0 unless *known. */
bool offline_free_units(struct offline *offline, const char *class, bool *known, int64_t *units, struct error *err);

/* One turn of the daemon's loop. Returns whether work remains. */
bool offline_step(struct offline *offline);

/* Steps until no work remains. Fails, with the policy's error, once offline_gave_up. */
bool offline_settle(struct offline *offline, struct error *err);

/* Whether a policy that was given as files has failed slowly so often, as by an endless loop, that asking it about
 * every tenant would take minutes and tell nothing new. The operator's own policy is always run to the end. */
bool offline_gave_up(const struct offline *offline, struct error *err);

/* Its modules show the cluster as of the last step. */
struct engine *offline_engine(struct offline *offline);
