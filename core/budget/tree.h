/* tree.h: the tenant tree and its running sums. Pure. A branch is embedded in its owner and starts from tree_init.
 * Invariants: (T1) a branch's lineage is itself and its ancestors, each once, even where parents form a cycle;
 *             (T2) `used` is the sum of `own` over the branches that have it in their lineage.
 * Errors:     false means out of memory: the shape is right, but the sums must be cleared and counted again. */
#pragma once

#include "model/limit.h"
#include "model/tally.h"

enum { TREE_MAX_DEPTH = 64 }; /* Deeper tenants are counted, but their requests are refused. */

/* A limit in force. */
struct bound {
    const char *key; /* As its budget spells it. */
    uint32_t counter;
    uint32_t stand_in; /* For hours of a GPUClass that does not exist: the counter of what may be of that class. */
    int64_t milli;
    struct {
        int64_t milli;
        uint64_t job, round;
        int64_t until_ms; /* Unix ms by which time limits will have freed the rest; 0 if not known. */
    } kept;               /* For a job that has starved. */
    struct {
        int64_t milli;
        uint64_t round;
    } owed; /* To the jobs that are taking room back. See room.h for both. */
};

struct branch {
    const char *name;
    struct branch *parent, *children, *prev, *next;
    size_t depth; /* The length of its lineage. */
    bool in_cycle;
    struct tally own, used;
    struct bound *bounds;
    size_t bound_count;
    enum enforcement enforcement;
    struct hours hours;
    struct bound *hours_bounds; /* One for each of the hours' limits. */
    struct hours spend;         /* See spend.h. */
    struct bound *spend_bounds;
    struct person *people; /* See people.h. */
    struct per_user per_user;
    struct bound *user_bounds, *user_hours_bounds; /* One for each of its limits, and of those on hours. */
    enum when_full when_full;
    enum choice preemptible;
    int64_t max_runtime_s; /* Its own; 0 for none. */
    struct bound *guarantees;
    size_t guarantee_count;
    struct tally below, above; /* See guarantees.h. */
    uint64_t owed_round;       /* When room was last owed to a job in or below it. */
    double share;              /* Against its siblings, in the queue. Negative if the policy gives it none. */
    bool has_shares;           /* The policy has given one of its children a share. */
    int32_t lowest_priority;   /* No pod of its namespace has had a lower one. */
    const char *fault;         /* Why its limits cannot be read; NULL if they can. */
};

static inline int64_t bound_use(const struct branch *branch, const struct bound *bound) {
    return tally_get(&branch->used, bound->counter, SHARE_ALL);
}

/* Every period by which a tenant is limited, each once. */
struct periods {
    enum period items[3];
    size_t count;
};
struct periods branch_periods(const struct branch *branch);

void tree_init(struct branch *branch, const char *name);
void tree_clear_sums(struct branch *branch);
bool tree_set_parent(struct branch *branch, struct branch *parent); /* parent may be NULL. Costs the subtree's size. */
bool tree_charge(struct branch *branch, const struct tally *change);
bool tree_is_within(struct branch *branch, const struct branch *root); /* It is `root`, or below it. */

// NOLINTBEGIN(bugprone-macro-parentheses): `at` is a declarator.

/* From a branch up, the nearest first. */
#define TREE_EACH_UP(at, from) \
    for (struct branch *at = (from), *at##_entry = NULL; at; at = tree_next_up(at, &at##_entry))

/* *entry is where the walk entered a cycle, and so where it ends. */
static inline struct branch *tree_next_up(struct branch *at, struct branch **entry) {
    if (at->in_cycle && !*entry)
        *entry = at;
    return at->parent == *entry ? NULL : at->parent;
}

/* A branch and all below it, parents first. */
#define TREE_EACH_DOWN(at, root) for (struct branch *at = (root); at; at = tree_next_down(root, at))
struct branch *tree_next_down(const struct branch *root, struct branch *at);
struct branch *tree_next_past(const struct branch *root, struct branch *at); /* Leaves out all that is below `at`. */

// NOLINTEND(bugprone-macro-parentheses)
