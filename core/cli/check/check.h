/* check.h: what the files of `bursar check` share. check.c reads the manifests and sorts them. cluster.c judges
 * each with the engine, or dry_run.c asks the API server in its place. Everything lives in the command's arena.
 */
#pragma once

#include "base/table.h"
#include "cli/shared/output.h"
#include "cli/shared/workloads.h"
#include "explain/figures.h"

/* From the best to the worst. */
enum grade {
    GRADE_NONE,
    GRADE_ADMITTED,
    GRADE_AUDITED,
    GRADE_WARNED,
    GRADE_WAITS,
    GRADE_WAITS_FOR_EVER,
    GRADE_UNKNOWN,
    GRADE_REFUSED
};

struct item {
    UT_hash_handle hh;
    const struct manifest *manifest; /* NULL for a template that is only in the cluster. */
    const cJSON *old;                /* What the cluster has under its name. */
    enum kind kind;                  /* KIND_COUNT for a workload, and for what the engine does not know. */
    struct workload workload;        /* A pod or a claim is one of a single group too, of a kind with no `read`. */
    const char *autoscaler; /* The name of the HorizontalPodAutoscaler at whose maximum it is judged; or NULL. */
    size_t place;           /* Among the manifests, from 1. */
    int turn;               /* When it is judged. */
    bool *gains;            /* For each group, whether a dry run showed its pod gaining devices. May be NULL. */
    bool renews;            /* What it has now will be replaced. */

    enum grade grade; /* GRADE_NONE if it has no part in GPUs. */
    int64_t count, fit;
    const char *reason, *message;
    struct strings warnings;
};

struct check {
    struct source *source;
    struct arena *arena;
    struct workloads *workloads;
    struct item *items;
    const cJSON *user_info;
    struct offline *cluster; /* With dry runs it is empty, and only words the advice. */
    struct figures figures;
    struct strings shared_claims, listed_namespaces; /* What the dry runs have counted, and where they have looked. */
};

struct item *check_find(struct check *check, const char *kind, const char *namespace, const char *name);

/* Keeps the first of the worst. `reason` is static. */
void check_grade(struct check *check, struct item *item, enum grade grade, const char *reason, const char *message);
void check_warn(struct check *check, struct item *item, const char *reason, const char *text);
void check_advise(struct check *check, struct item *item, const struct advice *advice);

/* mistakes.c */
void check_mistakes(struct check *check, struct item *item); /* Grades a workload that is not what its author meant. */
void check_unknown_kind(struct check *check, struct item *item); /* The same for a kind that bursar does not know. */
void check_claim_mistakes(struct check *check, struct item *item,
                          const cJSON *claim); /* And for one of its ResourceClaims. */

/* gpu_fields.c */
struct gpu_field {
    const char *key;
    const cJSON *value; /* NULL if there is no such field. */
};
/* The first field that asks for a GPU, the first that takes one unasked, the first that only seeks their nodes, and
 * those that name a runtime or a template. In a kind that bursar does not know, host access counts as a request. */
struct gpu_fields {
    struct gpu_field request, host_access, placement, references[16];
    size_t reference_count;
};
struct gpu_fields check_find_gpu_fields(const struct check *check, const cJSON *object, bool unknown_kind);
bool check_names_gpu_hardware(const char *text); /* An instance type, a model or a profile. May be NULL. */
bool check_runs_nothing(const struct manifest *manifest);
bool check_is_template(const struct manifest *manifest); /* A runtime or a template, which other objects name. */

/* parts.c */
bool check_pod_wants_devices(const struct check *check, const cJSON *pod);
bool check_wants_devices(const struct check *check, const struct item *item, const struct pod_group *group);
/* Gives each group's pod what the API server would add to it. */
bool check_complete_pods(struct check *check, struct item *item, struct error *err);
/* A copy of the text in which a pod that was made up for the item is NAME-*. NULL for NULL. */
char *check_hide_parts(struct check *check, const struct item *item, const char *text);
/* The objects that are created for one pod of a group: itself, its claims, and for a VM its VMI and GPUClaims. */
struct parts {
    const cJSON **items;
    size_t count;
};
bool check_parts(struct check *check, struct item *item, const struct pod_group *group, int64_t index,
                 const char *annotation, struct arena *arena, struct parts *parts, struct error *err);
bool check_part_is_shared(struct check *check, const struct item *item, const cJSON *part); /* By all the pods. */

/* These grade one item, and count it against those that follow. False is a failure, never a refusal. */
bool check_in_cluster(struct check *check, struct item *item, struct error *err);
bool check_by_dry_run(struct check *check, struct item *item, struct error *err);

/* Sets `gains`, for someone who may not be able to read what gives a pod its defaults. */
bool check_probe(struct check *check, struct item *item, struct error *err);

/* `read` is how many objects the manifests had. Returns the exit status. */
int check_print(const struct check *check, size_t read, enum format format, struct error *err);
