/* owners.h: compares the owners of two versions of an object. A tenant may give one tens of thousands.
 * Errors: running out of memory shows as arena->failed, and the answer is then worthless. */
#pragma once

#include "base/json.h"

/* A text that is the same for references that count as the same owner; NULL for one that does not count. */
typedef const char *owner_identity(const cJSON *reference, struct arena *arena);

/* Whether `object` has an owner that `other` lacks. Either may be NULL. */
bool owners_gained(const cJSON *object, const cJSON *other, owner_identity *identify, struct arena *arena);
