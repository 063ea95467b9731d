/* crds.h: whose a CustomResourceDefinition is. Cozystack's own GPU controller has the same kinds, finalizers and gate.
 * The chart's crds/owner.yaml applies the same rule before an install. */
#pragma once

#include "cli/shared/remote.h"

#define CRDS_SELECTOR "app.kubernetes.io/name=bursar"
extern const struct resource CRDS;

bool crd_is_ours(const cJSON *crd);

/* Sets *foreign if the CRD of this gpu.cozystack.io kind exists and is not ours. Without the right to read it, the
 * group is ours if bursar.dev is served beside it. */
bool crd_check_owner(struct remote *remote, enum kind kind, bool *foreign, struct error *err);
