/* waiting.h: what a job waits for. */
#pragma once

#include "cluster/waiting.h"
#include "explain/explain.h"

#define REASON_WAITING "Waiting"         /* Of an Event or a warning, for any cause but the next. */
#define REASON_TOO_LARGE "TooLarge"      /* It would not fit even an empty budget. */
#define REASON_NODES "WaitingForNodes"   /* Another gang is short of the same nodes. */
#define REASON_EVICTING "Evicting"       /* Others are making way for it. */
#define REASON_ITS_TURN "WaitingForTurn" /* It fits, and is about to start unless others go first. */

/* One of the reasons above, or a budget's refusal. Its tenant and bound may be NULL. */
struct objection explain_wait_cause(const struct explainer *explainer, const struct job *job);

/* The same for a refusal of a price that has no job yet. */
struct objection explain_wait_cause_of(struct branch *tenant, const char *user, const struct tally *price,
                                       const struct objection *refusal);

/* `gang` is NULL for a pod that goes alone. */
void explain_wait(struct explainer *explainer, const struct asked *asked, const struct objection *cause,
                  const char *gang, int64_t pods, struct buf *text);

/* Appends the words, and returns the reason. */
const char *explain_job(struct explainer *explainer, const struct job *job, struct buf *text);

const char *eviction_reason(enum eviction_cause cause); /* Such as "Guarantee". */

/* Whether a job that does not exist yet would get its room from evictions, as far as budgets go. `pod` may be NULL. */
bool explain_would_reclaim(const struct explainer *explainer, struct branch *tenant, const struct charges *charges,
                           const cJSON *pod);

/* Whether a waiting pod could run only on units that claims hold. If so, appends the words. */
bool explain_only_on_held(struct explainer *explainer, const struct account *pod, struct buf *text);
