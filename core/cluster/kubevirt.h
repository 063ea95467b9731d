/* kubevirt.h: what the KubeVirt object says: which devices a VM may have, and who makes its launchers. */
#pragma once

#include "cluster/cluster.h"

bool kubevirt_allows(const struct cluster *cluster, const char *resource);    /* Whether a VM may have it. */
bool kubevirt_is_controller(const struct cluster *cluster, const char *user); /* `user` may be NULL. */
