/* room.h: who may use the room under one limit that denies. Beside what is in use, a request must leave:
 *   - what is guaranteed to others, as guarantees.h says;
 *   - what is owed to the jobs that are taking room back;
 *   - what is kept for a job that has starved, unless it is preemptible or ends before the rest is free.
 * The last two do not hold for a job that is itself taking room back, nor for a request within a guarantee, unless it
 * shares that guarantee with a job that room is owed to. */
#pragma once

#include "budget/decision.h"

/* `at` has the bound, and is `tenant` or an ancestor. The enforcement is unset if there is room. */
struct objection room_object(const struct budgets *budgets, struct branch *tenant, struct branch *at,
                             const struct bound *bound, const struct charges *charges);

/* How much more of one limit the tenant could use now, for firm or for preemptible work. *reason is why not more. */
int64_t room_left(const struct budgets *budgets, struct branch *tenant, struct branch *at, const struct bound *bound,
                  bool preemptible, const char **reason);

/* The child of `at` that leads to the tenant; NULL if `at` is the tenant. */
struct branch *room_child_of(const struct branch *at, struct branch *tenant);

bool room_is_owed(const struct budgets *budgets, struct branch *tenant); /* To any job of its tree. */

/* For the queue. The first is false, and does nothing, if room under that limit is kept already. */
bool room_keep(const struct budgets *budgets, struct bound *bound, const struct charges *charges);
void room_stop_keeping(struct branch *tenant, uint64_t job);
void room_owe(const struct budgets *budgets, struct bound *bound, int64_t milli);
