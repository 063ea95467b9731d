/* slice.h: what a DRA driver publishes, and what claims hold of it. Everything is borrowed. */
#pragma once

#include "model/taint.h"

/* In place of an amount that is unreadable, negative or too large. quantity_add keeps it, and overflows into it. */
#define AMOUNT_INVALID INT64_MAX

/* A counter, a capacity, or what is consumed of one. */
struct measure {
    const char *name;
    int64_t milli;
    bool binary; /* It was written with Ki, Mi and so on. */
};

struct measures {
    struct measure *items;
    size_t count;
};

/* In a slice, counters that its pool's devices share. In a device, what it consumes of those. */
struct counter_set {
    const char *name;
    struct measures counters;
    struct strings groups; /* A device's compatibilityGroups. */
};

struct counter_sets {
    struct counter_set *items;
    size_t count;
};

struct attribute {
    const char *name;
    const char *text; /* NULL for a value that is not a string. */
};

struct device {
    const char *name;
    struct attribute *attributes;
    struct taint *taints;
    size_t attribute_count, taint_count;
    struct counter_sets consumes; /* Not empty for a partition. */
    bool shareable;
    struct measures capacity; /* Sorted. Kept only if it is shareable. */
    int64_t *least;           /* For each capacity, the smallest request that its policy allows; 0 for any. */
};

struct slice {
    const char *name, *driver, *pool;
    const char *node, *partition_attribute; /* NULL if unset. */
    int64_t generation, expected_slices;
    struct counter_sets counter_sets;
    struct device *devices;
    size_t device_count;
};

/* One result of a claim's allocation, without adminAccess. */
struct allocation {
    const char *driver, *pool, *device;
    struct measures consumed; /* Sorted. */
    bool whole;               /* It is no share, so it has the device to itself even if that is shareable now. */
};

/* The string value of the attribute DOMAIN/NAME, which the domain's own driver may publish as NAME. Else NULL. */
const char *device_attribute(const struct device *device, const char *driver, const char *full_name);

/* The milli-devices that a share is: the largest part that it consumes of any capacity, rounded up. A whole device if
 * that cannot be told, and never nothing. */
int64_t device_share(const struct device *device, struct measures consumed);

bool attribute_name_is_valid(const char *full_name);
size_t identifier_length(const char *text); /* Of the C identifier that it starts with; 0 if none. */

void measures_sort(struct measures measures);                                  /* By name. */
const struct measure *measures_find(struct measures sorted, const char *name); /* NULL if there is none. */
