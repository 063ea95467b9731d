/* budget_effects.h: warns whoever applies a GPUBudget of the limits that use would be above at once: its own, as the
 * policy would set them, and those of the ancestors that it would gain. There is no warning while use is not known. */
#pragma once

#include "admission/private.h"
#include "codec/budget.h"
#include "explain/report.h"

void budget_effects_warn(struct admission *admission, struct review *review, const struct budget *budget,
                         struct finder *finder);
