/* slice.h: ResourceSlices, the allocations of ResourceClaims, and DeviceTaintRules, at every version.
 * Ownership: results are copied into the arena.
 * Errors:    false means out of memory. What is malformed is read as absent, and a quantity as AMOUNT_INVALID. */
#pragma once

#include "base/json.h"
#include "model/pools/taint_rules.h"
#include "model/slice.h"

bool slice_decode(const cJSON *object, struct arena *arena, struct slice *slice);

/* A claim's results, as a list for allocation_decode. NULL for none. */
const cJSON *allocation_results(const cJSON *claim);
bool allocation_holds(const cJSON *result); /* With adminAccess it takes the device from no one. */
bool allocation_decode(const cJSON *result, struct arena *arena, struct allocation *allocation);

bool taint_rule_selects(const cJSON *object); /* One with no selector selects nothing. */
bool taint_rule_decode(const cJSON *object, struct arena *arena, struct taint_rule *rule);
