/* json_mend.h: rewrites the JSON that an API server takes and cJSON does not. The server sends some fields on as they
 * were written, such as a ResourceClaim's opaque parameters, and one object that cannot be read stops a whole cache. */
#pragma once

#include "base/arena.h"

/* \u0000 and half a surrogate pair become \ufffd, and a number of more than 63 characters is rounded, which only
 * a patched cJSON reads. The result has the same length: `text` itself if it needs no change or the arena fails, else a
 * copy in the arena. */
const char *json_mend(struct arena *arena, const char *text, size_t length);
