/* simulate.h: creating an object again, or from a template, as its controller would. `why`, `diff` and `check` ask
 * this way.
 * Ownership: results live in the arena, and are NULL when it is out of memory. */
#pragma once

#include "cli/shared/source.h"

/* What replaces the model's own, where it is not NULL. */
struct overrides {
    const char *kind, *api_version, *namespace, *name;
    const cJSON *controller;   /* A whole object. */
    const cJSON *volume_names; /* A StatefulSet's volumeClaimTemplates: each becomes an emptyDir. */
    bool no_labels;
    enum { GATES_KEPT, GATES_LIFTED, GATES_OURS } gates;
};

/* The model's labels, annotations, owners and spec, with no status and, if it was stored, no node. It gets
 * the person of its controller. */
const cJSON *simulate_object(const cJSON *model, struct overrides overrides, struct arena *arena);

/* A copy that counts for this person; with NULL, the object itself. NULL when out of memory, or if `object` is. */
const cJSON *simulate_person(const cJSON *object, const char *user, struct arena *arena);

/* Gives a Pod that is no VM's launcher what the API server would add. Any other object, and NULL, stays as it is. */
bool simulate_defaults(struct source *source, const cJSON **object, struct arena *arena, struct error *err);

/* An object with nothing but its name. `namespace` may be NULL. */
static inline const cJSON *simulate_bare(const char *kind, const char *namespace, const char *name,
                                         struct arena *arena) {
    return simulate_object(NULL, (struct overrides){kind, .namespace = namespace, .name = name}, arena);
}

/* The service account that makes the pods of a kind, or the claims of a Pod. NULL unless it is one of Kubernetes' own:
 * those of other operators depend on how they were installed. */
const char *simulate_controller(const char *kind);

/* An AdmissionReview's userInfo, with a service account's groups. `user` may be NULL. */
const cJSON *simulate_user(const char *user, struct arena *arena);

/* offline_submit, as the user that the object's controller acts as. Without a known controller there is no user. */
bool simulate_create(struct offline *cluster, const struct settings *settings, struct submission submission,
                     struct verdict *verdict, struct error *err);
