/* claim.h: GPUClaims and GPUDevices, which have one schema, and the annotation that refers to them. */
#pragma once

#include "codec/fields.h"
#include "codec/kinds.h"
#include "model/claim.h"

/* Lives in its own arena. */
struct claim_record {
    struct claim claim;
    enum kind kind;
    const char *name, *uid;
    rv_t rv;
    int64_t generation;
    struct arena arena;

    /* The binder's notes on this version. */
    int64_t busy_until_ms; /* A request about it is under way, or failed a moment ago. */
    bool vmi_is_gone;      /* The API server said so. */
};

struct claim_record *claim_decode(enum kind kind, const cJSON *object); /* NULL when out of memory. */
void claim_free(struct claim_record *record);                           /* Accepts NULL. */

/* The key of the template mark that an object has, or NULL. With `old`, of one that differs between the two. */
const char *claim_mark(const cJSON *object, const cJSON *old);

void claim_put_status(struct buf *out, const struct claim_record *record, const struct claim_status *status);

/* A new template claim. */
void claim_put_template(struct buf *out, const char *name, const struct reference *reference, const char *vmi,
                        const char *vmi_uid, const char *user);

/* `annotation` may be NULL. Running out of memory shows as arena->failed. */
struct references references_parse(const char *annotation, struct arena *arena);
