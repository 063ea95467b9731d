/* device_classes.h: the cached DeviceClasses, which engine->tariff.device_classes lists. */
#pragma once

#include "engine/state.h"

extern const struct intake_ops device_class_intake;

void device_classes_free(struct engine *engine);

/* Whether the webhook sees the ResourceClaims that name it. */
bool device_classes_guard(const struct engine *engine, const char *name);
bool device_classes_guard_any(const struct engine *engine, struct strings names);
