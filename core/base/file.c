#include "base/file.h"

#include <errno.h>
#include <stdio.h>

bool file_read(const char *path, size_t most, struct buf *out, struct error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(err, "%s: %s", path, strerror(errno));
    char block[16384];
    size_t total = 0;
    for (size_t length; total <= most && (length = fread(block, 1, sizeof block, file)) > 0; total += length)
        buf_add(out, block, length);
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return error_set(err, "%s: %s", path, strerror(cause));
    if (total > most)
        return error_set(err, "%s: larger than %zu bytes", path, most);
    return !out->failed || error_no_memory(err);
}
