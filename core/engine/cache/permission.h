/* permission.h: KubeVirt's permittedHostDevices. */
#pragma once

#include "engine/state.h"

extern const struct intake_ops kubevirt_intake;

bool permission_allows(const struct engine *engine, const char *resource); /* Whether a VM may have it. */
void permission_free(struct engine *engine);
