#include "daemon/ca_bundles.h"

#include "base/strings.h"
#include "net/base64.h"
#include "net/x509.h"

bool ca_bundles_read(struct ca_bundles *bundles, const cJSON *configuration, struct error *err) {
    *bundles = (struct ca_bundles){0};
    if (!rv_parse(json_text(configuration, "metadata.resourceVersion"), &bundles->rv))
        return error_set(err, "the webhook configuration has no resourceVersion");
    const cJSON *webhook;
    cJSON_ArrayForEach (webhook, json_list(configuration, "webhooks"))
        strings_add(&bundles->entries, base64_text(&bundles->arena, json_text(webhook, "clientConfig.caBundle")),
                    &bundles->arena);
    if (!bundles->arena.failed)
        return true;
    arena_free(&bundles->arena);
    return error_no_memory(err);
}

bool ca_bundles_equal(const struct ca_bundles *bundles, const char *wanted) {
    for (size_t i = 0; i < bundles->entries.count; i++)
        if (!str_eq(bundles->entries.items[i], wanted))
            return false;
    return true;
}

bool ca_bundles_trust(const struct ca_bundles *bundles, const char *certificate) {
    const char **entries = bundles->entries.items;
    struct arena arena = {0};
    bool trusted = true;
    for (size_t i = 0; trusted && i < bundles->entries.count; i++)
        trusted = (i && str_eq(entries[i], entries[i - 1])) || x509_find_issuer(&arena, certificate, entries[i], NULL);
    arena_free(&arena);
    return trusted;
}

void ca_bundles_put_patch(struct buf *out, const struct ca_bundles *bundles, const char *wanted) {
    /* Unlike a `test`, which fails with 422, this is checked as the write's precondition and fails with 409. */
    buf_printf(out, "[{\"op\":\"replace\",\"path\":\"/metadata/resourceVersion\",\"value\":\"%s\"}",
               rv_format(bundles->rv).text);
    for (size_t i = 0; i < bundles->entries.count; i++) {
        buf_printf(out, ",{\"op\":\"add\",\"path\":\"/webhooks/%zu/clientConfig/caBundle\"", i);
        base64_put_member(out, "value", wanted);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}
