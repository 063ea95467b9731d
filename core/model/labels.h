/* labels.h: a borrowed set of labels or annotations, sorted by key. {0} is empty. */
#pragma once

#include "base/util.h"

struct label {
    const char *key, *value;
};

struct labels {
    struct label *items;
    size_t count;
};

void labels_sort(struct labels *labels);
const char *labels_get(struct labels labels, const char *key); /* NULL if absent. */
bool labels_equal(struct labels a, struct labels b);
bool labels_contain(struct labels labels, struct labels selector); /* Every pair of the selector is there. */
bool labels_disjoint(struct labels a, struct labels b);            /* Some key is in both, with different values. */
