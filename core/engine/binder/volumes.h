/* volumes.h: the node affinity of a gated launcher's PersistentVolumes. They are read on demand and not watched. */
#pragma once

#include "engine/cache/guests.h"
#include "model/node.h"

enum volumes_state { VOLUMES_BEING_READ, VOLUMES_UNREADABLE, VOLUMES_KNOWN };

/* Reads them if that is due, and has the guest's task marked when there may be news. An answer stands until the next.
 */
enum volumes_state volumes_look(struct engine *engine, struct guest *guest, const struct account *pod);

bool volumes_allow(const struct volumes *volumes, const struct node *node); /* volumes may be NULL. */
void volumes_free(struct volumes *volumes);
