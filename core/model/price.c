#include "model/price.h"

#include "base/quantity.h"
#include "model/accelerator.h"
#include "model/key.h"

/* Units of one resource name, and where they are. */
struct units {
    struct amount amount;
    const struct facts *facts;
    const struct labels *node_labels; /* NULL while its node is unknown. */
    bool served;                      /* A class selects its node. */
};

/* The dearest of some classes, in each respect. A class that gives no memory has 0. */
struct extremes {
    size_t count;
    int64_t weight, least_memory, most_memory;
};

static bool add(const struct pricing *pricing, const char *key, int64_t milli, struct tally *price) {
    return tally_add(price, counters_find(&pricing->counters, key), SHARE_ALL, milli);
}

static bool add_in_doubt(const struct pricing *pricing, const char *key, int64_t milli, struct tally *price) {
    return add(pricing, key, milli, price) &&
           tally_add(price, counters_find(&pricing->counters, key), SHARE_IN_DOUBT, milli);
}

static struct units units_of(const struct pricing *pricing, struct amount amount, const struct facts *facts,
                             const struct labels *node_labels) {
    struct units units = {amount, facts, node_labels, false};
    for (size_t i = 0; node_labels && i < pricing->classes.count; i++)
        units.served |= class_charges(pricing->classes.items[i], amount.name, facts, node_labels);
    return units;
}

static bool may_be(const struct class *class, const struct units *units) {
    return class_charges(class, units->amount.name, units->facts, units->served ? units->node_labels : NULL);
}

static void widen(struct extremes *extremes, const struct class *class) {
    extremes->least_memory = extremes->count++ ? min64(extremes->least_memory, class->memory) : class->memory;
    extremes->most_memory = max64(extremes->most_memory, class->memory);
    extremes->weight = max64(extremes->weight, class->weight);
}

/* Of its node's class; else of the classes that it does not exclude; else of all with that resource name. So binding a
 * pod never raises its price. */
static struct extremes extremes_of(const struct pricing *pricing, const struct units *units) {
    struct extremes possible = {0}, any = {0};
    for (size_t i = 0; i < pricing->classes.count; i++) {
        const struct class *class = pricing->classes.items[i];
        if (class->conflict || !str_eq(class->resource, units->amount.name))
            continue;
        widen(&any, class);
        if ((units->served || !units->facts->abridged) && may_be(class, units))
            widen(&possible, class);
    }
    return possible.count ? possible : any;
}

/* KAI rounds an amount of memory up to a hundredth of the GPU. */
static int64_t units_on(const struct units *units, int64_t memory) {
    int64_t asked = str_eq(units->amount.name, NVIDIA_GPU) ? units->facts->fraction_memory : 0;
    if (asked <= 0 || asked >= memory)
        return units->amount.milli;
    return quantity_multiply(units->amount.milli, (asked * 100 + memory - 1) / memory * (MILLI / 100));
}

/* The percent of a device's memory that `devices` get besides the amounts of memory that they name. */
static int64_t percent_of_memory(const struct sharing *sharing, int64_t devices, struct amounts amounts) {
    bool named = amounts_find(amounts, sharing->memory) || amounts_find(amounts, sharing->percentage);
    return named ? amounts_get(amounts, sharing->percentage) : quantity_multiply(devices, (int64_t)100 * MILLI);
}

/* What the devices get of memory and cores that `amounts` does not name. */
static bool add_shares(const struct pricing *pricing, struct amount devices, struct amounts amounts, int64_t memory,
                       struct tally *price) {
    const struct sharing *sharing = sharing_of(devices.name);
    if (!sharing || !str_eq(sharing->devices, devices.name))
        return true;
    int64_t percent = percent_of_memory(sharing, devices.milli, amounts);
    int64_t unnamed = percent - amounts_get(amounts, sharing->percentage);
    return add(pricing, sharing->memory, quantity_multiply(percent, memory) / (100 * sharing->mebibytes), price) &&
           add(pricing, sharing->percentage, unnamed, price) &&
           (!sharing->cores || add(pricing, sharing->cores, unnamed, price));
}

/* A node that no class selects may have lost a label for a moment, so its pods stay with each class that its other
 * labels allow. Sets *classed if the units can only be of a class that exists. */
static bool add_classes(const struct pricing *pricing, const struct units *units, size_t possible, bool *classed,
                        struct tally *price) {
    const struct labels *node_labels = units->node_labels;
    bool ok = true;
    for (size_t i = 0; ok && i < pricing->classes.count; i++) {
        const struct class *class = pricing->classes.items[i];
        if (!may_be(class, units))
            continue;
        bool certain = units->served || labels_contain(units->facts->affinity.selector, class->node_selector);
        *classed |= certain;
        if (certain || (!node_labels && (possible == 1 || !units->facts->node)))
            ok = add(pricing, class->name, units_on(units, class->memory), price);
        else if (!node_labels || !labels_disjoint(class->node_selector, *node_labels))
            ok = add_in_doubt(pricing, class->name, units_on(units, class->memory), price);
    }
    return ok;
}

