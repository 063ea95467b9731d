#include "codec/access.h"

#include <string.h>

/* Leaves the object `attributes` open. */
static void begin(struct buf *out, const cJSON *user, const char *attributes, const char *verb) {
    buf_puts(out, "{\"spec\":{");
    json_put_copy(out, "user", json_get(user, "username"));
    json_put_copy(out, "uid", json_get(user, "uid"));
    json_put_copy(out, "groups", json_get(user, "groups"));
    json_put_copy(out, "extra", json_get(user, "extra"));
    json_put_key(out, attributes);
    buf_putc(out, '{');
    json_put_member(out, "verb", verb);
}

void access_put_for_path(struct buf *out, const cJSON *user, const char *verb, const char *path) {
    begin(out, user, "nonResourceAttributes", verb);
    json_put_member(out, "path", path);
    buf_puts(out, "}}}");
}

void access_put_cluster_wide(struct buf *out, const cJSON *user, const char *verb, const char *api_version,
                             const char *resource) {
    const char *slash = strchr(api_version, '/');
    begin(out, user, "resourceAttributes", verb);
    json_put_member(out, "resource", resource);
    buf_printf(out, ",\"group\":\"%.*s\"}}}", slash ? (int)(slash - api_version) : 0, api_version);
}
