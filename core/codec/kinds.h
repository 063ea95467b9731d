/* kinds.h: the kinds that the engine knows, and where the API server keeps them. */
#pragma once

#include "base/buf.h"

#define BURSAR_API "bursar.dev/v1alpha1"
#define KUBEVIRT_API "kubevirt.io/v1"
#define DRA_GROUP "resource.k8s.io/"
#define GPU_API "gpu.cozystack.io/v1alpha1"

enum kind {
    KIND_POD,
    KIND_NAMESPACE,
    KIND_NODE,
    KIND_CLASS,
    KIND_BUDGET,
    KIND_RELEASE,
    KIND_CONFIGMAP,
    KIND_CLAIM,
    KIND_DEVICE,
    KIND_VMI,
    KIND_VM,
    KIND_KUBEVIRT,
    KIND_RESOURCE_CLAIM,
    KIND_DEVICE_CLASS,
    KIND_CLAIM_TEMPLATE,
    KIND_SLICE,
    KIND_TAINT_RULE,
    KIND_POOL_REQUEST,
    KIND_USAGE,
    KIND_BALANCE,
    KIND_COUNT
};

enum { KIND_MAX_VERSIONS = 3 };

struct kind_info {
    const char *name, *resource;
    const char *versions[KIND_MAX_VERSIONS]; /* apiVersions, the preferred first. */
    enum {
        ROLE_CONFIG, /* It shapes prices or limits. */
        ROLE_CHARGED,
        ROLE_ADVISORY, /* A cache that lags it lets no limit be overshot, so it needs no floor. */
        ROLE_REPORTED, /* No refusal depends on it, so neither admission nor readiness waits for its cache. */
    } role;
    const char *finalizer; /* Ours. */
    bool optional;         /* It may come and go. */
    bool cluster_scoped;
};

extern const struct kind_info kind_info[KIND_COUNT];

static inline bool kind_is_dra(enum kind kind) {
    return str_starts(kind_info[kind].versions[0], DRA_GROUP);
}

/* A GPUClaim, under either of its names. */
static inline bool kind_is_claim(enum kind kind) {
    return kind == KIND_CLAIM || kind == KIND_DEVICE;
}

/* Both return KIND_COUNT for any other. */
enum kind kind_named(const char *name);
enum kind kind_of_resource(const char *resource);

/* Appends a collection's path, or with `name` an object's. `namespace` and `name` may be NULL, and are escaped. */
void kind_path(struct buf *out, const char *api_version, const char *resource, const char *namespace, const char *name);
