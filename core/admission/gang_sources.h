/* gang_sources.h: the gang of a new pod that declares none, as workloads.lua finds it from its owner or its labels. */
#pragma once

#include "admission/admission.h"
#include "base/buf.h"

/* What the pod's annotations are to say. It lives in the review's arena. */
struct gang_declaration {
    const char *name; /* NULL if the pod goes alone. */
    int64_t size;
    const char *roles; /* As in model/room.h; NULL if all are like this pod. */
    bool at_most;
};

typedef void gang_found(struct admission *admission, struct review *review, const struct gang_declaration *gang);

/* Calls `found`, now or later; or, if the owner cannot be read just now, ends the review as busy. An owner that is
 * missing, forbidden or not understood adds a warning, and the pod goes alone. */
void gang_sources_find(struct admission *admission, struct review *review, gang_found *found);

void gang_declaration_patch(const struct gang_declaration *gang, const cJSON *pod, struct buf *patch);
