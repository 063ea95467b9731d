/* json_patch.h: applies the patches that bursar itself writes, as an API server would.
 * Ownership: the result lives in the arena. It is NULL when out of memory, and for a NULL object. */
#pragma once

#include "base/json.h"

/* A JSON Patch of `add`, `replace` and `remove`, which adds to an array only at its end. NULL changes nothing. */
const cJSON *json_apply_patch(const cJSON *object, const char *patch, struct arena *arena);

const cJSON *json_apply_merge(const cJSON *object, const char *patch, struct arena *arena); /* A merge patch. */
