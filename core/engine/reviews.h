/* reviews.h: the judges of each kind that has a webhook. Each starts from a verdict that admits. */
#pragma once

#include "engine/state.h"

/* These only fill in the verdict. */
void review_budget(struct engine *engine, struct review *review);
void review_class(struct engine *engine, struct review *review);
void review_policy(struct engine *engine, struct review *review, struct instant now);

/* This calls review->done, perhaps after the ledger has called the other two. */
void review_pod(struct engine *engine, struct review *review, struct instant now);
enum judgement review_pod_judge(void *engine, struct ledger_review *queued, struct instant now, const char **cause);
void review_pod_answer(void *engine, struct ledger_review *queued, enum answer answer, const char *cause,
                       struct instant now);
