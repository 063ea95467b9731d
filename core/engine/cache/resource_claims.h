/* resource_claims.h: the cached ResourceClaims and their templates. Both are accounts; a template is never charged. */
#pragma once

#include "engine/state.h"

extern const struct intake_ops resource_claim_intake;
