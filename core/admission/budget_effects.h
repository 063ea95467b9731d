/* budget_effects.h: warns whoever applies a GPUBudget of the limits that use would be above at once: its own, as the
 * policy would set them, and those of the ancestors that it would gain. There is no warning while use is not known. */
#pragma once

#include "admission/private.h"
#include "codec/budget.h"
#include "explain/report.h"
#include "policy/rules.h"

void budget_effects_warn(struct admission *admission, struct review *review, const struct budget *budget,
                         struct finder *finder);

/* One that is only named, and in no tree. NULL when out of memory. */
struct tenant *budget_effects_new_tenant(const char *name, struct arena *arena);

/* A copy of the tenant's branch as it would be. It is in no tree, but has its parent. */
struct branch budget_effects_branch(const struct tenant *tenant, const struct preview *preview);
