/* budget.h: decodes the two sources of limits, a GPUBudget and a Cozystack tenant's HelmRelease, into the arena.
 * Errors: false only when out of memory. What cannot be read is left out, and the first cause is kept as text. */
#pragma once

#include "codec/fields.h"
#include "model/grant.h"
#include "model/limit.h"

struct budget {
    const char *parent; /* NULL if unset. */
    enum enforcement enforcement;
    struct limits limits;
    struct hours hours;
    struct hours spend;
    struct per_user per_user;
    struct grants grants;
    struct strings manager_users, manager_groups;
    enum when_full when_full;
    struct limits guaranteed;
    enum choice preemptible;
    const char *flaw;
};

bool budget_decode(const cJSON *object, struct arena *arena, struct budget *budget);

struct release {
    struct limits limits; /* Only the keys that count GPUs. */
    const char *flaw;     /* Something that can only have been meant as a GPU budget: it refuses the subtree. */
    const char *ignored;  /* A limit on a resource name that cannot be read: it is only reported. */
};

/* The tenant that a HelmRelease stands for, in the arena; NULL if it is no tenant's. */
const char *release_tenant(const char *namespace, const char *name, struct arena *arena);
bool release_decode(const cJSON *object, struct strings resource_prefixes, struct arena *arena,
                    struct release *release);
