/* schema.h: refuses what kubectl apply would, and the decoders would pass over: an unknown field, a value of the
 * wrong type, or an unreadable price, in a GPUBudget, a GPUClass or a claim. Objects of other kinds pass. */
#pragma once

#include "cli/shared/manifest.h"

bool schema_check(const struct manifest *manifest, struct error *err);
