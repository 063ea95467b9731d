#include "model/price.h"

#include "base/quantity.h"
#include "model/key.h"

int64_t price_weight(const struct tariff *tariff, const char *resource, const struct facts *facts,
                     const struct labels *node_labels) {
    int64_t charged = -1, possible = -1, any = 0;
    for (size_t i = 0; i < tariff->classes.count; i++) {
        const struct class *class = tariff->classes.items[i];
        if (!class->conflict && str_eq(class->resource, resource))
            any = max64(any, class->weight);
        if (node_labels && class_charges(class, resource, facts, node_labels))
            charged = max64(charged, class->weight);
        if (!facts->abridged && class_charges(class, resource, facts, NULL))
            possible = max64(possible, class->weight);
    }
    return charged >= 0 ? charged : possible >= 0 ? possible : any;
}

static bool add(const struct tariff *tariff, const char *key, int64_t milli, struct tally *price) {
    return tally_add(price, counters_find(&tariff->counters, key), SHARE_ALL, milli);
}

bool price_facts(const struct tariff *tariff, const struct facts *facts, const struct labels *node_labels,
                 struct tally *price) {
    bool ok = true;
    if (facts->class) { /* A claim outlives a class that is removed by force, and then has the default weight. */
        const struct class *class = classes_find(tariff->classes, facts->class);
        ok = price_class(tariff, class ? class : &(struct class){.name = facts->class, .weight = MILLI}, facts->count,
                         price);
    }
    for (size_t i = 0; i < facts->amounts.count; i++) {
        struct amount amount = facts->amounts.items[i];
        int64_t weight = price_weight(tariff, amount.name, facts, node_labels);
        ok &= add(tariff, amount.name, amount.milli, price);
        ok &= add(tariff, KEY_TOTAL_NAME, quantity_multiply(amount.milli, weight), price);
        for (size_t j = 0; j < tariff->classes.count; j++)
            if (class_charges(tariff->classes.items[j], amount.name, facts, node_labels))
                ok &= add(tariff, tariff->classes.items[j]->name, amount.milli, price);
    }
    return ok;
}

bool price_class(const struct tariff *tariff, const struct class *class, int64_t milli, struct tally *price) {
    return add(tariff, class->name, milli, price) && (!class->resource || add(tariff, class->resource, milli, price)) &&
           add(tariff, KEY_TOTAL_NAME, quantity_multiply(milli, class->weight), price);
}
