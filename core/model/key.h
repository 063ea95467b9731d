/* key.h: what a budget's key counts, however it is spelled. */
#pragma once

#include "base/error.h"
#include "model/names.h"

enum key_type { KEY_CLASS, KEY_TOTAL, KEY_RESOURCE, KEY_DEVICE_CLASS };

/* Two spellings count the same thing exactly if their names are equal: the name is the shortest spelling. */
struct key {
    enum key_type type;
    char name[RESOURCE_NAME_MAX + 1];
};

#define KEY_TOTAL_NAME "total"
#define KEY_DEVICE_CLASS_SUFFIX ".deviceclass.resource.k8s.io/devices"

bool key_parse(const char *spelling, struct key *key, struct error *err);

/* The two spellings that every DeviceClass has: ResourceQuota's key, and the resource name that a pod may ask for. */
struct key key_of_device_class(const char *name);
struct key key_of_implicit_resource(const char *device_class);

/* Whether the text has one of the two domains that can only mean a GPU budget. */
bool key_mentioned(const char *text);

/* Whether a resource name is a device's at all, and whether it starts with one of the chart's resourcePrefixes. */
bool resource_is_device(const char *name);
bool resource_is_guarded(const char *name, struct strings prefixes);

/* The same, less the NICs and the like in an accelerator's domain. A prefix that itself names one is taken at its word.
 */
bool resource_is_guarded_accelerator(const char *name, struct strings prefixes);
