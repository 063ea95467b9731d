/* metadata.h: a PUT replaces an object whole, so it has to repeat what others have put into the metadata. */
#pragma once

#include "base/json.h"

/* Appends the labels, ownerReferences and finalizers of `object` as members of an open JSON object, and then its
 * annotations but for those in `except`. The annotations are left open: the caller may add more, and closes them. */
void metadata_put_foreign(struct buf *out, const cJSON *object, struct strings except);
