#include "model/pools/taint_rules.h"

#include <inttypes.h>
#include <stdio.h>

static struct rule_node *find_child(const struct rule_node *parent, const char *name) {
    struct rule_node *child = parent->any;
    if (name)
        HASH_FIND_STR(parent->named, name, child);
    return child;
}

static struct rule_node *add_child(struct rule_node *parent, const char *name) {
    size_t length = name ? strlen(name) : 0;
    struct rule_node *child = calloc(1, sizeof *child + length + 1);
    if (!child)
        return NULL;
    child->parent = parent;
    if (!name)
        return parent->any = child;
    child->name = memcpy(child + 1, name, length + 1);
    HASH_ADD_KEYPTR(hh, parent->named, child->name, length, child);
    if (HASH_ADDED(child))
        return child;
    free(child);
    return NULL;
}

static void prune(struct rule_node *node) {
    while (node->parent && !node->any && !node->named && !node->applied && !node->skipped) {
        struct rule_node *parent = node->parent;
        if (node->name)
            HASH_DEL(parent->named, node);
        else
            parent->any = NULL;
        free(node);
        node = parent;
    }
}

static struct taint_rule **edit(struct taint_rules *rules, const struct taint_rule *rule) {
    snprintf(rule->node->edition, sizeof rule->node->edition, "%" PRIu64, ++rules->editions);
    return rule->skipped ? &rule->node->skipped : &rule->node->applied;
}

bool taint_rules_add(struct taint_rules *rules, struct taint_rule *rule) {
    struct rule_node *node = &rules->root;
    for (size_t level = 0; level < SELECT_LEVELS; level++) {
        struct rule_node *child = find_child(node, rule->selects[level]);
        if (!child)
            child = add_child(node, rule->selects[level]);
        if (!child) {
            prune(node);
            return false;
        }
        node = child;
    }
    rule->node = node;
    struct taint_rule **list = edit(rules, rule);
    if (rule->skipped && *list && strcmp(rule->name, (*list)->name) < 0)
        DL_PREPEND(*list, rule);
    else
        DL_APPEND(*list, rule);
    return true;
}

static void lead_with_first(struct taint_rule **list) {
    struct taint_rule *first = *list;
    for (struct taint_rule *rule = first->next; rule; rule = rule->next)
        if (strcmp(rule->name, first->name) < 0)
            first = rule;
    DL_DELETE(*list, first);
    DL_PREPEND(*list, first);
}

void taint_rules_remove(struct taint_rules *rules, struct taint_rule *rule) {
    struct taint_rule **list = edit(rules, rule);
    bool led = rule == rule->node->skipped;
    DL_DELETE(*list, rule);
    if (led && *list)
        lead_with_first(list);
    prune(rule->node);
    rule->node = NULL;
}

bool taint_rule_equal(const struct taint_rule *a, const struct taint_rule *b) {
    for (size_t level = 0; level < SELECT_LEVELS; level++)
        if (!str_eq(a->selects[level], b->selects[level]))
            return false;
    return a->skipped == b->skipped && str_eq(a->taint.key, b->taint.key) && str_eq(a->taint.value, b->taint.value) &&
           str_eq(a->taint.effect, b->taint.effect);
}

static struct rule_nodes descend(const struct rule_nodes *from, const char *name) {
    struct rule_nodes below = {0};
    for (size_t i = 0; i < from->count; i++) {
        const struct rule_node *named = find_child(from->items[i], name);
        if (named)
            below.items[below.count++] = named;
        if (from->items[i]->any)
            below.items[below.count++] = from->items[i]->any;
    }
    return below;
}

struct rule_nodes taint_rules_of_pool(const struct taint_rules *rules, const char *driver, const char *pool) {
    struct rule_nodes of_driver = descend(&(struct rule_nodes){{&rules->root}, 1}, driver);
    return descend(&of_driver, pool);
}

struct rule_nodes taint_rules_of_device(const struct rule_nodes *of_pool, const char *device) {
    return descend(of_pool, device);
}
