/* private.h: the judges of each kind that has a webhook, and what they share. */
#pragma once

#include "admission/admission.h"
#include "admission/workload_reads.h"
#include "cluster/queued.h"
#include "explain/explain.h"

struct admission {
    const struct settings *settings;
    const struct pricing *pricing;
    struct cluster *cluster;
    struct policies *policies;
    struct meters *meters;
    struct explainer *explainer;
    struct kept_object kept[KEPT_OBJECTS];
};

route_judge review_pod, review_launcher, review_pod_claims, review_resource_claim, review_workload, review_claim,
    review_vmi, review_budget, review_manager, review_class, review_policy, review_gate, review_claim_mark, review_user;

/* Answers that bursar is busy if a new pod should wait and has no gate. It would pass the queue, and its own gang. */
bool gate_turns_away(const struct admission *admission, struct review *review);

bool new_pod_has_gpus(const struct admission *admission, const struct tenant *tenant, struct review *review);

/* The first gives a new pod its tenant's maxRuntime. The second is false if that did not happen, and then answers that
 * bursar is busy. Under Warn and Audit it only says what would happen. */
void max_runtime_patch(const struct admission *admission, struct review *review, struct buf *patch);
bool max_runtime_check(struct admission *admission, struct review *review);

struct asked asked_in(const struct admission *admission, enum kind kind, const struct review *review,
                      const struct facts *facts);

/* For a `struct queued`: fit once the review's namespace has been seen, and its limits are prepared. */
enum judgement review_await_tenant(struct admission *admission, const struct review *review, const char **cause);

/* The timeout of a call that is made for a review. Never 0, which would mean the default. */
int64_t review_time_left(const struct admission *admission, const struct review *review);

bool review_is_exempt(const struct admission *admission, const struct review *review);  /* Counted, but never judged. */
bool review_is_trusted(const struct admission *admission, const struct review *review); /* The operator, or an admin. */
bool review_is_by_kubevirt(const struct admission *admission, const struct review *review);

void review_deny_busy(struct review *review, const char *cause); /* Whatever the chart says. */

/* Refuses, warns or only records, with the words of the function `message` of messages.lua. */
void review_object(struct admission *admission, const struct asked *asked, struct review *review,
                   enum enforcement enforcement, const char *reason, const char *message, struct value details);
#define OBJECT(admission, asked, review, enforcement, reason, message, ...) \
    review_object(admission, asked, review, enforcement, reason, message, VALUE_TABLE(NULL, __VA_ARGS__))
#define REFUSE(admission, asked, review, ...) OBJECT(admission, asked, review, ENFORCE_DENY, __VA_ARGS__)
