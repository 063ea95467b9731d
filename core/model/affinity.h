/* affinity.h: which nodes a pod asks for, by its node selector and its required node affinity. All borrowed. */
#pragma once

#include "model/labels.h"

enum match { MATCH_IN, MATCH_NOT_IN, MATCH_EXISTS, MATCH_DOES_NOT_EXIST, MATCH_GT, MATCH_LT, MATCH_UNKNOWN };

const char *match_name(enum match match);
enum match match_parse(const char *name);
/* For Gt or Lt. False unless both texts are integers. */
bool match_compares(enum match match, const char *have, const char *bound);

struct requirement {
    const char *key;
    enum match match;
    struct strings values;
    bool on_name; /* From matchFields, whose only field is the node's name. */
};

struct term {
    struct requirement *items; /* All must hold. With none, the term matches no node. */
    size_t count;
};

struct affinity {
    struct labels selector;
    struct term *terms; /* One must match, unless there are none. */
    size_t term_count;
};

bool affinity_matches(const struct affinity *affinity, const char *node_name, struct labels node_labels);

/* Whether no node that has all of `labels` can match, whatever else it has. In doubt, false. */
bool affinity_excludes(const struct affinity *affinity, struct labels labels);
