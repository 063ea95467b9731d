/* findings.h: what limits less, or refuses more, than its author meant. Conditions, events, metrics and the warnings at
 * `kubectl apply` all come from here. */
#pragma once

#include "engine/cache/classes.h"
#include "engine/cache/tenants.h"

/* Each fills in the reason and the text of a copy of `about`. */
void findings_of_limits(const struct engine *engine, struct limits limits, const struct finding *about,
                        struct finder *finder);
void findings_of_parent(const struct engine *engine, const char *parent, const struct finding *about,
                        struct finder *finder);
void findings_of_class(const struct engine *engine, const struct class *class, const struct finding *about,
                       struct finder *finder);

void findings_of_tenant(const struct engine *engine, const struct tenant *tenant, struct finder *finder);
