/* advice.h: how many of a workload's pods will fit the budgets. It takes no hold and refuses nothing, and its cost does
 * not depend on how many pods are asked for. */
#pragma once

#include "cluster/accounts.h"
#include "codec/workload.h"
#include "explain/explain.h"

/* What a workload is charged now. The caller frees `charge`. */
struct workload_use {
    struct tally charge;
    int64_t pods, claims; /* Those that are charged and not terminating. */
};

bool advice_is_about(const struct account *account, const struct workload *workload);
bool advice_present_use(const struct tenant *tenant, const struct workload *workload, struct workload_use *present);

/* One group of a workload's pods, priced. The caller frees `unit`. */
struct demand {
    const struct workload *workload;
    int64_t count;
    struct tally unit; /* One pod with its claims. */
    int64_t gang_pods; /* Of a kind whose roles start together: their minimum, and its price, which is borrowed. */
    struct tally gang_price;
    bool pod_priced;
    int64_t claims; /* How many priced ResourceClaims each pod has. */
    bool renews;    /* The pods that it has will be replaced. */
    struct workload_use present;
    const char *returns_to; /* A ReplicaSet that has the new template already; or NULL. */
    int64_t returned;       /* Its pods, which stay and are not in `present`. */
    const char *user;       /* Whose its pods will be; NULL for nobody's. */
};

int64_t demand_met(const struct demand *demand); /* How many whole pods it has that stay. */

struct advice {
    int64_t fit;                  /* Out of the demand's count. */
    enum enforcement enforcement; /* Of the limit that `text` is about; ENFORCE_UNSET if there is nothing to say. */
    bool of_rollout, stalls;      /* The pods fit but not their surge; and without that the update cannot move. */
    bool waits, too_large;        /* What does not fit waits in the queue; and would not fit even an empty budget. */
    bool evicts;                  /* Some of the pods fit only once preemptible ones have been evicted. */
    const char *reason;
    const char *cause; /* The budget's own reason. */
    struct buf text;
};

/* By the limits and guarantees alone, with `remove` as in struct charges. False when out of memory. The caller frees
 * the text. */
bool advice_give(struct explainer *explainer, struct branch *branch, const struct demand *demand,
                 const struct tally *remove, struct advice *advice);
/* How many of `wanted` pods would start, of which `room` fit as it is and the rest by evicting others. `pod` may be
 * NULL. */
int64_t advice_room_by_eviction(const struct explainer *explainer, struct branch *branch, const struct tally *unit,
                                const struct tally *remove, const cJSON *pod, int64_t room, int64_t wanted);
bool advice_fits(const struct explainer *explainer, struct branch *branch, const struct tally *price);

/* The same for the first group of a workload, against the cache. `demand` comes with its workload, count and `renews`,
 * and is left with no memory to free. False also if the use is not known just now. */
bool advice_on(struct explainer *explainer, struct demand *demand, struct advice *advice);

/* The same for all the groups that run at once, of which the first that does not fit is told. */
bool advice_on_roles(struct explainer *explainer, const struct workload *workload, struct advice *advice);

/* After advice_on: appends why no node would take a pod that it has yet to make, if so and if that is not moot. Returns
 * whether that stalls a rolling update. */
bool advice_on_nodes(struct explainer *explainer, const struct demand *demand, const struct advice *advice,
                     struct buf *text);

/* The claim that the pod's PodGroup has for this entry of its spec.resourceClaims; NULL for none. */
const struct account *advice_shared_claim(const struct tenant *tenant, const cJSON *pod, const cJSON *entry);

/* On which a DaemonSet would run it. */
int64_t advice_count_nodes(const struct explainer *explainer, const cJSON *pod);
