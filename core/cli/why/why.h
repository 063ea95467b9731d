/* why.h: what the files of `bursar why` share. why.c reads and prints, follow.c walks from an object down to where
 * it is stuck, roles.c does that for the kinds of workloads.lua, deadlock.c looks at other gangs, cause.c asks whether
 * something would be admitted and words what would help, and health.c looks at what was admitted. Ownership: all texts
 * and objects live in the inquiry's arena. Errors:    `failed`, with *err, or arena->failed. The walk goes on
 * harmlessly after either. */
#pragma once

#include "cli/shared/simulate.h"
#include "cli/shared/source.h"
#include "codec/workload.h"
#include "explain/why.h"

enum { WHY_MAX_LINKS = 12, WHY_MAX_HELP = 12, WHY_MAX_BUDGETS = 4, WHY_MAX_HOLDERS = 5 };

struct why_budget {
    struct shortfall shortfall;
    struct holder holders[WHY_MAX_HOLDERS + 1]; /* The largest first. The last is scratch. */
    size_t holder_count;                        /* Of all that there are. */
};

struct why {
    struct source *source;
    struct offline *cluster; /* NULL for someone who cannot read the whole cluster. */
    const char *namespace;
    const cJSON **objects; /* Those of the namespace. */
    size_t object_count;
    struct strings unread; /* The kinds that may not be listed there. */
    struct strings ready_nodes, unready_nodes;
    const cJSON *namespace_object; /* NULL if the files lack it, or it may not be read. */

    struct why_link {
        const char *kind, *name, *state; /* `name` is NULL for an object that does not exist yet. */
    } links[WHY_MAX_LINKS];
    size_t link_count;
    const char *reason, *message; /* NULL while nothing is wrong. */
    const char *help[WHY_MAX_HELP];
    size_t help_count;
    bool waits;                /* The cause makes it wait in the queue, and refuses nothing. */
    const struct tally *price; /* While a cause is worded: of a whole job, in place of so many like one object. */
    bool suggests_fewer;       /* The last help is to run fewer pods. */
    struct why_budget budgets[WHY_MAX_BUDGETS];
    size_t budget_count;

    struct arena *arena;
    struct error *err;
    bool failed;
};

#define WHY_TEXT(why, ...) str_or(arena_printf((why)->arena, __VA_ARGS__), "")

/* Files may have none. */
static inline bool why_knows_nodes(const struct why *why) {
    return why->cluster && (why->source->remote || why->ready_nodes.count || why->unready_nodes.count);
}

static inline bool why_is_terminating(const cJSON *object) {
    return json_text(object, "metadata.deletionTimestamp") != NULL;
}

static inline bool why_is_manifest(const cJSON *object) {
    return !*decode_meta(object).uid && !json_get(object, "status");
}

struct pods {
    const cJSON **items;
    size_t count;
};

const cJSON *why_condition(const cJSON *object, const char *type, const char *status); /* NULL unless it has that. */
const cJSON *why_find(const struct why *why, const char *kind, const char *name);      /* NULL if there is none. */
void why_follow(struct why *why, const cJSON *object);
bool why_follow_if_stuck(struct why *why, const cJSON *object); /* One that is well leaves no trace in the chain. */
bool why_decode(struct why *why, const cJSON *object,
                struct workload *workload); /* False if it is no sound workload. */
bool why_follow_roles(struct why *why, const cJSON *object, const struct workload *workload);
bool why_follow_autoscaler(struct why *why, const cJSON *autoscaler, const struct workload_kind *kind);
void why_find_deadlock(struct why *why, const cJSON *object); /* After why_follow. */
void why_find_eviction(struct why *why);                      /* Likewise. */

struct amounts why_devices_of(struct why *why, const cJSON *object); /* Of a pod or a template. */
bool why_has_place(const cJSON *pod);                                /* It is not about to be replaced. */
struct pods why_pods_of(struct why *why, const struct workload *workload);

/* The pods that a workload has yet to make: all that are due, or those that its gang needs to start. */
struct lack {
    const struct workload *workload;
    int64_t *missing; /* For each group. Of groups with the same devices, the first has them all. */
    int64_t total, wanted;
    bool engine_only; /* As in an attempt. */
};
struct lack why_lack(struct why *why, const struct workload *workload, struct pods pods, bool of_gang);
bool why_lack_refused(struct why *why, const struct lack *lack, const cJSON *controller); /* Which may be NULL. */

/* The functions below return whether they found a cause, so that a walk can end with `return why_cause(...)`. */

void why_link(struct why *why, const char *kind, const char *name, const char *state);
bool why_cause(struct why *why, const char *reason, const char *message, const char *help); /* help may be NULL. */
void why_help(struct why *why, const char *help);

bool why_terminating(struct why *why, const cJSON *object); /* One that is being deleted. */
bool why_node_lost(struct why *why, const char *node);      /* `node` may be NULL. */
bool why_pod_node_lost(struct why *why, const cJSON *pod);
bool why_pod_fails(struct why *why, const cJSON *pod); /* One that has a node. */

/* The newest Warning about an object, with that reason if one is given. NULL if there is none. */
const cJSON *why_event(const struct why *why, const char *kind, const char *name, const char *reason);

/* Objects that someone has yet to create. */
struct attempt {
    const cJSON *model;
    struct overrides overrides; /* With a name; if count is above 1, the stem of one. */
    int64_t count;
    const char *recorded;         /* How the last real attempt failed; NULL if that is not known. */
    bool engine_only;             /* The model is too sketchy for an API server, or exists there. */
    int64_t admitted;             /* Out: how many would be admitted before the refusal. */
    const struct workload *maker; /* May be NULL. */
    struct pods *kept; /* If given and all are admitted, they stay in the cluster and are added here, for the caller to
                          remove. */
};

/* Asks the engine, then the API server in a dry run, then goes by what is recorded. Adds the last link. */
bool why_refused(struct why *why, struct attempt *attempt);

bool why_waits(struct why *why, const cJSON *pod); /* One that has the gate of the queue and no other. Adds its link. */
bool why_evicts(struct why *why, const cJSON *pod); /* One that has been released, and finds no node. */
bool why_would_wait(struct why *why, const struct verdict *verdict, const cJSON *object, int64_t count);
bool why_follow_resource_claims(struct why *why, const cJSON *pod);

/* A refusal in an API server's words. */
bool why_recorded(struct why *why, const char *text);

/* A reason and message of bursar's own, about `count` objects like this one, which may be NULL. */
bool why_ours(struct why *why, const char *reason, const char *message, const cJSON *object, int64_t count);
