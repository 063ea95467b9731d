/* volumes.h: the node affinity of a gated launcher's PersistentVolumes. They are read on demand and not watched. */
#pragma once

#include "cluster/vmis.h"
#include "model/node.h"

enum volumes_state { VOLUMES_BEING_READ, VOLUMES_UNREADABLE, VOLUMES_KNOWN };

/* Reads them if that is due, and has the group's task marked when there may be news. An answer stands until the next.
 */
enum volumes_state volumes_look(struct cluster *cluster, struct vmi_group *group, const struct account *pod);

bool volumes_allow(const struct volumes *volumes, const struct node *node); /* volumes may be NULL. */
void volumes_free(struct volumes *volumes);

/* Until when (instant.ms) no set should take its turn, so that a launcher whose volumes are being read keeps its place.
 */
int64_t volumes_awaited_until(const struct cluster *cluster);
