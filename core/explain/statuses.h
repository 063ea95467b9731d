/* statuses.h: the statuses of GPUBudgets and GPUClasses, as JSON.
 * The engine must be settled. */
#pragma once

#include "cluster/classes.h"
#include "explain/explain.h"

void status_of_tenant(struct explainer *explainer, struct tenant *tenant, struct buf *out);
void status_of_class(struct explainer *explainer, struct class_record *record, struct buf *out);
