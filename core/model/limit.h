/* limit.h: a tenant's limits as someone wrote them, and how firmly they hold. */
#pragma once

#include "base/arena.h"
#include "base/calendar.h"
#include "base/error.h"

/* From the mildest to the firmest, so that a cap is a minimum. */
enum enforcement { ENFORCE_UNSET, ENFORCE_AUDIT, ENFORCE_WARN, ENFORCE_DENY };

const char *enforcement_name(enum enforcement enforcement);              /* "Audit", "Warn", "Deny"; NULL if unset. */
bool enforcement_parse(const char *name, enum enforcement *enforcement); /* False for any other name, and for NULL. */

/* What happens to a new pod that does not fit. */
enum when_full { WHEN_FULL_UNSET, WHEN_FULL_REFUSE, WHEN_FULL_WAIT };

const char *when_full_name(enum when_full when_full);              /* "Refuse", "Wait"; NULL if unset. */
bool when_full_parse(const char *name, enum when_full *when_full); /* False for any other name, and for NULL. */

/* A setting that is inherited where it is unset. */
enum choice { CHOICE_UNSET, CHOICE_NO, CHOICE_YES };

struct limit {
    const char *key; /* As spelled; key_parse accepts it. */
    int64_t milli;
};

struct limits {
    struct limit *items;
    size_t count;
};

#define ONLY_PERCENTAGES "only a GPUBudget's spec.limits and spec.guaranteed take a percentage of the nodes"

enum { LIMITS_MAX = 256 }; /* Keys of one tenant. */

void limits_sort(struct limits *limits);                                          /* By spelling. */
bool limits_copy(struct limits limits, struct arena *arena, struct limits *copy); /* False when out of memory. */
bool limits_equal(struct limits a, struct limits b);

/* Limits on the units times hours that are used in a period. */
struct hours {
    bool given;
    enum period period;
    enum enforcement enforcement; /* ENFORCE_UNSET is that of the tenant's other limits. */
    struct limits limits;
    bool evicts; /* Its whenSpent is Evict. */
};

/* Limits for each person in a tenant's subtree. With none, people are only counted. */
struct per_user {
    bool given;
    struct limits limits;
    struct hours hours;
};

bool hours_equal(const struct hours *a, const struct hours *b);
bool per_user_copy(struct per_user *per_user, struct arena *arena); /* Its lists, in place. As limits_copy. */

const char *when_spent_name(bool evicts);
bool when_spent_parse(const char *name, bool *evicts); /* False for any other name, and for NULL. */

/* A duration that can be a pod's activeDeadlineSeconds. */
bool max_runtime_parse(const char *text, int64_t *seconds, struct error *err);
