/* balance.h: what a command can show to someone who may read only one namespace, from its GPUBalance.
 * Ownership: results live in the source's arena, which remembers a lack of memory. */
#pragma once

#include "cli/shared/source.h"
#include "explain/people.h"
#include "explain/queue.h"

/* Whether the source has failed with a 403, and no flag asks for other rules or another time than the operator's. */
bool statuses_can_answer(const struct source *source);

/* After the source has failed. If that was a 403, returns the status of the balance, and says on standard error that it
 * stands in. A NULL *namespace becomes the kubeconfig's. Otherwise NULL, with the error. */
const cJSON *balance_instead(struct source *source, const char **namespace, struct error *err);

/* The namespace, whose `parent` leads through its ancestors. These have only their limits. NULL when out of memory. */
const struct tenant_use *balance_lineage(struct source *source, const char *namespace, const cJSON *status);

/* As usage_of_people, of those whom it lists. */
const struct person_use *balance_people(struct source *source, const cJSON *status, size_t *count);

struct waiting_job balance_job(const struct source *source, const char *namespace, const cJSON *job);

/* As source_load, with only the classes and the records of the namespace and its people, and their prices. */
struct offline *balance_load(struct source *source, const char *namespace, const cJSON *status, struct error *err);
