/* permission.h: what the KubeVirt object says: which devices a VM may have, and who makes its launchers. */
#pragma once

#include "engine/state.h"

extern const struct intake_ops kubevirt_intake;

bool permission_allows(const struct engine *engine, const char *resource);    /* Whether a VM may have it. */
bool permission_is_controller(const struct engine *engine, const char *user); /* `user` may be NULL. */
void permission_free(struct engine *engine);
