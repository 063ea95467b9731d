/* device_class.h: DRA's DeviceClasses, and which of them backs an extended resource. Strings are borrowed. */
#pragma once

#include "model/device_selector.h"

#define DEVICE_CLASS_RESOURCE_PREFIX "deviceclass.resource.kubernetes.io/"

struct device_class {
    const char *name;
    int64_t created_ms;
    const char *extended_resource; /* NULL if unset. */
    struct strings selectors;      /* CEL expressions; "" for a selector of another kind. */
    struct device_selector terms;  /* What is understood of them. */
    bool understood;               /* That is all of them. */
};

struct device_classes {
    struct device_class **items;
    size_t count;
};

const struct device_class *device_classes_find(struct device_classes classes, const char *name);

/* Whether their selectors show that every device of `narrow` is one of `wide`. A class with none shows nothing. */
bool device_class_is_within(const struct device_class *narrow, const struct device_class *wide);
bool device_class_is_narrower(const struct device_class *narrow, const struct device_class *wide); /* And not all. */

/* The name of the DeviceClass that serves a pod's resource name, or NULL. It may point into `resource`. */
const char *device_classes_backing(struct device_classes classes, const char *resource);

/* Whether its name ends in one of the chart's deviceClassSuffixes. */
bool device_class_is_guarded(const char *name, struct strings suffixes);
/* The same, less NICs and the like, unless the suffix itself names one. */
bool device_class_is_guarded_accelerator(const char *name, struct strings suffixes);
