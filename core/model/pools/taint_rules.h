/* taint_rules.h: DeviceTaintRules in a tree by driver, pool and device, so that a device meets only those that select
 * it. {0} has no rules.
 * Ownership: a rule is the caller's, and stays where it is until it is removed. An empty tree holds no memory. */
#pragma once

#include "base/table.h"
#include "model/taint.h"

enum { SELECT_DRIVER, SELECT_POOL, SELECT_DEVICE, SELECT_LEVELS };

struct taint_rule {
    const char *name;
    const char *selects[SELECT_LEVELS]; /* NULL selects any. */
    bool skipped;                       /* It also selects by class or by CEL, which is not evaluated. */
    struct taint taint;

    struct rule_node *node;
    struct taint_rule *prev, *next;
};

struct rule_node {
    struct rule_node *parent, *any, *named;
    struct taint_rule *applied, *skipped; /* At the last level. The first by name leads the skipped. */
    char edition[24];                     /* No other node has had it, nor this one with other rules. */
    UT_hash_handle hh;
    char *name;
};

struct taint_rules {
    struct rule_node root;
    uint64_t editions;
};

bool taint_rules_add(struct taint_rules *rules, struct taint_rule *rule); /* False when out of memory. */
void taint_rules_remove(struct taint_rules *rules, struct taint_rule *rule);
bool taint_rule_equal(const struct taint_rule *a, const struct taint_rule *b);

/* The nodes of one level that select something. Valid until a rule is added to or removed from one of them. */
struct rule_nodes {
    const struct rule_node *items[1 << SELECT_LEVELS];
    size_t count;
};

struct rule_nodes taint_rules_of_pool(const struct taint_rules *rules, const char *driver, const char *pool);
struct rule_nodes taint_rules_of_device(const struct rule_nodes *of_pool, const char *device);
