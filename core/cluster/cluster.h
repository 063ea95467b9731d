/* cluster.h: the cache. Objects go in; compact records, and lists of what has changed, come out. Each kind's header
 * describes its records. The lists are those of tenants.h, tasks.h and status_updates.h.
 * Ownership: objects are borrowed for the call, and the settings for the cluster's life. */
#pragma once

#include "budget/budgets.h"
#include "cluster/settings.h"
#include "codec/fields.h"
#include "codec/kinds.h"
#include "ledger/ledger.h"
#include "model/names.h"
#include "model/price.h"

struct taint_place {
    const char *kind, *name;
    const struct labels *labels; /* NULL for a device. */
};

struct waiting_pod;

/* What the cache cannot work out by itself. */
struct cluster_questions {
    void *context;
    bool (*tolerates)(void *context, const struct class *class, const struct taint *taint,
                      const struct taint_place *place, bool *tolerated, int64_t *took_us, struct error *err);
    bool (*price_allocation)(void *context, const char *namespace, const char *name, struct tally *price);
    bool (*awaits_slices)(void *context); /* Whether some allocation's price is not final yet. */
    int64_t (*free_devices)(void *context, const struct class *class); /* Of a DRA class; 0 if not known. */
    double (*priority)(void *context, const struct waiting_pod *job, const struct tally *price);
    /* The milli-devices of a DeviceClass that slices publish on usable nodes. */
    int64_t (*count_devices)(void *context, const struct device_class *class);
};

struct cluster;
/* `may_lag` is whether watches feed it, so that the API server may know more. NULL when out of memory. */
struct cluster *cluster_new(const struct settings *settings, bool may_lag, const struct cluster_questions *questions);
void cluster_free(struct cluster *cluster); /* Accepts NULL. The ledger must have been freed. */
void cluster_set_ledger(struct cluster *cluster, struct ledger *ledger);
void cluster_set_time(struct cluster *cluster, struct instant now);

/* Does what time alone brings. Returns when to be called at the latest. */
int64_t cluster_step(struct cluster *cluster);

enum { RETRY_SHORTAGE_MS = 100 }; /* For work that ran out of memory. */

/* An object on its way into the cache. */
struct arrival {
    struct meta meta;
    const cJSON *object;
    uint32_t listing; /* Kept with it: what still has an earlier number when a list ends is gone. */
    struct instant now;
    enum kind kind;
    enum { EVENT_PUT, EVENT_REMOVE, EVENT_SWEEP } event; /* A sweep ends a list, and has no object. */
    bool planned;                                        /* A command only tries it out. */
    bool preemptible; /* A ResourceClaim that a command tries out for a preemptible pod, which would pay for it. */
};

enum intake { INTAKE_NO_MEMORY, INTAKE_SAME, INTAKE_CONFIG_CHANGED };

/* The first fills in the listing. Whoever keeps a kind reports to the second, which is false for a lack of memory. */
enum intake cluster_take(struct cluster *cluster, struct arrival *arrival);
bool cluster_note_intake(struct cluster *cluster, const struct arrival *arrival, enum intake intake);
void cluster_add_count(struct cluster *cluster, enum kind kind, int64_t more); /* For a kind that is kept elsewhere. */

/* The state of each kind's watch. `failure` says why it is not live; it is NULL if its list is going well. */
void cluster_list_begin(struct cluster *cluster, enum kind kind);
void cluster_set_cache(struct cluster *cluster, enum kind kind, bool live, rv_t position);
void cluster_set_source(struct cluster *cluster, enum kind kind, bool served, const char *failure);
const struct ledger_kind *cluster_caches(const struct cluster *cluster); /* By kind. */
bool settings_watch(const struct settings *settings, enum kind kind);
bool cluster_is_live(const struct cluster *cluster, enum kind kind);
bool cluster_all_live(const struct cluster *cluster);
bool cluster_lacks_kind(const struct cluster *cluster, enum kind kind);     /* The API server does not serve it. */
const char *cluster_failure(const struct cluster *cluster, enum kind kind); /* Empty for none. */

/* These pointers stay the same for the cluster's life. */
const struct settings *cluster_settings(const struct cluster *cluster);
const struct pricing *cluster_pricing(const struct cluster *cluster);
struct budgets *cluster_budgets(const struct cluster *cluster);
struct ledger *cluster_ledger(const struct cluster *cluster);
struct tasks *cluster_tasks(struct cluster *cluster);
struct status_updates *cluster_status_updates(struct cluster *cluster);

struct instant cluster_now(const struct cluster *cluster); /* Of the call into the engine that is under way. */
bool cluster_may_lag(const struct cluster *cluster);
static inline struct span_of_days cluster_period(const struct cluster *cluster, enum period period) {
    return budgets_period(cluster_budgets(cluster), period);
}
size_t cluster_count(const struct cluster *cluster, enum kind kind);
struct tenant *cluster_tenants(const struct cluster *cluster);    /* The first, linked by hh.next. */
struct node_record *cluster_nodes(const struct cluster *cluster); /* Likewise. */

/* Rises whenever the findings may have changed. */
uint64_t cluster_revision(const struct cluster *cluster);
void cluster_revise(struct cluster *cluster);

/* While the sums are in doubt, as after a lack of memory, they are wrong until accounts_recount has run. */
void cluster_doubt_sums(struct cluster *cluster);
bool cluster_doubts_sums(const struct cluster *cluster);

/* NO_COUNTER when out of memory. With `in_use`, objects may already have some of a new counter. */
uint32_t cluster_add_counter(struct cluster *cluster, const char *name, bool in_use);

void cluster_note_policy(struct cluster *cluster); /* A new one runs. */
bool cluster_has_policy(const struct cluster *cluster);
const struct cluster_questions *cluster_questions(const struct cluster *cluster);

/* Whether the policy, a GPUClass of DRA or a DeviceClass has changed since the last call. */
bool cluster_take_selection_change(struct cluster *cluster);
