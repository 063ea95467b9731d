/* volumes.h: the node affinity of a gated launcher's PersistentVolumes. They are read on demand and not watched. */
#pragma once

#include "engine/guests.h"
#include "model/node.h"

enum { VOLUMES_FRESH_MS = 30 * SECOND_MS };

/* Whether they are known and fresh. If not they are being read, and the guest's task is marked when that ends. */
bool volumes_ready(struct engine *engine, struct guest *guest, const struct account *pod);

bool volumes_allow(const struct volumes *volumes, const struct node *node); /* volumes may be NULL. */
void volumes_free(struct volumes *volumes);
