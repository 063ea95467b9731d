/* why.h: the numbers behind a refusal, for whoever may see the whole cluster: unlike a refusal, they name objects
 * of other namespaces. The engine must be settled. Whatever a callback gets is borrowed until the engine changes.
 * Errors: false means out of memory. */
#pragma once

#include "explain/explain.h"
#include "explain/report.h"

struct shortfall {
    const char *tenant, *key;
    int64_t limit, used, requested;
    int64_t needed;   /* The least limit that has room for it, beside what is guaranteed to others. */
    const char *user; /* For a personal limit; else NULL. */
};

/* Each limit that denies, from the namespace up, and that has no room for `count` more objects like this one. The
 * object is a pod, a ResourceClaim or a GPUClaim. */
bool explain_each_shortfall(struct explainer *explainer, const cJSON *object, int64_t count,
                            void (*each)(void *context, const struct shortfall *shortfall), void *context);
void explain_price_shortfalls(struct explainer *explainer, const char *namespace, const char *user,
                              const struct tally *price, void (*each)(void *context, const struct shortfall *shortfall),
                              void *context);

/* Marks a price as preemptible if the object is a pod that is. */
bool explain_mark_price(const struct explainer *explainer, const cJSON *object, struct tally *price);

/* Whether a stored pod that finds no node is having others evicted from one. */
bool explain_pod_evicts(const struct explainer *explainer, const char *namespace, const char *name);

struct holder {
    enum kind kind;
    const char *namespace, *name;
    int64_t amount;
};

/* Everything in the tenant's subtree that is charged to a key that it limits. A VM's claims and pods each show their
 * own price, though they count once. With a `user`, only what is that person's, by a personal limit. */
void explain_each_holder(struct explainer *explainer, const char *tenant, const char *user, const char *key,
                         void (*each)(void *context, const struct holder *holder), void *context);

bool explain_is_within(const struct explainer *explainer, const char *namespace, const char *tenant); /* Or is it. */

/* Appends why no node could take this stored pod now, as the warning at its creation would. Nothing if one could. */
bool explain_pod_fit(struct explainer *explainer, const cJSON *pod, struct buf *text);

/* Whether the object adds to this key of the tenant's budget of hours. False also when out of memory. */
bool explain_spends_hours(struct explainer *explainer, const cJSON *object, const char *tenant, const char *key);

/* Asks admission.lua, whatever the budgets say, about a made-up request for one GPU of each class in a namespace. The
 * first script error is a finding; a refusal is none. */
bool explain_try_admission(struct explainer *explainer, const char *namespace, struct finder *finder);
