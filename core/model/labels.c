#include "model/labels.h"

#include <stdlib.h>

static int by_key(const void *a, const void *b) {
    return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

void labels_sort(struct labels *labels) {
    if (labels->count > 1)
        qsort(labels->items, labels->count, sizeof *labels->items, by_key);
}

const char *labels_get(struct labels labels, const char *key) {
    if (labels.count == 0)
        return NULL;
    const struct label *found = bsearch(&(struct label){.key = key}, labels.items, labels.count, sizeof *found, by_key);
    return found ? found->value : NULL;
}

bool labels_equal(struct labels a, struct labels b) {
    return a.count == b.count && labels_contain(a, b);
}

bool labels_contain(struct labels labels, struct labels selector) {
    for (size_t i = 0; i < selector.count; i++)
        if (!str_eq(labels_get(labels, selector.items[i].key), selector.items[i].value))
            return false;
    return true;
}

bool labels_disjoint(struct labels a, struct labels b) {
    for (size_t i = 0; i < a.count; i++) {
        const char *other = labels_get(b, a.items[i].key);
        if (other && !str_eq(other, a.items[i].value))
            return true;
    }
    return false;
}
