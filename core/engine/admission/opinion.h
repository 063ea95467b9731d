/* opinion.h: asks admission.lua about a request that would be charged, once, and states what it said. */
#pragma once

#include "engine/admission/explain.h"

/* {0} has not been asked. */
struct policy_opinion {
    bool asked, failed;
    enum opinion opinion;
    struct buf text;
};

/* False when out of memory. */
bool opinion_ask(struct engine *engine, const struct asked *asked, const struct tally *price,
                 struct policy_opinion *opinion);
bool opinion_refuses(const struct engine *engine, const struct policy_opinion *opinion);

/* Adds it to a verdict that admits so far. */
void opinion_state(const struct engine *engine, const struct policy_opinion *opinion, struct verdict *verdict);

/* Notes a price in the verdict, for the decision log. */
void opinion_note_charge(const struct engine *engine, const struct facts *facts, const struct tally *price,
                         struct verdict *verdict);
