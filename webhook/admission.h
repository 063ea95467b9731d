/* admission.h: the AdmissionReview of admission.k8s.io/v1, in and out. */
#pragma once

#include "engine/engine.h"

struct admission_review {
    const char *uid;
    const char *operation;
    const char *resource, *subresource; /* "" for none. */
    struct review review;               /* All but its deadline and `done`. */
};

/* Everything lives in the arena. After a failure, `uid` is set if it could be read. */
bool admission_decode(const char *body, size_t length, struct arena *arena, struct admission_review *admission,
                      struct error *err);

void admission_encode(const char *uid, const struct verdict *verdict, struct buf *out);
