/* controllers.h: the leader's work, which runs only while the engine may write. Two at
 * once do no harm, thanks to the ledger's holds and to conditional writes. Nothing that matters is remembered: each
 * look decides the next write from what is stored. */
#pragma once

#include "cluster/accounts.h"
#include "cluster/client.h"
#include "explain/explain.h"

/* The binder places GPUClaims on nodes, and lifts the gates of the launchers that use them. */
struct binder;
struct binder *binder_new(struct cluster *cluster, struct explainer *explainer); /* free() releases it. */
uint64_t binder_task_count(const struct binder *binder);

/* Returns when to be called at the latest. It stops early, with *submitted, once the ledger has a hold to write. */
int64_t binder_step(struct binder *binder, bool *submitted, struct instant now);

const char *binder_choose_node(struct binder *binder, const struct account *claim); /* NULL if none fits. */

/* Fills in *write and returns true, or lowers *wake to when one may be wanted and returns false. */
bool statuses_next_write(struct cluster *cluster, struct explainer *explainer, struct write *write, int64_t *wake,
                         struct instant now);
