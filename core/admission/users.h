/* users.h: finds the person that a pod, a claim or a workload counts for, which is its annotation USER_ANNOTATION.
 * Invariants: (U1) every write that brings the annotation or changes it, or changes what an annotated workload runs,
 *                  passes a mutating webhook that fails closed. So a stored annotation is right, and an owner's can be
 *                  handed on without a look at that one's own owner;
 *             (U2) an owner reference is believed only from a controller, and in an update, where a tenant may have
 *                  written it, only if the owner makes a workload of that name;
 *             (U3) in a tenant that counts users, no pod or claim with GPUs is admitted without the annotation. */
#pragma once

#include "admission/admission.h"

typedef void user_found(struct admission *admission, struct review *review);

/* Sets the verdict's `user` to the present one. Returns whether that stays, whoever asks and whatever the tenant. */
bool user_is_settled(const struct admission *admission, struct review *review);

/* Sets the verdict's `user` and calls `found`, perhaps before it returns; or denies, and calls the review's `done`.
 * The tenant's limits should be prepared. `busy` is why they cannot be relied on, or NULL. */
void users_find(struct admission *admission, struct review *review, const char *busy, user_found *found);

/* Appends what gives the object that `user`. `has_map` is whether earlier operations have given it annotations. */
void user_patch(const struct review *review, bool has_map, struct buf *patch);

/* Answers that bursar is busy if a new pod or claim lacks its person, since the webhooks that add one fail open. */
bool user_turns_away(const struct admission *admission, struct review *review);
