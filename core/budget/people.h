/* people.h: what each person uses. It is summed along the tree as the tenants' own use is, whether or not a tenant has
 * perUser, so that a limit which comes later finds its sums ready. Pure.
 * Errors: false means out of memory, as in tree.h. */
#pragma once

#include "base/table.h"
#include "budget/tree.h"

/* One person in one tenant, while they have any use there. */
struct person {
    UT_hash_handle hh;
    struct tally own, used; /* As in struct branch. */
    char name[];
};

const struct person *people_find(const struct person *people, const char *user); /* Never NULL. `user` may be. */
bool people_add(struct person **people, const char *user, bool own, const struct tally *change, int times);
void people_free(struct person **people);

bool people_charge(struct branch *tenant, const char *user, const struct tally *change);
bool people_add_upwards(struct branch *tenant, int sign); /* Everyone's own use, for a tenant that moves. */

/* The nearest of the lineage that has perUser; or NULL. */
struct branch *people_counted_by(struct branch *tenant);

/* A tenant's limits with the use that they count: its own, or with a `user` those for that person. */
struct scope {
    const struct bound *bounds;
    size_t bound_count;
    const struct tally *used;
    const struct hours *hours;
    const struct bound *hours_bounds;
};
struct scope scope_of(const struct branch *tenant, const char *user);

/* One charge by person, as a list that nearly always has one entry at most. */
struct portion {
    struct portion *next;
    struct tally charge;
    char user[];
};

struct portion *portions_add(struct portion **list, const char *user); /* Prepends an empty one. NULL without memory. */
const struct tally *portions_find(const struct portion *list, const char *user); /* NULL for none. */
void portions_free(struct portion **list);