/* A name that is neither guarded nor a DeviceClass's may be made up. No one judges a request for it, so it must not
 * fill the budgets that its tenant shares with others. */
static bool has_default_weight(const struct pricing *pricing, const char *resource) {
    return (resource_counts_accelerators(resource) || resource_is_percent(resource)) &&
           (resource_is_guarded(resource, pricing->resource_prefixes) ||
            device_classes_find(pricing->device_classes, device_classes_backing(pricing->device_classes, resource)));
}

static bool devices_have_default_weight(const struct pricing *pricing, const char *device_class) {
    return device_class_is_accelerator(device_class) &&
           (device_class_is_guarded(device_class, pricing->device_class_suffixes) ||
            device_classes_find(pricing->device_classes, device_class));
}

/* A resource name that no class has weighs as the DRA class that backs it, and else as a class does by default. */
static bool add_units(const struct pricing *pricing, struct amount amount, const struct facts *facts,
                      const struct labels *node_labels, struct tally *price) {
    struct units units = units_of(pricing, amount, facts, node_labels);
    struct extremes dearest = extremes_of(pricing, &units);
    const struct class *backing =
        classes_of_device_class(pricing->classes, device_classes_backing(pricing->device_classes, amount.name));
    if (!dearest.count && backing)
        widen(&dearest, backing);
    if (!dearest.count && !has_default_weight(pricing, amount.name))
        return add(pricing, amount.name, amount.milli, price);
    bool classed = backing && facts->through_dra;
    amount.milli = units_on(&units, dearest.least_memory);
    int64_t devices = resource_is_percent(amount.name) ? amount.milli / 100 : amount.milli;
    return add(pricing, amount.name, amount.milli, price) &&
           add(pricing, KEY_TOTAL_NAME, dearest.count ? quantity_multiply(amount.milli, dearest.weight) : devices,
               price) &&
           add_classes(pricing, &units, dearest.count, &classed, price) &&
           (classed || add_in_doubt(pricing, UNCLASSED_COUNTER, devices, price)) &&
           add_shares(pricing, amount, facts->amounts, dearest.most_memory, price);
}

const char *price_unknown_memory(const struct pricing *pricing, struct amount amount, const struct facts *facts,
                                 const struct labels *node_labels) {
    const struct sharing *sharing = sharing_of(amount.name);
    if (!sharing || !str_eq(sharing->devices, amount.name) || !percent_of_memory(sharing, amount.milli, facts->amounts))
        return NULL;
    struct units units = units_of(pricing, amount, facts, node_labels);
    return extremes_of(pricing, &units).least_memory ? NULL : sharing->memory;
}

const char *price_backing(const struct pricing *pricing, const char *resource, const struct facts *facts) {
    if (facts->fraction && str_eq(resource, NVIDIA_GPU)) /* It is no request, so the scheduler makes no claim for it. */
        return NULL;
    return !facts->node || facts->through_dra ? device_classes_backing(pricing->device_classes, resource) : NULL;
}

/* The keys of the DeviceClass itself, and of its GPUClass, which may be away. */
static bool add_device_class(const struct pricing *pricing, const char *device_class, int64_t milli,
                             struct tally *price) {
    const struct class *class = classes_of_device_class(pricing->classes, device_class);
    const struct device_class *known = device_classes_find(pricing->device_classes, device_class);
    return add(pricing, key_of_device_class(device_class).name, milli, price) &&
           add(pricing, key_of_implicit_resource(device_class).name, milli, price) &&
           (!known || !known->extended_resource || add(pricing, known->extended_resource, milli, price)) &&
           (class ? price_class(pricing, class, milli, price)
                  : !devices_have_default_weight(pricing, device_class) ||
                        add_in_doubt(pricing, UNCLASSED_COUNTER, milli, price));
}

/* A DeviceClass that has no GPUClass is one more name for the devices of each class that it is within. */
static bool is_priced_as(const struct pricing *pricing, const struct device_class *named,
                         const struct device_class *other) {
    return named && named != other && device_class_is_within(named, other) &&
           !classes_of_device_class(pricing->classes, named->name);
}

/* Raises `price` to that of the other DeviceClasses that select the same devices. A request may or may not be given
 * those of a narrower class, so what these add is in doubt. */
