#include "model/price.h"

#include "base/quantity.h"
#include "model/key.h"

/* What one unit of `resource` adds to the total: the weight of its node's class; else the highest among the classes
 * that it does not exclude; else the highest among all with that resource name. So binding a pod never raises it. */
static int64_t weight_of(const struct tariff *tariff, const char *resource, const struct facts *facts,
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

const char *price_backing(const struct tariff *tariff, const char *resource, const struct facts *facts) {
    return !facts->node || facts->through_dra ? device_classes_backing(tariff->device_classes, resource) : NULL;
}

static bool add_units(const struct tariff *tariff, struct amount amount, const struct facts *facts,
                      const struct labels *node_labels, struct tally *price) {
    int64_t weight = weight_of(tariff, amount.name, facts, node_labels);
    bool ok = add(tariff, amount.name, amount.milli, price) &&
              add(tariff, KEY_TOTAL_NAME, quantity_multiply(amount.milli, weight), price);
    for (size_t i = 0; ok && i < tariff->classes.count; i++)
        if (class_charges(tariff->classes.items[i], amount.name, facts, node_labels))
            ok = add(tariff, tariff->classes.items[i]->name, amount.milli, price);
    return ok;
}

/* Adds, for each counter, the largest of `dearest` and of the alternatives' prices. Frees `dearest`. */
static bool add_dearest(const struct tariff *tariff, struct amounts alternatives, struct tally *dearest,
                        struct tally *price) {
    struct tally one = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < alternatives.count; i++) {
        one.count = 0;
        ok = price_devices(tariff, alternatives.items[i].name, alternatives.items[i].milli, &one) &&
             tally_raise(dearest, &one);
    }
    ok = ok && tally_merge(price, dearest, 1);
    tally_free(&one);
    tally_free(dearest);
    return ok;
}

static bool add_amount(const struct tariff *tariff, struct amount amount, const struct facts *facts,
                       const struct labels *node_labels, struct tally *price) {
    struct amount devices = {price_backing(tariff, amount.name, facts), amount.milli};
    if (!devices.name)
        return add_units(tariff, amount, facts, node_labels, price);
    struct tally units = {0};
    bool ok = add_units(tariff, amount, facts, node_labels, &units);
    return add_dearest(tariff, (struct amounts){&devices, 1}, &units, price) && ok;
}

bool price_facts(const struct tariff *tariff, const struct facts *facts, const struct labels *node_labels,
                 struct tally *price) {
    bool ok = true;
    if (facts->class) { /* A claim outlives a class that is removed by force, and then has the default weight. */
        const struct class *class = classes_find(tariff->classes, facts->class);
        ok = price_class(tariff, class ? class : &(struct class){.name = facts->class, .weight = MILLI}, facts->count,
                         price);
    }
    for (size_t i = 0; ok && i < facts->amounts.count; i++)
        ok = add_amount(tariff, facts->amounts.items[i], facts, node_labels, price);
    for (size_t i = 0; ok && i < facts->request_count; i++)
        ok = add_dearest(tariff, facts->requests[i], &(struct tally){0}, price);
    return ok;
}

bool price_devices(const struct tariff *tariff, const char *device_class, int64_t milli, struct tally *price) {
    const struct class *class = classes_of_device_class(tariff->classes, device_class);
    return add(tariff, key_of_device_class(device_class).name, milli, price) &&
           (!class || price_class(tariff, class, milli, price));
}

bool price_class(const struct tariff *tariff, const struct class *class, int64_t milli, struct tally *price) {
    return add(tariff, class->name, milli, price) && (!class->resource || add(tariff, class->resource, milli, price)) &&
           add(tariff, KEY_TOTAL_NAME, quantity_multiply(milli, class->weight), price);
}
