/* ca_bundles.h: the caBundle of each entry of a webhook configuration.
 * Ownership: the strings live in the arena; {0} is a configuration that does not exist, and so has no entries. */
#pragma once

#include "base/json.h"
#include "base/rv.h"

struct ca_bundles {
    struct arena arena;
    rv_t rv;
    struct strings entries; /* PEM, or empty. */
};

bool ca_bundles_read(struct ca_bundles *bundles, const cJSON *configuration, struct error *err);

bool ca_bundles_equal(const struct ca_bundles *bundles, const char *wanted);
bool ca_bundles_trust(const struct ca_bundles *bundles, const char *certificate); /* In every entry. */

/* A JSON Patch that gives every entry `wanted`, and is refused if the configuration has changed since it was read. */
void ca_bundles_put_patch(struct buf *out, const struct ca_bundles *bundles, const char *wanted);
