/* trial.h: use that is added to a tenant only to see what would follow, for advice. It takes no hold and wakes no one.
 * A trial must end before the engine does anything else. */
#pragma once

#include "engine/cache/tenants.h"

struct trial {
    struct engine *engine;
    struct tenant *tenant;
    struct tally undo;
};

/* False if the tenant's use or limits are not known just now; the trial then needs no end. */
bool trial_begin(struct trial *trial, struct engine *engine, const char *namespace);

bool trial_add(struct trial *trial, const struct tally *price); /* False when out of memory. */
void trial_end(struct trial *trial);
