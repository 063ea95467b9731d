/* people.h: what each person uses, for commands, on the terms of usage.h. */
#pragma once

#include "explain/usage.h"

struct person_use {
    const char *tenant, *user;
    struct key_use *keys; /* Those with a personal limit or in use, by name; then those with personal hours. */
    size_t key_count;
};

/* By tenant and person: whoever has use, or hours that are limited, in a tenant with perUser. With `root`, only the
 * tenants of that subtree; with `leaf`, only that tenant and those above. Either is listed if it counts people. */
struct person_use *usage_of_people(struct explainer *explainer, const char *root, const char *leaf, struct arena *arena,
                                   size_t *count);
