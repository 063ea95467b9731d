/* budget.h: decodes the two sources of limits, a GPUBudget and a Cozystack tenant's HelmRelease, into the arena.
 * Errors: false only when out of memory. What cannot be read is left out, and the first cause is kept as text. */
#pragma once

#include "codec/fields.h"
#include "model/grant.h"
#include "model/limit.h"

/* The keys of one map that are percentages of the nodes, each in thousandths of a percent, and its other keys. */
struct percentages {
    struct limits percent, fixed;
};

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
    int64_t max_runtime_s; /* 0 if unset. */
    /* If there are any, the map has room for them, and has those that capacity_resolve has put there. */
    struct percentages of_limits, of_guaranteed;
    const char *flaw;
};

static inline bool budget_has_percentages(const struct budget *budget) {
    return budget->of_limits.percent.count || budget->of_guaranteed.percent.count;
}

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
