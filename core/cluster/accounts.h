/* accounts.h: what each name is charged. An account is one (kind, namespace, name), with its cached object and its
 * holds. Invariant: for each counter, an account is charged the largest price among those (L8), and the tree's sums are
 * the sum of the accounts' charges, unless they are in doubt. A person is charged the same way for those of the object
 * and the holds that are theirs. */
#pragma once

#include "cluster/tenants.h"
#include "codec/launcher.h"
#include "codec/workload.h"

/* Times are instant.ms, and 0 for never. */
struct eviction_state {
    rv_t asked_rv;
    int64_t asked_ms, checked_ms, terminating_ms;
    int64_t shielded_until_ms; /* Its eviction has been refused, and until then would likely be again. */
    int conflicts;             /* How often it has changed under a write. */
    bool under_way;
    bool marked; /* It has the condition DisruptionTarget, and is to be deleted. */
    bool evicted, hurried;
    bool had_kept_room;        /* As in struct running_job. */
    int64_t deadline_asked_ms; /* When its activeDeadlineSeconds was last written. */
    struct hours_warnings warnings;
};

/* What is kept of a stored object that has devices. */
struct stored {
    rv_t rv;
    int64_t overdue_ms; /* 0 unless it is a terminating pod, neither gated nor finished. */
    uint32_t listing;
    uint32_t placed_at, ended_at; /* Unix seconds: when it came to a node, and left it; 0 for never or not known. */
    bool charged, planned, awaits_kubelet;
    bool finished, disrupted; /* A pod's phase, and its condition DisruptionTarget. */
    bool schedulers;          /* A ResourceClaim, or a template, with the request names of the scheduler's. */
    bool waits_with_pod;      /* A ResourceClaim that is free until it is allocated, and while its pod pays for it. */
    bool accelerators;        /* It asks for guarded ones itself. */
    bool mirror;              /* A pod that stands for a static one, which no write stops. */
    char *payer;              /* For either kind of claim, the name of the pod that it was made for. May be NULL. */
    int32_t priority;         /* A pod's. */
    uint32_t created_at;      /* Likewise, in Unix seconds. */
    int32_t deadline_s, grace_s;     /* Likewise, as in struct pod. */
    struct eviction_state *eviction; /* The leader's, or NULL. It passes to a pod's next version. */
    struct waiting_pod *waiting;
    struct claim_record *claim;
    struct launcher *launcher; /* For a pod that has a VMI among its owners. */
    struct makers makers;
    const char *owner; /* A pod's, for Events: its apiVersion, kind, uid and name, with spaces between. Or "".
                        * The names of its ResourceClaims follow it, each with a NUL, up to an empty one. */
    const char *facts;
    char uid[];
};

struct account {
    UT_hash_handle hh;
    struct tenant *tenant;
    struct stored *object;
    struct hold *holds;
    struct tally charge;
    struct portion *portions;
    struct node_record *node; /* Where its object is. */
    struct vmi_group *group;
    struct gang *gang; /* It is in a group or a gang, never both. */
    uint64_t vmi_hash; /* See vmis.h. */
    struct task *task; /* A claim's. */
    struct account *node_prev, *node_next, *group_prev, *group_next, *terminating_prev, *terminating_next;
    char key[]; /* The kind as one letter, then the name. */
};

static inline const char *account_name(const struct account *account) {
    return account->key + 1;
}

static inline enum kind account_kind(const struct account *account) {
    return (enum kind)(account->key[0] - 'a');
}

static inline bool account_stays(const struct account *account) { /* It must have an object. */
    return account->object->charged && !account->object->overdue_ms;
}

/* With a `user`, that person's portion of it. Never NULL. */
const struct tally *account_charge_of(const struct account *account, const char *user);

struct account *accounts_find(const struct tenant *tenant, enum kind kind, const char *name);

/* For the ledger. */
bool accounts_add_hold(void *cluster, struct hold *hold);
void accounts_remove_hold(void *cluster, struct hold *hold);
enum sighting accounts_look(void *context, const struct hold *hold, rv_t *rv);

bool accounts_price(const struct cluster *cluster, const char *facts, struct tally *price);
bool accounts_price_facts(const struct cluster *cluster, const struct facts *facts, struct tally *price);

/* Whether a pod with these facts may borrow, and be evicted. If so, the second marks all of its price as such. */
bool pod_is_preemptible(const struct cluster *cluster, struct tenant *tenant, const struct facts *facts);
bool price_mark_preemptible(struct tally *price);

/* What a hold would add to its tenant's use, given all else that is charged; or to the use of a `user` there. */
bool accounts_raise(const struct cluster *cluster, struct tenant *tenant, const struct hold *hold, const char *user,
                    struct tally *raise);

bool accounts_recount(struct cluster *cluster); /* If the sums are in doubt. False when out of memory. */
