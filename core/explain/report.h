/* report.h: what the engine knows, for metrics and events. Whatever a callback gets is borrowed for the call. */
#pragma once

#include "cluster/classes.h"
#include "explain/explain.h"

/* Each says that something limits less, or refuses more, than its author meant. */
enum finding_reason {
    FINDING_POLICY_ERROR,
    FINDING_POLICY_NOT_LOADED,
    FINDING_MALFORMED,
    FINDING_CYCLE,
    FINDING_PARENT_NOT_FOUND,
    FINDING_PARENT_LABEL_IGNORED,
    FINDING_UNKNOWN_CLASS,
    FINDING_CLASS_CONFLICT,
    FINDING_UNGUARDED,
    FINDING_UNCLASSED_RESOURCE,
    FINDING_NO_NAMESPACE,
    FINDING_UNKNOWN_RESOURCE,
    FINDING_NO_PRICE,
    FINDING_GUARANTEE_TOO_LARGE,
    FINDING_GUARANTEE_WITHOUT_LIMIT,
    FINDING_COUNT,
};

const char *finding_name(enum finding_reason reason); /* Such as "ParentNotFound". */

struct finding {
    enum finding_reason reason;
    enum kind kind; /* Of the object to tell. */
    const char *namespace, *name, *uid;
    const char *text;
    const char *resource, *device_class; /* What the chart's values would have to guard; or NULL. */
};

struct finder {
    void (*found)(struct finder *finder, const struct finding *finding);
    int suggestions; /* How many more texts may name the tenant that was probably meant: each searches them all. */
};

void explain_each_finding(struct explainer *explainer, struct finder *finder);

struct limit_use {
    const char *tenant, *key;
    int64_t limit, used, waiting;
};
void explain_each_limit(struct explainer *explainer, void (*each)(void *context, const struct limit_use *use),
                        void *context);

struct guarantee_use {
    const char *tenant, *key;
    int64_t guaranteed, borrowed, lent;
};
/* For each key that is guaranteed in a tree, the tenants there that have a guarantee on it or borrow it. */
void explain_each_guarantee(struct explainer *explainer, void (*each)(void *context, const struct guarantee_use *use),
                            void *context);

struct namespace_use {
    const char *namespace, *key;
    int64_t milli; /* Of its subtree. */
    bool budgeted; /* It has a GPUBudget, or limits from elsewhere. */
};
/* For each namespace, limited or not, and each budget: every class, and then the total. */
void explain_each_namespace_use(struct explainer *explainer,
                                void (*each)(void *context, const struct namespace_use *use), void *context);

void explain_each_capacity(struct explainer *explainer, void (*each)(void *context, const struct capacity *capacity),
                           void *context);

struct hours_use {
    const char *tenant, *key;
    enum period period;
    int64_t from_ms, until_ms; /* Unix ms of the present period. */
    int64_t limit, used;       /* Milli-hours. */
    enum enforcement enforcement;
};
void explain_each_hours(struct explainer *explainer, void (*each)(void *context, const struct hours_use *use),
                        void *context);

/* The same for money, in thousandths. */
void explain_each_spend(struct explainer *explainer, void (*each)(void *context, const struct hours_use *use),
                        void *context);
