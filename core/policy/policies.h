/* policies.h: which Lua policy runs, and the questions that are put to it. The ConfigMap's runs if it loads; else the
 * one that ran before; else, after a start, the stored last good one; else the shipped rules. */
#pragma once

#include "cluster/client.h"
#include "cluster/tenants.h"
#include "lua/policy.h"

struct policies;
struct policies *policies_new(struct cluster *cluster, struct error *err);
void policies_free(struct policies *policies);                                       /* Accepts NULL. */
enum intake policies_take(struct policies *policies, const struct arrival *arrival); /* A ConfigMap. */

/* The files of a ConfigMap, in the arena, and loading them with the chart's settings. */
bool policies_read_files(const cJSON *configmap, struct arena *arena, struct labels *files, struct error *err);
struct policy *policies_load(const struct policies *policies, struct labels files, struct error *err);

bool policies_run(struct policies *policies, struct labels files,
                  struct error *err);                             /* Loads them and swaps them in. */
struct policy *policies_running(const struct policies *policies); /* NULL before the first. */

/* A lack of memory says nothing against a policy, so no other stands in for it: nothing is judged until it has loaded.
 * policies_catch_up tries again, and is false if memory is still short. */
bool policies_are_current(const struct policies *policies);
bool policies_catch_up(struct policies *policies);

struct policies_state {
    const char *hash;  /* NULL before the first policy. */
    const char *error; /* Why the stored one does not load, or NULL. */
    const char *uid;   /* Of its ConfigMap; NULL if there is none. */
    bool shipped;      /* Only the shipped rules run. */
    uint64_t load_failures, errors;
};
struct policies_state policies_state(const struct policies *policies);

/* As in lua/policy.h, and failures are counted. Where a message fails, the shipped one is appended. */
void policies_message(struct policies *policies, const char *name, struct value details, struct buf *text);
bool policies_review(struct policies *policies, struct value request, enum policy_result *result, struct buf *text,
                     struct error *err);
bool policies_requester(struct policies *policies, struct value request, struct buf *name, bool *is_controller,
                        struct error *err); /* If *is_controller is set already, the policy is not asked about that. */
bool policies_tolerate(struct policies *policies, const struct class *class, const struct taint *taint,
                       const struct taint_place *place, bool *tolerated, int64_t *took_us, struct error *err);

bool policies_next_write(struct policies *policies, struct write *write, int64_t *wake, struct instant now);
