/* device_classes.h: the cached DeviceClasses, which the pricing lists. */
#pragma once

#include "cluster/cluster.h"

/* Whether the webhook sees the ResourceClaims that name it. */
bool device_classes_guard(const struct cluster *cluster, const char *name);
bool device_classes_guard_any(const struct cluster *cluster, struct strings names);
