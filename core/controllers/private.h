/* private.h: the state of the binder. */
#pragma once

#include "controllers/controllers.h"

struct binder {
    const struct settings *settings;
    const struct pricing *pricing;
    struct cluster *cluster;
    struct explainer *explainer;
    struct bind *bind; /* The one under way. */
    uint64_t tended;
};
