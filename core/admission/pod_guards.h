/* pod_guards.h: what the pod check refuses whatever the budget, because launchers and held units rest on it. */
#pragma once

#include "admission/private.h"
#include "codec/pod.h"

/* Only KubeVirt writes a pod's reference to a VMI, only the operator lifts its gate, a class may forbid direct
 * requests, and a pod's part of a GPU cannot change once it is charged. False if it refused. */
bool pod_guards_pass(struct admission *admission, const struct asked *asked, struct review *review,
                     const struct pod *pod);

/* The kubelet only shows a static pod in the API server: it runs whatever the answer is. */
bool pod_is_mirror(const struct review *review);

/* Whether it is a launcher that had our gate, and so runs on its own claims' units. */
bool pod_was_gated_by_us(const struct review *review);

struct objection pod_firmest_budget(struct admission *admission, struct tenant *tenant); /* tenant may be NULL. */
