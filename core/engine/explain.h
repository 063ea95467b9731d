/* explain.h: the words of refusals and warnings. C gathers the facts, and messages.lua words them.
 * Each function appends to `text`. Where the policy's function fails, the shipped one answers. */
#pragma once

#include "engine/tenants.h"

/* The request that is being explained. */
struct asked {
    const struct review *review;
    enum kind kind;
    struct tenant *tenant;
    const struct facts *facts;
};

/* Adds the request's kind, namespace and name to `details`, a table. */
void explain(struct engine *engine, const struct asked *asked, const char *reason, struct value details,
             struct buf *text);

void explain_excess(struct engine *engine, const struct asked *asked, const struct excess *excess,
                    const struct tally *raise, struct buf *text);

/* What is left of one tenant's limits. */
void explain_left(struct engine *engine, const struct asked *asked, const struct branch *branch, struct buf *text);
