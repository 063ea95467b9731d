/* names.h: Kubernetes' rules for names. All accept NULL, which is no name. */
#pragma once

#include "base/util.h"

enum { LABEL_MAX = 63, SUBDOMAIN_MAX = 253, RESOURCE_NAME_MAX = 317 };

bool name_is_label(const char *name);     /* A namespace, a GPUClass. */
bool name_is_subdomain(const char *name); /* Most objects, and every tenant. */
bool name_is_resource(const char *name);  /* SUBDOMAIN/NAME, as in nvidia.com/gpu. */
