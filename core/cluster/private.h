/* private.h: the state of the cache, how each kind enters it, and what only its own files call. */
#pragma once

#include "base/index.h"
#include "cluster/accounts.h"
#include "cluster/client.h"
#include "cluster/pods.h"
#include "cluster/prices.h"
#include "cluster/waiting.h"
#include "model/label_pool.h"
#include "model/tombstones.h"

struct prices {
    struct arena arena, stored_arena;
    struct price_lists lists;
    struct labels wanted, stored; /* The ConfigMap's data. What is stored outlives its deletion. */
    int64_t from_s, until_s;      /* The day for which the lists were worked out. */
    bool due, changed, present;   /* With `due`, they are out of date. */
    uint32_t listing;
    rv_t rv;
    int64_t write_at_ms;
};

struct cluster {
    const struct settings *settings;
    struct cluster_questions questions;
    struct instant now;
    bool may_lag, has_policy;

    struct ledger_kind caches[KIND_COUNT];
    struct {
        bool absent;
        struct error failure;
    } sources[KIND_COUNT];
    uint32_t listings[KIND_COUNT];
    rv_t highest_listed[KIND_COUNT]; /* As a cache's `highest`, but since its last list began. */
    size_t objects[KIND_COUNT];

    struct pricing pricing;
    struct prices prices;
    struct budgets *budgets;
    struct ledger *ledger;
    bool recount;

    struct tenant *tenants;
    struct tenant *listed[TENANT_LISTS];
    struct release_record *releases;
    struct account *terminating;
    struct vmi_group *vmi_groups_timed;
    int64_t next_overdue_ms, next_group_ms; /* Wall clock. */
    struct tombstones tombstones;
    struct hold *budget_holds; /* Linked by `sibling`. */
    struct node_record *nodes, *nodes_due;
    struct label_pool node_labels;
    struct advertised *advertised;
    struct permitted *permitted;
    struct index capacities; /* By key, what percentages were last taken of. */
    bool capacity_changed;

    struct queue *queue;
    struct waiting_pod *waiting[WAITING_LISTS];
    int64_t next_resume_ms, keep_at_ms;
    uint64_t kept_revision; /* The revision for which room was last kept. */
    struct gang *gangs;
    struct tally unplaced; /* The sum of the gangs'. */
    uint64_t cover_rounds;
    tally_sum preemptible;      /* Over all tenants and counters. */
    uint64_t reclaimed_changes; /* The changes for which room was last owed. */
    int64_t claims_leave_by_ms; /* The latest of the tenants'. */

    /* What has changed. */
    uint64_t revision, changes;
    struct tenant *tenants_due[DUE_PARENT + 1], *placed;
    struct late_end late_end;
    bool moved, new_dates, selection_changed;
    struct status_updates status_updates;
    struct tasks tasks;

    struct client io;
    struct call *calls;
    size_t call_count, volume_reads;
    int64_t turns_wait_until_ms;
};

struct intake_ops {
    enum intake (*put)(struct cluster *cluster, const struct arrival *arrival);
    enum intake (*remove)(struct cluster *cluster, const struct arrival *arrival);
    void (*sweep)(struct cluster *cluster, const struct arrival *end);
};

extern const struct intake_ops pod_intake, namespace_intake, node_intake, class_intake, budget_intake, release_intake,
    claim_intake, vmi_intake, vm_intake, kubevirt_intake, resource_claim_intake, device_class_intake, prices_intake;

void accounts_free(struct cluster *cluster);
void tenants_free(struct cluster *cluster);
void releases_free(struct cluster *cluster);
void record_free(struct record *record); /* Accepts NULL. */
/* Adds to its use. The sums are in doubt if that fails. */
void tenant_charge(struct cluster *cluster, struct tenant *tenant, const struct tally *change);
/* The same for a person's use there. The second moves the people's use from one list to another, which it takes. With a
 * sign of -1, the lists are of what is taken back. */
void tenant_charge_user(struct cluster *cluster, struct tenant *tenant, const char *user, const struct tally *change);
void tenant_replace_portions(struct cluster *cluster, struct tenant *tenant, struct portion **old, struct portion *new,
                             int sign);

/* For intakes. Pointers are NULL when out of memory; an account that was opened must be given an object. */
struct stored *stored_new(const struct arrival *arrival, const struct facts *facts);
void stored_place(struct stored *object, int64_t unix_ms, struct instant now); /* A time of 0 is now. */
struct account *accounts_open(struct cluster *cluster, enum kind kind, const char *namespace, const char *name);
/* Takes the object. It and `node` may be NULL, and the account may then be freed. */
void account_set_object(struct cluster *cluster, struct account *account, struct stored *object,
                        struct node_record *node);
void accounts_sweep(struct cluster *cluster, const struct arrival *end,
                    void (*drop)(struct cluster *cluster, struct account *account));

/* The `remove` and `sweep` of a kind that keeps nothing but its accounts. */
enum intake accounts_remove(struct cluster *cluster, const struct arrival *arrival);
void accounts_sweep_plain(struct cluster *cluster, const struct arrival *end);

