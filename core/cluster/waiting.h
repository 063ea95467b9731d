/* waiting.h: the pods at our gate, as jobs in the queue. A pod is one job, unless it is in a gang that has not started:
 * then the gang's oldest pod stands for all of it. An event only marks a pod, and waiting_step puts it in the queue. */
#pragma once

#include "cluster/accounts.h"
#include "codec/gate.h"
#include "queue/queue.h"

/* Of a pod that has our gate, or had it and records something, or finds no node. It lives in its own arena. */
struct waiting_pod {
    struct arena arena;
    struct gated_pod pod;
    struct account *account;
    struct job job;
    enum waiting_list { ON_NO_LIST, ON_DUE, ON_PAUSED, ON_UNTOLD, WAITING_LISTS } list;
    struct waiting_pod *prev, *next;

    /* These pass to its next version. Times are instant.ms. */
    struct release_state {
        bool under_way, told;
        int attempts;
        int64_t attempt_ms, busy_until_ms, seen_ms;
    } release;
};

static inline struct waiting_pod *waiting_of(const struct account *account) {
    return account && account->object ? account->object->waiting : NULL;
}

static inline struct waiting_pod *waiting_of_job(const struct job *job) {
    return CONTAINER_OF((struct job *)job, struct waiting_pod, job);
}

struct queue *cluster_queue(const struct cluster *cluster);
uint64_t cluster_changes(const struct cluster *cluster); /* Rises whenever another job may be able to start. */
bool tenant_waits(const struct cluster *cluster, struct tenant *tenant); /* By its last known limits. Accepts NULL. */

bool waiting_may_start(void *cluster, const struct job *job); /* As in struct queue_owner. */

/* Returns whether the account is a pod that has our gate. */
bool waiting_mark(struct cluster *cluster, struct account *account);

/* Only while the tree and its sums are right. Also begins the queue's moment. Returns when to be called at the latest.
 */
int64_t waiting_step(struct cluster *cluster);
void waiting_begin(struct cluster *cluster);
bool waiting_is_current(const struct cluster *cluster); /* Whether every marked pod has been looked at. */

/* queue_reclaim, which also owes the room on a replica that evicts nothing. It begins the queue's moment again. */
bool waiting_reclaim(struct cluster *cluster, queue_evict *evict, void *context);

/* Whether it could be released now, and then its facts with those of its claims, in the arena. */
bool waiting_facts(const struct account *account, struct arena *arena, struct facts *facts);

/* The room of a gang's job, and of `members` the pods that start with it, which are in the arena too. */
struct gang_start {
    const char *room;
    int64_t pods;
    struct account **members;
    size_t count;
};
struct gang_start waiting_gang_start(const struct cluster *cluster, struct account *first, struct arena *arena);

/* A job that has waited for a second, and whose owner has not been told why; NULL for none. Lowers *wake. */
struct waiting_pod *waiting_take_untold(struct cluster *cluster, int64_t *wake);
