/* offline_leader.h: runs the leader's releases on a cluster in memory, in place of the API server that would take their
 * patches. It keeps the text of each pod that is or was in the queue. Errors: false means out of memory. */
#pragma once

#include "engine/offline.h"

struct offline_leader;
struct offline_leader *offline_leader_new(struct offline *offline);
void offline_leader_free(struct offline_leader *leader); /* Accepts NULL. */

bool offline_leader_see(struct offline_leader *leader, const cJSON *pod, bool removed);

/* Releases what can start, and stores the pods so changed. An evicted pod is gone at once, and *now_ms then moves past
 * the pause that the leader makes for the scheduler. Returns whether anything happened. */
bool offline_leader_step(struct offline_leader *leader, int64_t *now_ms);

const char *offline_leader_evictions(const struct offline_leader *leader); /* As offline_evictions. */
