/* rules.h: asks budgets.lua for each tenant's parent and limits, and puts the answers into the tree.
 * Use can be summed only once every parent is known. Limits are needed only along one lineage and where there are
 * guarantees, so a review asks for those itself and never waits for the rest. */
#pragma once

#include "policy/policies.h"

/* Works on one tenant that is due, parents first. False if there is none, or no memory. */
bool rules_work(struct policies *policies);

/* Brings the limits and sums of a lineage up to date. False when out of memory. */
bool rules_prepare(struct policies *policies, struct tenant *tenant);

/* Makes the limits of tenants with grants due if one has started or lapsed. Returns when (Unix ms) the next does, as
 * far as the tenants that are not due say. */
int64_t rules_follow_grants(struct policies *policies);

/* Whether the tenant's grants may be a manager's. They then raise its GPUBudget before the policy is asked, and not the
 * policy's answer, so they pass no cap that the GPUBudget could not pass. */
bool rules_bound_grants(struct tenant *tenant);

/* The first, from that one up, whose GPUBudget has managers; NULL for none. */
struct branch *rules_nearest_managed(struct branch *from);

/* The limits and hours that it would have with no grants, in the arena. False if the policy fails, or for memory. */
bool rules_without_grants(const struct policies *policies, struct tenant *tenant, struct arena *arena,
                          struct allowance *allowance);

struct job;

/* What queue.lua makes of a job whose pod has the priority `of_pod`. */
double rules_priority(struct policies *policies, const struct tenant *tenant, const char *name, int64_t of_pod,
                      const struct job *job, const struct tally *price);

/* What would be in force for a tenant if it had another GPUBudget. Its lists live in the arena. */
struct preview {
    struct tenant *parent; /* NULL for none, and for one that nothing names yet. */
    struct allowance allowance;
    struct bound *bounds, *hours_bounds; /* One for each of the allowance's limits. Their use is counted. */
    struct bound *guarantees, *spend_bounds;
};

/* False if the policy would fail, or when out of memory. */
bool rules_preview(struct policies *policies, const struct tenant *present, struct budget_record *budget,
                   struct arena *arena, struct preview *preview);

/* Runs another policy over the tenants for which the present one works. False names the first for which it fails.
 * *complete is false if the time for it ran out. */
bool rules_try(struct policies *policies, struct policy *policy, bool *complete, struct error *err);
