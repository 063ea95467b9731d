/* private.h: the modules that an explanation draws on. */
#pragma once

#include "cluster/prices.h"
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
const char *usage_dates(enum period period, struct arena *arena); /* For key_use's `dates`. */

/* For messages.lua: the first day of the next period. Hours between two dates have one only before they start. */
const char *explain_renews(const struct explainer *explainer, enum period period, struct day_text *room);
#define VALUE_RENEWS(explainer, period) VALUE_TEXT("renews", explain_renews(explainer, period, &(struct day_text){""}))

#define VALUE_CURRENCY(explainer, bound) \
    VALUE_TEXT("currency", bound_is_money(bound) ? prices_currency((explainer)->cluster) : NULL)
