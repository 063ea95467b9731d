/* binder.h: places claims and writes their status. Only the leader runs it, but two at once do no harm, thanks to the
 * ledger's holds and to conditional writes. It remembers nothing that matters: each look decides the next write from
 * what is stored. binder.c has the order of work, and the classes' finalizers. */
#pragma once

#include "engine/binder/placement.h"

/* `may_bind` is whether it is this task's turn to be placed; without it, one that needs a turn is nominated. */
void binder_tend_claim(struct engine *engine, struct account *account, bool may_bind);
void binder_tend_guest(struct engine *engine, struct guest *guest, bool may_bind);
void binder_tend_gated(struct engine *engine, const struct set *set, bool may_bind);

/* Whether a request about the guest's VMI, launcher or claim may be sent; if so, the next must wait. */
bool binder_may_send(struct engine *engine, struct guest *guest, int64_t *busy_until_ms);

/* For an idle or gated set. Returns its node if it is whole on one that suits it and nothing is left to write. */
struct host *binder_place(struct engine *engine, const struct set *set, bool may_bind);

/* One bind is under way at a time, so each placement sees every earlier one, and sets are served in order. */
void bind_start(struct engine *engine, const struct set *set, const struct host *host);
