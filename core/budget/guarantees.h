/* guarantees.h: what is guaranteed in the tree, and how much of that is idle. Pure.
 *
 *     firm(t) = max(guaranteed(t), t's own firm use + the sum of firm(child))
 *
 * Firm work must keep firm() within every limit. All work must leave the idle guarantee of a tenant that does not wait,
 * which could not take it back. A branch's `above` is what it adds to its parent's `below`, in three shares:
 *   SHARE_ALL          what it is guaranteed: its own guarantee, or those of its children if they add up to more
 *   SHARE_FIRM         what firm() has beyond its firm use
 *   SHARE_PREEMPTIBLE  what not even preemptible work may borrow
 * So both are empty where nothing is guaranteed. A tenant in a cycle adds nothing. A tenant's plan says how much lower
 * the last two shares of its `below` would be, as SHARE_IDLE_FIRM and SHARE_IDLE_UNLENT.
 * Errors: false means out of memory, as in tree.h. */
#pragma once

#include "budget/decision.h"

bool guarantees_pass_up(struct branch *tenant);     /* After its sums changed: corrects its parent's `below`. */
bool guarantees_refresh(struct branch *tenant);     /* The same for its whole lineage, after its guarantees changed. */
bool guarantees_refresh_below(struct branch *root); /* After a change that its subtree inherits. */
bool guarantees_withdraw(struct branch *tenant);    /* Before it moves. */

/* The default for its pods: the nearest budget that says decides. */
enum choice preemptible_of(struct branch *tenant);
bool tenant_is_preemptible(struct branch *tenant);

bool charge_is_preemptible(const struct tally *charge); /* All of it. False if it is empty. */
bool charge_raises_use(const struct tally *raise);      /* Of any counter, or its firm part. */

/* What a tenant uses beyond its guarantee, as far as that is preemptible. */
int64_t tenant_borrowed(const struct branch *tenant, uint32_t counter);

int64_t own_guarantee(const struct branch *tenant, uint32_t counter); /* What its own budget says; or 0. */

/* What is guaranteed to a tenant with all below it, or with `own` to its own namespace beside its children. */
int64_t guaranteed_to(const struct branch *tenant, bool own, uint32_t counter);

/* Whether it has a guarantee on part of the price, and stays within each with that added and `remove` gone. What may
 * not be borrowed below it counts as used. */
bool guarantee_covers(const struct branch *tenant, bool own, const struct tally *price, const struct tally *remove);

/* Whether, with `remove` gone, it is above a guarantee on part of the charge, or has none on any. */
bool guarantee_is_exceeded(const struct branch *tenant, bool own, const struct tally *charge,
                           const struct tally *remove);

/* What the guarantees below `at`, an ancestor, would leave idle if `tenant` added so much use, as SHARE_FIRM or as
 * SHARE_PREEMPTIBLE counts it. */
int64_t guarantees_idle_after(struct branch *tenant, const struct branch *at, uint32_t counter, enum share share,
                              int64_t more, struct plans plans);

/* After so many times the price has been planned along the lineage: plans what that does to idle guarantees. */
bool guarantees_plan(struct branch *tenant, const struct tally *price, int times, struct plans plans);

/* False if what is guaranteed to others keeps the price out, even once all work has ended. */
bool guarantees_leave_room(struct branch *tenant, const struct tally *price);
