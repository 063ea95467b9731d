/* figures.h: what a dry run tells a program, so that someone who can read no budget can still add requests up.
 * A request that has CHECK_ANNOTATION gets one warning for each budget of its lineage that it or its workload touches:
 *
 *     bursar.dev/figures {"tenant":"vision","enforcement":"Deny","key":"h100","limit":2000,"used":1000,
 *                         "price":1000,"held":1000,"pods":1,"claims":0}
 *
 * Amounts are milli-units. The last three are of the workload that the annotation names, as KIND/NAME. Each also has
 * "over":true if a limit is why the request was refused, "whenFull" if a budget says and the request can wait, and
 * "guaranteedToOthers" if such requests cannot have all the rest. "used" leaves out what they would evict. */
#pragma once

#include "explain/advice.h"

#define CHECK_ANNOTATION "bursar.dev/check"
#define FIGURES_PREFIX "bursar.dev/figures "

/* Whether the figures let their reader work out a refusal or a wait with this reason. */
bool figures_add_up(const char *reason);

/* Returns whether the request asked for them. */
bool figures_tell(const struct explainer *explainer, const struct asked *asked, const struct tally *price,
                  struct verdict *verdict);

/* The reader's copy of the budgets that it was told of, with what it has added since. {0} is empty. */
struct figures {
    struct arena arena;
    const char *user; /* Whose personal limits are among them; or NULL. */
    struct figure *all;
    bool priced, refused; /* A budget counts the request; a limit refused it. The caller resets both. */
};

/* Takes in one warning, without its prefix, and adds the price to the demand. */
bool figures_read(struct figures *figures, const char *text, struct demand *demand, struct error *err);

/* Counts the price of claims that the demand's pods share, and frees it. If they do not fit, each pod lacks them. */
bool figures_share(struct figures *figures, struct explainer *explainer, struct demand *demand, struct tally *shared);

/* Advises on the demand, counts the pods that would be admitted as in use, and frees the demand's tallies. */
bool figures_settle(struct figures *figures, struct explainer *explainer, struct demand *demand, struct advice *advice);
void figures_free(struct figures *figures);

/* The value of CHECK_ANNOTATION: KIND/NAME, and for a kind of workloads.lua a space and its children. NULL when out of
 * memory. */
const char *figures_subject(const struct workload *workload, struct arena *arena);
