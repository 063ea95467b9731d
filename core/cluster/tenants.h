/* tenants.h: the tenants, and the namespaces, budgets and releases that they are made of.
 * A tenant that is only named, as a parent or by a pod, is a placeholder. Tenants are freed only by tenants_delete, in
 * a step, so a pointer to one is good until the next step. */
#pragma once

#include "budget/decision.h"
#include "cluster/cluster.h"
#include "cluster/status_updates.h"
#include "cluster/tasks.h"
#include "codec/budget.h"
#include "codec/status.h"

/* Each record lives in its own arena. */
struct record {
    struct arena arena;
    const char *uid;
    uint32_t listing;
    struct labels labels, annotations;
};

struct budget_record {
    struct record record;
    struct budget spec;
    int64_t generation;
    uint64_t spec_digest;
    rv_t rv, changed_at;
    struct published published;
};

struct release_record {
    struct record record;
    struct release quotas;
    const char *namespace, *name, *key;
    struct tenant *tenant;
    struct release_record *sibling; /* Dashes make names ambiguous, so a tenant can have several. */
    UT_hash_handle hh;
};

enum due { DUE_NOTHING, DUE_LIMITS, DUE_PARENT }; /* DUE_PARENT includes the limits. */

/* The few tenants that something must look at again and again, which then need not pass over all. */
enum tenant_list { WITH_MAX_RUNTIME, WITH_HOURS_THAT_EVICT, WITH_PERCENTAGES, TENANT_LISTS };

/* Until when (Unix seconds) each warning of hours that evict is not given again. */
struct hours_warnings {
    int64_t low_until_s, ending_until_s;
};

struct tenant {
    struct branch branch;
    UT_hash_handle hh;
    struct record *namespace;
    struct budget_record *budget;
    struct release_record *releases;
    struct account *accounts;
    struct vmi_group *vmi_groups;
    struct gang *gangs;
    struct unsettled *unsettled; /* See unsettled.h. May be NULL. */
    struct meter *meter;         /* The metering's. NULL if it has had nothing on a node. */
    struct tenant *next_placed;  /* In the list of tenants_take_placed. */
    bool placed_changed;
    struct meter *person_meters;   /* The metering's too. It has some only while it has `meter`. */
    struct portion *placed_people; /* Whose use on nodes has changed since then, by name alone. */
    bool people_changed;           /* Anyone's may have, or whether they are metered. */
    struct status_update status_update;
    int64_t no_binds_until_ms;  /* The ledger had no answer for one, and other namespaces must get their turn. */
    int64_t claims_leave_by_ms; /* Until then the claims of a pod that was evicted are waited for. */
    struct waiters on_budget;   /* Sets in its subtree that its limits refuse. */
    struct waiters on_claims;   /* Its VMIs that lack a claim. */

    /* The policy's answers. */
    enum due due;
    bool urgent; /* Its limits are due before any review. Such tenants come first. */
    struct tenant *prev, *next;
    struct arena limits_arena;
    struct limits limits, guaranteed;
    int64_t *hours_used; /* Milli-hours for each limit on hours, when the limits were last asked for. */
    int64_t *spend_used; /* The same for money, in thousandths. */
    char *parent_error, *limits_error;
    int remoteness;              /* For a placeholder: the steps up to it from a tenant that exists. */
    struct tenant *trial_parent; /* Under a policy that is being tried. */
    bool gave_way;               /* It has let its parent go first. */

    struct {
        struct tenant *prev, *next; /* `prev` is NULL unless it is on the list. */
    } lists[TENANT_LISTS];
    struct {
        int64_t seconds; /* What its pods get, from itself or an ancestor; 0 for none. */
        int64_t since_s; /* Unix seconds: when this replica saw that change. */
    } max_runtime;
    struct spending *spending; /* The leader's, for hours that evict. May be NULL. */

    bool is_ancestor;
    unsigned made_of; /* The kinds that it had when the policy chose its parent; 0 leaves it to what is stored. */

    char name[];
};

static inline struct tenant *tenant_of(const struct branch *branch) {
    return (struct tenant *)branch;
}

struct tenant *tenants_find(const struct cluster *cluster, const char *name);
/* Makes a placeholder; NULL when out of memory. */
struct tenant *tenants_get(struct cluster *cluster, const char *name);
void tenants_delete(struct cluster *cluster, struct tenant *tenant);

bool tenant_exists(const struct tenant *tenant); /* False for NULL and for a placeholder. */
/* Whether it or an ancestor has perUser, by their last known limits. Accepts NULL. */
bool tenant_counts_users(struct tenant *tenant);
void tenant_mark_status(struct cluster *cluster, struct tenant *tenant);

void tenant_note_fault(struct tenant *tenant); /* After a change of its errors. */
bool tenant_fault_is_policys(const struct tenant *tenant);

/* Milli-hours in the present period. */
int64_t tenant_hours(const struct cluster *cluster, const struct tenant *tenant, enum period period, uint32_t counter);
int64_t person_hours(const struct cluster *cluster, const struct tenant *tenant, const char *user, enum period period,
                     uint32_t counter); /* With NULL, the tenant's. */

/* budget_decide, now. */
struct decision tenant_decide(const struct cluster *cluster, struct branch *tenant, struct charges charges);

/* The tenants that the policy must be asked about. Marking one for its parent also has it freed if nothing is left. */
struct tenant *tenants_due(const struct cluster *cluster, enum due due); /* The first; NULL for none. */
void tenant_set_due(struct cluster *cluster, struct tenant *tenant, enum due due);
void tenant_put_first(struct cluster *cluster, struct tenant *tenant); /* Of those for which the same is due. */
void tenant_mark(struct cluster *cluster, struct tenant *tenant, enum due due); /* Unless more is due already. */
void tenants_mark_all(struct cluster *cluster, enum due due);

void tenant_set_parent(struct cluster *cluster, struct tenant *tenant, struct tenant *parent); /* parent may be NULL. */

/* After its guarantees were set. Its subtree inherits these two. */
void tenant_set_lending(struct cluster *cluster, struct tenant *tenant, enum when_full when_full,
                        enum choice preemptible);

void tenant_set_listed(struct cluster *cluster, struct tenant *tenant, enum tenant_list list, bool listed);
struct tenant *tenants_listed(const struct cluster *cluster, enum tenant_list list); /* The first; NULL for none. */

void tenant_pass_on_max_runtime(struct cluster *cluster,
                                struct tenant *root); /* After its own, or its mode, was set. */

/* For the metering: each tenant whose use on nodes may have changed, and whether a tenant with use has moved. */
void tenant_mark_placed(struct cluster *cluster, struct tenant *tenant);
void tenant_mark_people(struct cluster *cluster, struct tenant *tenant); /* All of them, in its whole subtree. */
struct tenant *tenants_take_placed(struct cluster *cluster);
bool tenants_take_moved(struct cluster *cluster);

/* Also for the metering: whether a tenant has got a period between two dates, which nothing is summed for yet. */
void tenants_note_new_dates(struct cluster *cluster);
bool tenants_take_new_dates(struct cluster *cluster);
