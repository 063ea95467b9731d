/* private.h: the modules that an explanation draws on. */
#pragma once

#include "dra/dra.h"
#include "explain/explain.h"
#include "metering/metering.h"
#include "policy/rules.h"

struct explainer {
    const struct settings *settings;
    const struct pricing *pricing;
    struct cluster *cluster;
    struct policies *policies;
    struct meters *meters;
    struct pools *pools;
};