static bool raise_to_overlaps(const struct pricing *pricing, const struct device_class *named, int64_t milli,
                              struct tally *price) {
    struct tally one = {0}, possible = {0};
    bool ok = true;
    for (size_t i = 0; ok && named && i < pricing->device_classes.count; i++) {
        const struct device_class *other = pricing->device_classes.items[i];
        bool certain = is_priced_as(pricing, named, other);
        one.count = 0;
        if (certain || device_class_is_narrower(other, named))
            ok = add_device_class(pricing, other->name, milli, &one) && tally_raise(certain ? price : &possible, &one);
    }
    for (uint32_t i = 0; ok && i < possible.count; i++) {
        uint32_t counter = possible.items[i].counter;
        int64_t more = max64(0, tally_get(&possible, counter, SHARE_ALL) - tally_get(price, counter, SHARE_ALL));
        ok = tally_add(price, counter, SHARE_ALL, more) && tally_add(price, counter, SHARE_IN_DOUBT, more);
    }
    tally_free(&one);
    tally_free(&possible);
    return ok;
}

/* Raises each counter of `units` to what the same devices cost through a DeviceClass, and adds that. Frees `units`. */
static bool add_backed(const struct pricing *pricing, const char *device_class, int64_t milli, struct tally *units,
                       struct tally *price) {
    struct tally devices = {0};
    bool ok = add_device_class(pricing, device_class, milli, &devices) && tally_raise(units, &devices) &&
              raise_to_overlaps(pricing, device_classes_find(pricing->device_classes, device_class), milli, units) &&
              tally_merge(price, units, 1);
    tally_free(&devices);
    tally_free(units);
    return ok;
}

static bool add_amount(const struct pricing *pricing, struct amount amount, const struct facts *facts,
                       const struct labels *node_labels, struct tally *price) {
    const char *backing = price_backing(pricing, amount.name, facts);
    if (!backing)
        return add_units(pricing, amount, facts, node_labels, price);
    if (str_starts(amount.name, DEVICE_CLASS_RESOURCE_PREFIX))
        return price_devices(pricing, backing, amount.milli, price);
    struct tally units = {0};
    bool ok = add_units(pricing, amount, facts, node_labels, &units);
    return add_backed(pricing, backing, amount.milli, &units, price) && ok;
}

/* Adds, for each counter, the largest of the alternatives' prices. */
static bool add_dearest(const struct pricing *pricing, struct amounts alternatives, struct tally *price) {
    struct tally one = {0}, dearest = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < alternatives.count; i++) {
        one.count = 0;
        ok = price_devices(pricing, alternatives.items[i].name, alternatives.items[i].milli, &one) &&
             tally_raise(&dearest, &one);
    }
    ok = ok && tally_merge(price, &dearest, 1);
    tally_free(&one);
    tally_free(&dearest);
    return ok;
}

bool price_facts(const struct pricing *pricing, const struct facts *facts, const struct labels *node_labels,
                 struct tally *price) {
    bool ok = true;
    if (facts->class) { /* A claim outlives a class that is removed by force, and then has the default weight. */
        const struct class *class = classes_find(pricing->classes, facts->class);
        ok = price_class(pricing, class ? class : &(struct class){.name = facts->class, .weight = MILLI}, facts->count,
                         price) &&
             (class || add_in_doubt(pricing, UNCLASSED_COUNTER, facts->count, price));
    }
    for (size_t i = 0; ok && i < facts->amounts.count; i++)
        ok = add_amount(pricing, facts->amounts.items[i], facts, node_labels, price);
    for (size_t i = 0; ok && i < facts->request_count; i++)
        ok = add_dearest(pricing, facts->requests[i], price);
    return ok;
}

/* Without a GPUClass, their own or a wider DeviceClass's, devices cost what their extended resource does, or else have
 * the default weight. */
bool price_devices(const struct pricing *pricing, const char *device_class, int64_t milli, struct tally *price) {
    const struct device_class *known = device_classes_find(pricing->device_classes, device_class);
    bool classed = classes_of_device_class(pricing->classes, device_class), ok = true;
    for (size_t i = 0; !classed && i < pricing->device_classes.count; i++)
        classed = is_priced_as(pricing, known, pricing->device_classes.items[i]) &&
                  classes_of_device_class(pricing->classes, pricing->device_classes.items[i]->name);
    struct tally units = {0};
    const struct facts somewhere = {.node = ""}; /* On an unknown node, so that several classes are all in doubt. */
    if (!classed && known && known->extended_resource)
        ok = add_units(pricing, (struct amount){known->extended_resource, milli}, &somewhere, NULL, &units);
    else if (!classed && devices_have_default_weight(pricing, device_class))
        ok = add(pricing, KEY_TOTAL_NAME, milli, &units);
    return add_backed(pricing, device_class, milli, &units, price) && ok;
}

bool price_class(const struct pricing *pricing, const struct class *class, int64_t milli, struct tally *price) {
    return add(pricing, class->name, milli, price) &&
           add(pricing, KEY_TOTAL_NAME, quantity_multiply(milli, class->weight), price) &&
           (!class->resource ||
            (add(pricing, class->resource, milli, price) &&
             add_shares(pricing, (struct amount){class->resource, milli}, (struct amounts){0}, class->memory, price)));
}
