#include "budget/tree.h"

#include "base/table.h"
#include "budget/guarantees.h"
#include "budget/people.h"

void tree_init(struct branch *branch, const char *name) {
    *branch = (struct branch){.name = name, .depth = 1, .share = -1};
}

void tree_clear_sums(struct branch *branch) {
    tally_free(&branch->own);
    tally_free(&branch->used);
    tally_free(&branch->below);
    tally_free(&branch->above);
    people_free(&branch->people);
}

/* Going down from the root, the only cycle that can be met is one through the root itself. */
static struct branch *unless_root(const struct branch *root, struct branch *sibling) {
    return sibling == root ? sibling->next : sibling;
}

struct branch *tree_next_past(const struct branch *root, struct branch *at) {
    struct branch *next = NULL;
    for (; !next && at && at != root; at = at->parent)
        next = unless_root(root, at->next);
    return next;
}

struct branch *tree_next_down(const struct branch *root, struct branch *at) {
    struct branch *child = unless_root(root, at->children);
    return child ? child : tree_next_past(root, at);
}

static bool add_upwards(struct branch *branch, const struct tally *change, int sign) {
    bool ok = true;
    if (change->count)
        TREE_EACH_UP (at, branch)
            ok &= tally_merge(&at->used, change, sign) && guarantees_pass_up(at);
    return ok;
}

bool tree_charge(struct branch *branch, const struct tally *change) {
    return tally_merge(&branch->own, change, 1) && add_upwards(branch, change, 1);
}

/* How many branches there are from `from` up to `branch`, both included; 0 if that is no ancestor. */
static size_t distance_up(struct branch *from, const struct branch *branch) {
    size_t distance = 0;
    TREE_EACH_UP (at, from) {
        distance++;
        if (at == branch)
            return distance;
    }
    return 0;
}

bool tree_set_parent(struct branch *branch, struct branch *parent) {
    if (branch->parent == parent)
        return true;
    bool ok = true;
    size_t cycle = 0;
    TREE_EACH_DOWN (at, branch)
        if (at == parent)
            cycle = distance_up(parent, branch);
    TREE_EACH_DOWN (at, branch)
        ok &= add_upwards(at, &at->own, -1) && people_add_upwards(at, -1);
    ok &= guarantees_withdraw(branch);
    TREE_EACH_DOWN (at, branch)
        at->in_cycle = false;
    if (branch->parent)
        DL_DELETE(branch->parent->children, branch);
    branch->parent = parent;
    if (parent)
        DL_APPEND(parent->children, branch);
    for (struct branch *at = branch; cycle && !at->in_cycle; at = at->parent)
        at->in_cycle = true;
    TREE_EACH_DOWN (at, branch)
        at->depth = at->in_cycle ? cycle : at->parent ? at->parent->depth + 1 : 1;
    TREE_EACH_DOWN (at, branch)
        ok &= add_upwards(at, &at->own, 1) && people_add_upwards(at, 1);
    return guarantees_refresh_below(branch) && ok;
}

struct periods branch_periods(const struct branch *branch) {
    const struct hours *all[] = {&branch->hours, &branch->spend, &branch->per_user.hours};
    struct periods periods = {0};
    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        bool is_new = all[i]->limits.count;
        for (size_t j = 0; j < periods.count; j++)
            is_new &= periods.items[j] != all[i]->period;
        if (is_new)
            periods.items[periods.count++] = all[i]->period;
    }
    return periods;
}

bool tree_is_within(struct branch *branch, const struct branch *root) {
    TREE_EACH_UP (at, branch)
        if (at == root)
            return true;
    return false;
}
