/* statuses.h: the statuses of GPUBudgets and GPUClasses, as JSON, which engine_next_write publishes.
 * The engine must be settled. */
#pragma once

#include "engine/cache/classes.h"
#include "engine/cache/tenants.h"

void status_of_tenant(struct engine *engine, struct tenant *tenant, struct instant now, struct buf *out);
void status_of_class(struct engine *engine, struct class_record *record, struct instant now, struct buf *out);
