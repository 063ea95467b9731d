/* workload.h: the pods that a workload runs at once. One table here knows Kubernetes' and KubeVirt's kinds, and
 * lua/workloads.h adds those of other projects.
 * Ownership: results borrow from the JSON and from the arena. */
#pragma once

#include "codec/claim.h"
#include "codec/kinds.h"

struct workload;

struct workload_kind {
    const char *name, *resource;
    const char *versions[KIND_MAX_VERSIONS]; /* apiVersions to ask for. Any version of the group is understood. */
    void (*read)(struct workload *workload, const cJSON *object, struct arena *arena); /* NULL if it makes no pods. */
    int name_parts; /* How many dashed parts its pods add to its name, without a Job's index. */

    /* Only those of workloads.lua have these. */
    const char *key; /* KIND.GROUP */
    const char *short_name;
    bool gang, cluster_scoped;
    bool added; /* It is not among the shipped ones. */
};

/* Of the table here. */
const struct workload_kind *workload_kind_named(const char *name); /* A kind or a resource, in any case; or NULL. */
const struct workload_kind *workload_kind_at(size_t index);
size_t workload_kind_count(void);

/* By `kind`, and the group of any `apiVersion`. It may be an owner reference. */
bool workload_kind_is(const struct workload_kind *kind, const cJSON *object);

/* From an entry of workloads.lua, in which functions are true. Everything is copied. The caller checks the arena. */
bool workload_kind_decode(const cJSON *entry, struct arena *arena, struct workload_kind *kind, struct error *err);

struct pod_group {
    const char *role;           /* Such as "Worker"; "" if the kind has only one. */
    int64_t count;              /* From 0 to INT32_MAX. For a workload that is `per_node`, on each node. */
    const cJSON *pod;           /* With `spec` and perhaps `metadata`, as pod_decode takes it. It has no name. */
    size_t ends_before;         /* The later group that waits until this one is complete; 0 for none. */
    bool indexed;               /* They are those of an indexed Job. */
    const cJSON *shared_claims; /* What a Job gives the PodGroup that it makes; NULL for none. */
    int64_t minimum, maximum;   /* How many start together in a gang; and how many an autoscaler may ask for. */
};

/* What the pods and claims of a workload without a person count for. As one name, they all share one limit. */
#define UNKNOWN_USER "(unknown)"

struct workload {
    const struct workload_kind *kind;
    const char *namespace, *name; /* "" if absent. */
    bool stored;                  /* It comes from an API server, and so has all its defaults. */
    struct pod_group *groups;
    size_t group_count;
    bool suspended; /* Or stopped, or finished: it runs none of its groups now. */
    bool per_node;  /* A DaemonSet. */

    /* A Deployment that replaces its pods gradually: how many it may run beyond its count, and how many fewer. */
    bool rolls;
    int64_t surge, unavailable;

    /* A VirtualMachine or a VMI. Its one group is the launcher, with the devices that no reference brings. */
    const cJSON *vmi; /* With `metadata` and `spec`. */
    struct references references;

    /* From workloads.lua: lua/types/workloads.lua explains them. `gang_of` is that object's metadata. */
    struct strings children;
    bool beside_old, alone;
    const char *warning, *unknown, *part;
    const cJSON *gang_of, *resources;
    int64_t size;

    const char *user; /* Whose its pods will be, if it says; else NULL. */
    const char *flaw; /* A field that cannot be read, such as a count that is no number. */
};

static inline bool workload_is_gang(const struct workload *workload) {
    return workload->kind && workload->kind->gang && !workload->alone;
}

/* `kind` is NULL afterwards if the object is no workload. False only when out of memory. */
bool workload_decode(const cJSON *object, struct arena *arena, struct workload *workload);

/* The steps of that for a kind of workloads.lua: what any object says, and then the two results of `roles`. */
void workload_begin(const struct workload_kind *kind, const cJSON *object, struct workload *workload);
void workload_read_roles(struct workload *workload, const cJSON *roles, const cJSON *about, struct arena *arena);

/* For readers. Each notes what is wrong as the flaw, and only the first is kept. A count is a number or its digits. */
void workload_note_flaw(struct workload *workload, const char *flaw);
int64_t workload_read_count(struct workload *workload, const cJSON *object, const char *path, int64_t fallback,
                            struct arena *arena);
struct pod_group *workload_add_group(struct workload *workload, const char *role, int64_t count, const cJSON *pod,
                                     struct arena *arena); /* NULL if it was not added. */

bool workload_has_ended(const cJSON *object); /* By its conditions. */

/* Whether the pods of `old`, as it is stored, already are what `now` asks for. A field that `now` leaves out is taken
 * to be a default that the API server filled in, unless it is stored too. */
bool workload_keeps_pods(const struct workload *now, const struct workload *old);

/* Whether a stored Deployment may have pods of an earlier template, which only its ReplicaSets show. */
bool workload_is_midway(const cJSON *deployment);

/* Whether this is a ReplicaSet of the Deployment's with its template and with pods, which an undo then keeps. */
bool workload_returns_to(const struct workload *deployment, const cJSON *replica_set);

/* The pods of a PodGroup share the claim for each entry of their spec.resourceClaims that the PodGroup has too. */
#define POD_GROUP_NAME "spec.schedulingGroup.podGroupName"
bool pod_group_lists_claim(const cJSON *claims, const cJSON *entry);

bool workload_spec_within(const cJSON *part, const cJSON *whole); /* Whether `whole` has each field of `part`. */

/* What a pod or a ResourceClaim comes from. It is told from the object alone, so no ReplicaSet or Job has to be read.
 */
struct makers {
    uint64_t marks[2]; /* Digests of the nearest workload, and of the one above. */
    const char *pod;   /* In their place, for a claim: it shows only its pod's name. Borrowed. */
};
struct makers workload_makers(const cJSON *object);
struct makers makers_through(const cJSON *workload); /* Those of the pods that it controls. */
struct makers makers_of_shared_claim(const char *pod_group, const char *entry);
bool workload_made(const struct workload *workload, struct makers makers);
