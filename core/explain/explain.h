/* explain.h: the words of refusals and warnings. C gathers the facts, and messages.lua words them.
 * Each function appends to `text`. Where the policy's function fails, the shipped one answers. */
#pragma once

#include "cluster/tenants.h"
#include "explain/verdict.h"
#include "lua/value.h"

struct explainer;
struct meters;
struct policies;
struct pools;

/* NULL when out of memory. free() releases it. */
struct explainer *explainer_new(struct cluster *cluster, struct policies *policies, struct meters *meters,
                                struct pools *pools);

/* The request, or the waiting object, that is being explained. */
struct asked {
    enum kind kind;
    const char *namespace, *name;
    struct tenant *tenant;           /* NULL if the cache has none. */
    const struct facts *facts;       /* Where a function needs them. */
    const cJSON *object, *user_info; /* Likewise. */
    bool update, dry_run;
    const struct tolerations *tolerations; /* In place of the object's. */
};

struct asked asked_about(const struct explainer *explainer, enum kind kind, const char *namespace, const char *name,
                         const cJSON *object, const struct facts *facts);

/* Whether what is asked for would be preemptible. A ResourceClaim is only if it waits with a pod, which then pays for
 * it. `bursar check` gives such a claim its pod's label. */
bool asked_is_preemptible(const struct explainer *explainer, const struct asked *asked, bool waits_with_pod);

/* Whether the use and the limits of a lineage are known just now, for a question that takes no hold. Accepts NULL. */
bool explain_knows_use(struct explainer *explainer, struct tenant *tenant);

/* Adds the kind, namespace and name to `details`, a table. */
void explain(struct explainer *explainer, const struct asked *asked, const char *reason, struct value details,
             struct buf *text);
#define EXPLAIN(explainer, asked, reason, text, ...) \
    explain(explainer, asked, reason, VALUE_TABLE(NULL, __VA_ARGS__), text)

/* For `count` whole units of a class, and the number `most` that they are measured against. */
void explain_units(struct explainer *explainer, const struct asked *asked, const char *reason,
                   const struct class *class, int64_t count, int64_t most, struct buf *text);

/* The second is for a text that quotes it, and lacks the opening words by which programs know an exceeded quota. */
void explain_objection(struct explainer *explainer, const struct asked *asked, const struct decision *decision,
                       const struct objection *objection, struct buf *text);
void explain_cause(struct explainer *explainer, const struct asked *asked, const struct decision *decision,
                   const struct objection *objection, struct buf *text);

/* Adds its refusal to the verdict, or if it has none, all its objections. */
void explain_decision(struct explainer *explainer, const struct asked *asked, const struct decision *decision,
                      struct verdict *verdict);

/* For a dry run, adds warnings with what is left of the limits and the hours of each tenant in the lineage. */
void explain_dry_run(struct explainer *explainer, const struct asked *asked, const struct tally *price,
                     struct verdict *verdict);
