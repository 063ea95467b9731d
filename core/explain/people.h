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
void people_sort(struct person_use *people, size_t count); /* By tenant and person. */

/* What usage_of_people has of one person, with the namespace as `leaf`. */
struct person_use *usage_of_person(struct explainer *explainer, struct tenant *namespace, const char *user,
                                   struct arena *arena, size_t *count);

struct member {
    const char *user;
    int64_t hours_left; /* The fewest under any personal limit; INT64_MAX for none. */
    bool busy;          /* They use something in the namespace, or wait for it. */
};

/* Whoever is busy in a namespace, was in this month or the last, or was before and has hours that still count. Those
 * with the fewest hours left come first. */
struct member *people_of_namespace(struct explainer *explainer, struct tenant *namespace, struct arena *arena,
                                   size_t *count);