void account_recharge(struct cluster *cluster, struct account *account);
void accounts_recharge_held(struct cluster *cluster); /* Every account that has a hold. */
/* Starts or ends the charge of a terminating pod, as the time and its node's readiness say. Accepts any account. */
void account_check_overdue(struct cluster *cluster, struct account *account, int64_t unix_ms);
/* Ends the charge of overdue pods and forgets old deletions. Returns the next wake-up. */
int64_t accounts_step(struct cluster *cluster);

struct waiting_pod *waiting_new(const struct arrival *arrival); /* NULL when out of memory. */
void waiting_replace(struct cluster *cluster, struct account *account, struct stored *old, struct stored *new);
void waiting_free(struct cluster *cluster, struct waiting_pod *waiting); /* Accepts NULL. */

/* As in struct queue_owner. */
void running_each(void *cluster, struct branch *tenant, int64_t since_ms, struct arena *arena,
                  void (*each)(void *of_queue, const struct running_job *job), void *of_queue);
struct job_nodes running_nodes_for(void *cluster, const struct job *job, struct arena *arena);
void running_each_end(void *cluster, const struct branch *tenant,
                      void (*each)(void *of_queue, int64_t ends_ms, const struct tally *charge), void *of_queue);

/* From a pod's start until its containers must have stopped; 0 if it has no time limit. */
int64_t pods_runtime_ms(const struct cluster *cluster, const struct account *pod);

/* An evicted pod's claims are deallocated a moment after its end, and until then look like firm use. Victims chosen in
 * that moment would be more than are needed. */
void running_note_end(struct cluster *cluster, struct tenant *tenant, const struct stored *pod);
bool running_awaits_claims(struct cluster *cluster);

void gangs_free(struct cluster *cluster);
void gang_clear_sums(struct gang *gang);
void gangs_update(struct cluster *cluster, struct account *account); /* As vmi_groups_update. */
void gangs_leave(struct cluster *cluster, struct account *account);
/* Adds to `raise` how much more room would be unfilled if `account`, a copy, stood in for `present`, which may be NULL.
 * With a `user`, only that person's gangs count. */
bool gangs_adjust(const struct cluster *cluster, const struct account *present, const struct account *account,
                  const char *user, struct tally *raise);

enum { MAX_UNSETTLED = 16 };
struct unsettled {
    uint64_t prefix;
    int64_t until_ms;
    bool came_again; /* So it is a controller's, and no pod that someone made by hand. */
};

/* Adds a claim that waits with its pod to the pod's facts. False if it has yet to be made or seen. */
bool resource_claims_add_to_pod(const struct tenant *tenant, struct pod_claim claim, struct arena *arena,
                                struct facts *facts);

void vmi_groups_free(struct cluster *cluster);
int64_t vmi_groups_step(struct cluster *cluster);
void vmi_group_look_at(struct cluster *cluster, struct vmi_group *group, int64_t unix_ms); /* Has it recharged then. */
const char *vmi_group_name(const struct account *account, struct arena *arena); /* Of the VMI that it names; or NULL. */
/* Moves an account to the group that it names, and recharges both groups. A failure puts the sums in doubt. */
void vmi_groups_update(struct cluster *cluster, struct account *account);
/* Takes from `raise` how much more would be shared if `account`, a copy, stood in for `present`, which may be NULL.
 * With a `user`, it is what that person's portions share. */
bool vmi_groups_deduct(const struct cluster *cluster, const struct account *present, struct account *account,
                       const char *user, struct tally *raise);
/* Marks the other claims that a VirtualMachine names together with this one. */
void vmi_groups_wake_siblings(struct cluster *cluster, const struct account *claim);

/* Makes a placeholder; NULL when out of memory. */
struct node_record *nodes_get(struct cluster *cluster, const char *name);
void nodes_free(struct cluster *cluster);
void nodes_place(struct cluster *cluster, struct account *account, struct node_record *node); /* node may be NULL. */
void nodes_touch(struct cluster *cluster, struct node_record *node); /* It is counted again. Accepts NULL. */
/* For a change of classes or policy: every node makes its offers anew. */
void nodes_withdraw_offers(struct cluster *cluster);

/* Adds to `price` the most that a cached claim can be given, and to `given` what its allocation has. */
bool resource_claims_price(const struct cluster *cluster, const struct account *claim, struct tally *price,
                           struct tally *given);

void classes_free(struct cluster *cluster);
void classes_mark_all(struct cluster *cluster); /* Their statuses. */
int64_t classes_step(struct cluster *cluster);

void prices_free(struct cluster *cluster);
int64_t prices_step(struct cluster *cluster);

void offers_withdraw(struct cluster *cluster, struct node_record *node); /* From their classes. The node is then due. */
/* Makes them anew if need be, and counts their use. False when out of memory. */
bool offers_update(struct cluster *cluster, struct node_record *node);

void claims_recount(struct cluster *cluster); /* Each class's counts, after a change of classes. */
void kubevirt_free(struct cluster *cluster);
void device_classes_free(struct cluster *cluster);

/* Counts how many of a node's units are taken. Per resource name, plain pods and unattached claims count in full.
 * A VMI counts once: its claims on the node or its launchers there, whichever take more. A claim with a bind hold
 * counts too. It sets `used`, `of_pods`, `lasting` and `idle` of each offer. False when out of memory. */
bool occupancy_count(const struct cluster *cluster, struct node_record *node);
