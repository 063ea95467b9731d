/* binder.h: the steps of the binder. binder.c has the order of work, and the classes' finalizers. */
#pragma once

#include "controllers/placement.h"

/* `may_bind` is whether it is this task's turn to be placed; without it, one that needs a turn is nominated. */
void binder_tend_claim(struct binder *binder, struct account *account, bool may_bind);
void binder_tend_vmi(struct binder *binder, struct vmi_group *group, bool may_bind);
void binder_tend_gated(struct binder *binder, const struct set *set, bool may_bind);

/* Whether a request about the group's VMI, launcher or claim may be sent; if so, the next must wait. */
bool binder_may_send(struct binder *binder, struct vmi_group *group, int64_t *busy_until_ms);

/* For an idle or gated set. Returns its node if it is whole on one that suits it and nothing is left to write. */
struct node_record *binder_place(struct binder *binder, const struct set *set, bool may_bind);

/* One bind is under way at a time, so each placement sees every earlier one, and sets are served in order. */
void bind_start(struct binder *binder, const struct set *set, const struct node_record *node);
