/* source.h: the cluster that a command looks at, live or from files, with the settings and the policy that its operator
 * runs. A command puts FLAGS_OF(source_flags(&source)) in its table, and then calls source_open and source_load.
 * Ownership: a source starts as {0}, must not move, and outlives its clusters. source_close frees that of
 * source_load, and is safe at any point.
 * Errors: after any failure, `forbidden` says whether it was the API server's 403. */
#pragma once

#include "cli/shared/flags.h"
#include "cli/shared/manifests.h"
#include "cli/shared/pod_defaults.h"
#include "cli/shared/remote.h"
#include "engine/offline.h"

#define SETTINGS_CONFIGMAP "bursar-settings"

enum { SOURCE_MAX_FLAGS = 16 };

struct source {
    /* From the flags. */
    struct kubeconfig_options kubeconfig;
    struct strings from, overrides;
    const char *policy_dir, *at, *operator_namespace;

    /* From source_open. */
    struct remote *remote;    /* NULL with --from. */
    const char *namespace;    /* The kubeconfig context's, else "default": where -n points if it is not given. */
    int64_t now_ms;           /* --at, else the wall clock. */
    struct settings settings; /* May be changed until the first cluster is made. */
    /* The operator's ConfigMaps; NULL for one that does not exist. */
    const cJSON *settings_map, *policy_map, *last_good_map, *parents_map, *prices_map;
    bool forbidden;

    struct offline *cluster; /* From source_load. */
    struct offline *first;   /* From source_workloads: it becomes `cluster`, if source_load succeeds. */
    struct index related;
    struct pod_defaults pod_defaults;
    struct arena arena;
    struct flag flags[SOURCE_MAX_FLAGS];
};

struct flag *source_flags(struct source *source); /* All of them. */
/* Only the first few: --kubeconfig and --context, or those and --operator-namespace. */
enum source_flag_count { KUBECONFIG_FLAGS = 2, CLUSTER_FLAGS = 3 };
struct flag *source_first_flags(struct source *source, enum source_flag_count count);

/* Reads the settings and the policy. If it fails as `forbidden`, the source still works, with the default settings:
 * a tenant's command goes on with `remote`, source_get and source_list. */
bool source_open(struct source *source, struct error *err);
void source_close(struct source *source);

#define KIND_BIT(kind) (UINT32_C(1) << (kind))

struct source_query {
    uint32_t without;             /* KIND_BITs of the engine's kinds that are not needed. */
    const struct resource *extra; /* Further kinds, for `see` alone. Ends with {0}; may be NULL. */
    manifest_fn *see;             /* Optional. Gets every object that is read, of either sort, in no set order. */
    void *context;
};

/* Sets and returns `cluster`, with every object in it, settled, under --policy if that is given. `query` may be NULL.
 * From files, other kinds are skipped, an object that needs a namespace and has none is in `namespace`, and a namespace
 * that objects are in but no file defines exists with no labels. */
struct offline *source_load(struct source *source, const struct source_query *query, struct error *err);

/* The two halves of source_load, to fill several clusters from one read. A NULL `policy_dir` is the operator's policy:
 * as there, one that does not load gives way to the last good one, and is a finding. */
struct offline *source_new_cluster(struct source *source, const char *policy_dir, struct error *err);
bool source_fill(struct source *source, const struct source_query *query, struct offline *const *clusters, size_t count,
                 struct error *err);

/* Sets *object to a copy of the manifest's, as manifest_keep makes it. */
bool source_keep(const struct manifest *manifest, const char *namespace, struct arena *arena, const cJSON **object,
                 struct error *err);

/* Stores a namespace that has no labels. */
bool source_put_namespace(struct offline *cluster, const char *name, struct error *err);

/* The engine's kind of an object, or KIND_COUNT if offline_put does not take it under these settings. */
enum kind source_kind_of(const struct source *source, const struct manifest *manifest);

/* manifests_search on each path of --from. With a NULL `word`, no object is left out. */
bool source_read_files(struct source *source, const char *word, manifest_fn *each, void *context, struct error *err);

/* Objects of any kind, live or from the files; see remote_get and remote_list. `namespace` is NULL for a kind that has
 * none. From files, each call reads them again, and selectors are ignored: `each` must check for itself. */
bool source_get(struct source *source, const struct resource *resource, const char *namespace, const char *name,
                struct arena *arena, const cJSON **object, struct error *err);
bool source_list(struct source *source, const struct resource *resource, struct listing listing, struct error *err);
