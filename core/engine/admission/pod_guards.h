/* pod_guards.h: what the pod check refuses whatever the budget, because launchers and held units rest on it. */
#pragma once

#include "codec/pod.h"
#include "engine/admission/explain.h"

/* Only KubeVirt writes a pod's reference to a VMI, only the operator lifts its gate, and a class may forbid direct
 * requests. False if it refused. */
bool pod_guards_pass(struct engine *engine, const struct asked *asked, struct review *review, const struct pod *pod);

/* Whether it is a launcher that had our gate, and so runs on its own claims' units. */
bool pod_was_gated_by_us(const struct review *review);
