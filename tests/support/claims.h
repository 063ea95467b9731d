/* claims.h: claims, VMIs and launchers from a line of text, on the terms of cluster.h. The uid of NAME is uid-NAME. */
#pragma once

#include "tests/support/cluster.h"

#define BY_KUBEVIRT json_of("{'username':'system:serviceaccount:kubevirt:kubevirt-controller'}")
#define BY_OPERATOR json_of("{'username':'system:serviceaccount:bursar-system:bursar'}")

const cJSON *a_claim(const char *kind, const char *namespace, const char *name, const char *class, int count,
                     const char *status);

/* With an annotation it has the reference label too. */
const cJSON *a_vmi(const char *namespace, const char *name, const char *annotation);

/* Controlled by the VMI, and with the labels of a launcher whose VMI has references. */
const cJSON *a_launcher(const char *namespace, const char *name, const char *vmi, int gpus, const char *more);

/* A copy with a JSON merge patch applied. */
const cJSON *merged(const cJSON *object, const char *format, ...) PRINTF_LIKE(2);

/* A copy with the verdict's patch applied. The verdict must be a yes, and its patch may only add. */
const cJSON *patched(const cJSON *object, const struct verdict *verdict);
