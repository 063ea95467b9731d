/* policy_review.h: asks admission.lua about a request that would be charged, once, and states what it said.
 * It also asks who makes a request. */
#pragma once

#include "explain/explain.h"
#include "lua/policy.h"

/* {0} has not been asked. */
struct policy_review {
    bool asked, failed;
    enum policy_result result;
    struct buf text;
};

/* False when out of memory. */
bool policy_review_ask(struct explainer *explainer, const struct asked *asked, const struct tally *price,
                       struct policy_review *lua);
bool policy_review_refuses(const struct explainer *explainer, const struct policy_review *lua);

/* Adds it to a verdict that admits so far. */
void policy_review_state(const struct explainer *explainer, const struct policy_review *lua, struct verdict *verdict);

/* Notes a price in the verdict, for the decision log. */
void policy_review_note_charge(const struct explainer *explainer, const struct facts *facts, const struct tally *price,
                               struct verdict *verdict);

struct requester {
    const char *name;   /* In the verdict's arena. */
    bool cluster_wide;  /* The caller sets it, for the policy. */
    bool is_controller; /* The caller sets it for one that bursar knows by its own settings. */
};

/* False if the policy failed, which the verdict then states, or when out of memory, which its arena shows. */
bool policy_review_requester(struct explainer *explainer, const struct asked *asked, struct verdict *verdict,
                             struct requester *requester);
