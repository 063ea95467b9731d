/* base64.h: how Kubernetes writes bytes in JSON. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"

void base64_encode(struct buf *out, const char *bytes, size_t length);
void base64_put_member(struct buf *out, const char *key, const char *text); /* Writes nothing for a NULL text. */

/* The decoded text, up to its first NUL. Empty if `encoded` is NULL or malformed; NULL when out of memory. */
const char *base64_text(struct arena *arena, const char *encoded);
