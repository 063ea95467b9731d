/* pods.h: the cached pods. Only those that matter are kept, gated and finished ones too, since a hold settles on them.
 */
#pragma once

#include "engine/state.h"

extern const struct intake_ops pod_intake;

bool pods_are_guarded(const struct engine *engine, struct amounts amounts); /* Whether the pod check sees such a pod. */
