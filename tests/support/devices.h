/* devices.h: slices, claims and taint rules from a few words, and a pool status in a few words, on the terms of
 * cluster.h. A script is statements between semicolons:
 *
 *     slice [driver= pool=alpha node=n1 generation=1 of=1 declares=ATTRIBUTE devices=N]    N plain devices from d0
 *     set NAME COUNTER=VALUE...                                                            in the last slice
 *     device NAME [shareable] @ATTRIBUTE=TEXT #ATTRIBUTE=INT +CAPACITY=VALUE !KEY=EFFECT SET:COUNTER=AMOUNT...
 *         *ATTRIBUTE=TEXT,TEXT                                                             a list of strings
 *         <CAPACITY=MIN ^CAPACITY=VALID,VALID                                              its requestPolicy
 *         ~SET=GROUP,GROUP                                                                 compatibilityGroups
 *     claim DEVICE... [driver= pool=alpha namespace=vision admin terminating no-share-id] +CAPACITY=CONSUMED...
 *     rule [key=k effect=NoSchedule driver= pool= device= deviceClassName= cel no-cel no-selector]
 *
 * An object also takes name= and version=. Without a name, objects sort as they stand in the script. */
#pragma once

#include "tests/support/cluster.h"

#define DRIVER "gpu.example.com"
#define BY_PROFILE "'defaultPartitionTypeAttribute':'" DRIVER "/profile'"

struct objects {
    const cJSON **items;
    size_t count;
};

enum { DEVICE_VERSIONS = 3 };

/* `version` chooses among those that serve each kind, the newest first. */
struct objects objects_of(const char *script, int version);
void cluster_put_all(struct offline *cluster, struct objects objects);
struct offline *cluster_of(const char *script); /* With the shipped policy. */

const cJSON *a_pool_request(const char *name, const char *spec); /* For DRIVER, unless the spec names another. */
const char *pool_status_text(struct offline *cluster, const char *spec);
const cJSON *pool_status(struct offline *cluster, const char *spec);

/* Pools between semicolons, each as far as it has these parts:
 *
 *     TOTAL/ALLOCATED/UNAVAILABLE/AVAILABLE orphans=N error=PREFIX WARNING... TYPE=TOTAL/ALLOCATABLE...
 *     shares=FULLY/PARTIALLY CAPACITY=TOTAL,CONSUMED,AVAILABLE...
 *
 * A type follows its attribute, unless that is DRIVER's profile. Fails on what no status may have, such as an empty
 * list, or a text that is too long or names a claim. */
const char *pools_shown(const cJSON *status);
const char *counts_shown(const cJSON *pool_or_totals);
