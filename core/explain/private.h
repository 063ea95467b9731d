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

/* In usage.c: whether an item is use under a key that can be shown, and key_use's `implied`. */
bool usage_is_of_key(const struct explainer *explainer, const struct tally_item *item);
bool usage_is_implied(const struct explainer *explainer, const struct tally *tally, uint32_t counter);
