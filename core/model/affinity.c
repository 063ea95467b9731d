#include "model/affinity.h"

#include <errno.h>
#include <stdlib.h>

static const char *const names[] = {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Unknown"};

const char *match_name(enum match match) {
    return names[match];
}

enum match match_parse(const char *name) {
    enum match match = MATCH_IN;
    while (match < MATCH_UNKNOWN && !str_eq(name, names[match]))
        match++;
    return match;
}

static bool read_integer(const char *text, long long *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return *text && !*end && errno == 0;
}

bool match_compares(enum match match, const char *have, const char *bound) {
    long long left = 0, right = 0;
    return read_integer(have, &left) && read_integer(bound, &right) &&
           (match == MATCH_GT ? left > right : left < right);
}

/* `value` is NULL for a label that the node lacks. */
static bool requirement_holds(const struct requirement *requirement, const char *value) {
    switch (requirement->match) {
    case MATCH_IN:
        return value && strings_have(requirement->values, value);
    case MATCH_NOT_IN:
        return !value || !strings_have(requirement->values, value);
    case MATCH_EXISTS:
        return value != NULL;
    case MATCH_DOES_NOT_EXIST:
        return value == NULL;
    case MATCH_GT:
    case MATCH_LT:
        return value && requirement->values.count == 1 &&
               match_compares(requirement->match, value, requirement->values.items[0]);
    case MATCH_UNKNOWN:
        break;
    }
    return true; /* An operator of a later Kubernetes proves nothing. */
}

static bool term_matches(const struct term *term, const char *node_name, struct labels node_labels) {
    for (size_t i = 0; i < term->count; i++) {
        const struct requirement *requirement = &term->items[i];
        if (!requirement_holds(requirement,
                               requirement->on_name ? node_name : labels_get(node_labels, requirement->key)))
            return false;
    }
    return term->count > 0;
}

bool affinity_matches(const struct affinity *affinity, const char *node_name, struct labels node_labels) {
    if (!labels_contain(node_labels, affinity->selector))
        return false;
    for (size_t i = 0; i < affinity->term_count; i++)
        if (term_matches(&affinity->terms[i], node_name, node_labels))
            return true;
    return affinity->term_count == 0;
}

static bool term_excludes(const struct term *term, struct labels labels) {
    for (size_t i = 0; i < term->count; i++) {
        const char *value = term->items[i].on_name ? NULL : labels_get(labels, term->items[i].key);
        if (value && !requirement_holds(&term->items[i], value))
            return true;
    }
    return false;
}

bool affinity_excludes(const struct affinity *affinity, struct labels labels) {
    if (labels_disjoint(affinity->selector, labels))
        return true;
    bool excluded = false;
    for (size_t i = 0; i < affinity->term_count; i++) {
        if (affinity->terms[i].count == 0)
            continue;
        if (!term_excludes(&affinity->terms[i], labels))
            return false;
        excluded = true;
    }
    return excluded;
}
