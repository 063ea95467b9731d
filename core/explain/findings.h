/* findings.h: what limits less, or refuses more, than its author meant. Conditions, events, metrics and the warnings at
 * `kubectl apply` all come from here. */
#pragma once

#include "explain/report.h"

#define UNGUARDED_RESOURCE "is outside the chart's resourcePrefixes, so pods that ask only for it are never judged"
#define UNGUARDED_DEVICE_CLASS \
    "is outside the chart's dra.deviceClassSuffixes, so claims that ask only for it are never judged"

/* A copy of `about` that has one more field. */
#define FINDING_WITH(about, ...) \
    (&(struct finding){.kind = (about)->kind, (about)->namespace, (about)->name, (about)->uid, __VA_ARGS__})

/* Tells a copy of `about` with this reason and text. `meant` is a name to suggest, or NULL. */
PRINTF_LIKE(5)
void finding_tell(struct finder *finder, const struct finding *about, enum finding_reason reason, const char *meant,
                  const char *format, ...);

/* Each fills in the reason and the text of a copy of `about`. */
void findings_of_keys(const struct explainer *explainer, struct limits limits, bool guarantees,
                      const struct finding *about, struct finder *finder);
void findings_of_limits(const struct explainer *explainer, struct limits limits, const struct hours *hours,
                        const struct per_user *per_user, const struct finding *about, struct finder *finder);
void findings_of_spend(const struct explainer *explainer, struct limits limits, const struct finding *about,
                       struct finder *finder);
void findings_of_parent(const struct explainer *explainer, const char *parent, const struct finding *about,
                        struct finder *finder);
void findings_of_class(const struct explainer *explainer, const struct class *class, const struct finding *about,
                       struct finder *finder);

void findings_of_resource(const struct explainer *explainer, const char *key, const char *resource, const char *verb,
                          const struct finding *about, struct finder *finder);

/* A tenant's guarantees, and those of its children. The second looks at the sum of all, which the nodes must have. */
void findings_of_guarantees(const struct explainer *explainer, const struct branch *tenant, const struct finding *about,
                            struct finder *finder);
void findings_of_all_guarantees(const struct explainer *explainer, struct finder *finder);

/* Both, and the sums above it, if `after` took the place of `before`. It is a copy with another parent, limits and
 * guarantees, and is in no tree. */
void findings_of_new_guarantees(const struct explainer *explainer, struct branch *before, const struct branch *after,
                                const struct finding *about, struct finder *finder);

/* What the children of `at` would then be guaranteed. Neither lineage may have a cycle. */
int64_t findings_guaranteed_after(const struct explainer *explainer, struct branch *before, const struct branch *after,
                                  const struct branch *at, uint32_t counter);

struct finding finding_about_tenant(const struct tenant *tenant); /* One that exists. */

void findings_of_devices(const struct explainer *explainer, struct finder *finder); /* What nodes and drivers offer. */
void findings_of_tenant(const struct explainer *explainer, const struct tenant *tenant, struct finder *finder);
