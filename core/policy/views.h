/* views.h: the engine's data as policy functions see it. lua/types/ describes the same shapes for script authors.
 * Ownership: a view lives in the arena and borrows from what it shows. The caller checks the arena's `failed`. */
#pragma once

#include "policy/policies.h"

/* A table that outlives the block in which its items were written. */
struct value view_keep(struct value table, struct arena *arena);
struct value view_named(const char *key, struct value value);

/* Adds an item to a table that began as VALUE_ITEMS(key, NULL, 0). */
void view_append(struct value *table, struct value item, struct arena *arena);

enum view_parents { VIEW_ALONE, VIEW_LINEAGE, VIEW_TRIAL_LINEAGE };

struct value view_tenant(const struct tenant *tenant, enum view_parents parents, struct arena *arena);
struct value view_tenant_with_hours(const struct policies *policies, const struct tenant *tenant,
                                    enum view_parents parents, struct arena *arena);
struct value view_time(const struct policies *policies, struct arena *arena);
struct value view_class(const struct class *class, struct arena *arena);
struct value view_taint(const struct taint *taint, struct arena *arena);

/* What a tally has of the total, of each class and DeviceClass, and of these resource names, by the keys' shortest
 * spelling. */
struct value view_tally(const struct policies *policies, const struct tally *tally, struct amounts resources,
                        struct arena *arena);
