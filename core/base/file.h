/* file.h: reading a whole file. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Appends the file to `out`. Fails, naming the path, if it cannot be read or has more than `most` bytes. */
bool file_read(const char *path, size_t most, struct buf *out, struct error *err);
