/* claim.h: a GPUClaim or GPUDevice, and the references by which a VMI names claims. Strings are borrowed. */
#pragma once

#include "base/util.h"
#include "model/names.h"

#define REFERENCE_LABEL "gpu.cozystack.io/claim-reference"
#define REFERENCES_ANNOTATION "gpu.cozystack.io/claims"
#define CLAIMS_GATE "gpu.cozystack.io/claims"
#define TEMPLATE_CLAIM_LABEL "gpu.cozystack.io/template-claim"
#define TEMPLATE_DEVICE_LABEL "gpu.cozystack.io/template-device"
#define ENTITLEMENT_LABEL "namespace.cozystack.io/vgpu"
#define FENCE_ANNOTATION "bursar.dev/fence"

enum phase { PHASE_PENDING, PHASE_BOUND, PHASE_ATTACHED, PHASE_LOST, PHASE_COUNT };

/* Of several that apply, the first is given. */
enum waiting {
    WAITING_NOT,
    WAITING_DISABLED,
    WAITING_CLAIM_MISSING,
    WAITING_CLAIM_TAKEN,
    WAITING_NAME_TAKEN,
    WAITING_CLASS_NOT_FOUND,
    WAITING_CLASS_DELETED,
    WAITING_CLASS_UNUSABLE,
    WAITING_NOT_ENTITLED,
    WAITING_INVALID_REFERENCES,
    WAITING_BUDGETS_UNAVAILABLE,
    WAITING_BUDGET,
    WAITING_NODE_LOST,
    WAITING_CORDONED,
    WAITING_QUEUED,
    WAITING_NODE_REJECTED,
    WAITING_NODE_AFFINITY,
    WAITING_DISPLACED,
    WAITING_CAPACITY,
    WAITING_RELEASE_REFUSED,
    WAITING_COUNT,
};

const char *phase_name(enum phase phase);
const char *waiting_name(enum waiting waiting);

/* With `since_ms` and no `uid` it is unconfirmed, and only keeps other VMIs off the claim. If both are unset,
 * the name in `vmi` is enough to confirm it. */
struct attachment {
    const char *vmi, *uid; /* `vmi` is NULL for none. */
    int64_t since_ms;
};

static inline bool attachment_unconfirmed(const struct attachment *attachment) {
    return attachment->vmi && !attachment->uid && attachment->since_ms;
}

struct rejection {
    const char *node, *reason;
    int64_t until_ms;
};

struct rejections {
    struct rejection *items;
    size_t count;
};

/* Times are Unix ms. */
struct claim_status {
    enum phase phase;
    const char *node;
    int64_t bound_at_ms;
    struct attachment attached;
    struct rejections rejected;
    enum waiting waiting;
    const char *waiting_text;
    int64_t waiting_since_ms;
};

struct claim {
    const char *class, *user; /* The second is NULL for none. */
    int64_t count, created_ms;
    bool marked; /* It has the template mark. */
    bool deleting;
    struct strings finalizers;
    const char *owner, *owner_uid; /* The VMI among its owners; NULL for none. */
    struct claim_status status;
};

static inline bool claim_is_charged(const struct claim *claim) {
    return claim->status.phase != PHASE_PENDING;
}

static inline bool claim_takes_capacity(const struct claim *claim) {
    return claim->status.phase == PHASE_BOUND || claim->status.phase == PHASE_ATTACHED;
}

enum { MAX_REFERENCES = 64, MAX_VMI_UNITS = 256 };

/* A held claim by its name, or, with `claim` NULL, a template. */
struct reference {
    const char *claim, *class;
    int64_t count;
};

struct references {
    struct reference *items;
    size_t count;
    const char *error; /* Why the annotation cannot be read; there are then no items. */
};

/* The entry that names this held claim; references.count if there is none. */
size_t references_find(struct references references, const char *claim);

struct claim_name {
    char text[SUBDOMAIN_MAX + 1];
};
struct claim_name template_claim_name(const char *vmi, size_t entry);
struct claim_name reference_gpu_name(size_t entry, int64_t unit); /* In the VMI's list of GPUs. */
