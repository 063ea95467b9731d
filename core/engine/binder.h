/* binder.h: places claims and writes their status. It runs in the replica that has the Lease; holds and preconditions
 * keep two overlapping binders safe. It remembers nothing that matters: each look decides the next write from what is
 * stored. binder.c        the order of work, and classes' finalizers binder_claim.c  one claim's finalizer, attachment
 * and deletion binder_guest.c  a VMI's claims and launchers binder_set.c    placing a set, or saying why it waits
 *   bind.c          the hold, and the writes that follow it */
#pragma once

#include "engine/placement.h"

/* `may_bind` is whether it is this task's turn to be placed; without it, one that needs a turn is nominated. */
void binder_tend_claim(struct engine *engine, struct account *account, bool may_bind);
void binder_tend_guest(struct engine *engine, struct guest *guest, bool may_bind);

/* For an idle or gated set. Returns its node if it is whole on one that suits it and nothing is left to write. */
struct host *binder_place(struct engine *engine, const struct set *set, bool may_bind);

/* One bind is under way at a time, so each placement sees every earlier one, and sets are served in order. */
void bind_start(struct engine *engine, const struct set *set, const struct host *host);
