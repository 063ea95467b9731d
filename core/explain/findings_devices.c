/* Findings about what nodes and drivers offer: accelerators that no budget sees, and limits on what no one offers. */
#include "base/text.h"
#include "cluster/device_classes.h"
#include "cluster/offers.h"
#include "cluster/pods.h"
#include "dra/dra.h"
#include "explain/findings.h"
#include "explain/private.h"
#include "model/accelerator.h"
#include "model/key.h"

#define AT_DEFAULT_WEIGHT "so each unit counts as 1 in total"

/* The names on offer, measured against one that is not. */
struct offered {
    struct nearest nearest;
    const char *of_vendor; /* The first by name of the accelerators in its domain. */
};

static void compare_offered(void *context, const char *resource) {
    struct offered *offered = context;
    const char *wanted = offered->nearest.wanted;
    if (!resource)
        return;
    nearest_offer(&offered->nearest, resource);
    if (strncmp(resource, wanted, strcspn(wanted, "/") + 1) == 0 && resource_is_accelerator(resource) &&
        (!offered->of_vendor || strcmp(resource, offered->of_vendor) < 0))
        offered->of_vendor = resource;
}

static void findings_of_memory(const struct explainer *explainer, const char *key, const struct sharing *sharing,
                               const struct finding *about, struct finder *finder) {
    for (size_t i = 0; i < explainer->pricing->classes.count; i++) {
        const struct class *class = explainer->pricing->classes.items[i];
        if (!class->conflict && !class->memory && str_eq(class->resource, sharing->devices))
            finding_tell(finder, about, FINDING_UNKNOWN_RESOURCE, NULL,
                         "key %s counts only pods that name an amount, and refuses others: GPUClass %s has no "
                         "spec.memory",
                         key, class->name);
    }
}

/* A well-known name may be of a pool that has no node just now, unless its vendor's devices go by another name here. */
void findings_of_resource(const struct explainer *explainer, const char *key, const char *resource, const char *verb,
                          const struct finding *about, struct finder *finder) {
    const struct pricing *pricing = explainer->pricing;
    const struct sharing *sharing = sharing_of(resource);
    struct offered offered = {.nearest.wanted = sharing ? sharing->devices : resource};
    if (sharing && str_eq(resource, sharing->memory))
        findings_of_memory(explainer, key, sharing, about, finder);
    const char *devices = offered.nearest.wanted;
    bool known = nodes_advertise(explainer->cluster, devices) || classes_have_resource(pricing->classes, devices) ||
                 device_classes_backing(pricing->device_classes, devices);
    if (!known) {
        nodes_each_resource(explainer->cluster, compare_offered, &offered);
        for (size_t i = 0; i < pricing->classes.count; i++)
            compare_offered(&offered, pricing->classes.items[i]->resource);
        for (size_t i = 0; i < pricing->device_classes.count; i++)
            compare_offered(&offered, pricing->device_classes.items[i]->extended_resource);
        if (!sharing)
            nearest_offer(&offered.nearest, NVIDIA_GPU);
    }
    const char *meant = sharing ? offered.of_vendor : str_or(offered.nearest.best, offered.of_vendor);
    if (!pods_guard_resource(explainer->cluster, resource))
        finding_tell(finder, FINDING_WITH(about, .resource = offered.nearest.best ? NULL : resource), FINDING_UNGUARDED,
                     offered.nearest.best, "key %s: %s " UNGUARDED_RESOURCE, key, resource);
    else if (meant)
        finding_tell(finder, about, FINDING_UNKNOWN_RESOURCE, meant, "key %s %s nothing: no node or class has %s", key,
                     verb, devices);
}

/* Returns whether nothing more is to be said of the resource on other nodes. */
static bool findings_of_units(const struct explainer *explainer, const struct node_record *node, const char *resource,
                              struct finder *finder) {
    struct finding about = {.kind = KIND_NODE, .name = node->name};
    bool guarded = pods_guard_resource(explainer->cluster, resource),
         classed = classes_have_resource(explainer->pricing->classes, resource);
    if (!guarded && !classed && resource_is_accelerator(resource))
        finding_tell(finder, FINDING_WITH(&about, .resource = resource), FINDING_UNGUARDED, NULL,
                     "%s " UNGUARDED_RESOURCE, resource);
    else if (!classed && resource_is_guarded_accelerator(resource, explainer->settings->resource_prefixes))
        finding_tell(finder, &about, FINDING_UNCLASSED_RESOURCE, NULL, "no GPUClass has the resource name %s, %s",
                     resource,
                     resource_counts_accelerators(resource) ? AT_DEFAULT_WEIGHT
                     : resource_is_percent(resource)        ? "so 100 of it count as 1 in total"
                                                            : "so it does not count in total");
    else if (classed && !offers_find(node, resource))
        finding_tell(finder, &about, FINDING_UNCLASSED_RESOURCE, NULL,
                     "no GPUClass of %s selects this node, so its pods are charged to each class that its labels do "
                     "not rule out",
                     resource);
    else
        return !classed;
    return true;
}

/* Each resource name, and a failure of taints.lua, is told once, on the first node that has it. */
static void findings_of_nodes(const struct explainer *explainer, struct finder *finder) {
    struct arena arena = {0};
    struct amounts told = {0};
    bool told_error = false;
    for (const struct node_record *node = cluster_nodes(explainer->cluster); node; node = node->hh.next) {
        if (node->taint_error && !told_error)
            finding_tell(finder, &(struct finding){.kind = KIND_NODE, .name = node->name}, FINDING_POLICY_ERROR, NULL,
                         "%s; the taint blocks", node->taint_error);
        told_error |= node->taint_error != NULL;
        for (size_t i = 0; i < node->state.allocatable.count && told.count < AMOUNTS_MAX; i++) {
            struct amount amount = node->state.allocatable.items[i];
            if (amount.milli && !amounts_find(told, amount.name) &&
                findings_of_units(explainer, node, amount.name, finder))
                amounts_slot(&told, amount.name, &arena);
        }
    }
    arena_free(&arena);
}

static bool mentions_driver(const struct device_class *class, const char *driver) {
    for (size_t i = 0; i < class->selectors.count; i++)
        if (strstr(class->selectors.items[i], driver))
            return true;
    return false;
}

static bool selects_accelerators(const struct device_class *class) {
    for (size_t i = 0; i < class->selectors.count; i++)
        if (device_class_is_accelerator(class->selectors.items[i]))
            return true;
    return false;
}

static void findings_of_device_class(const struct explainer *explainer, const struct device_class *class,
                                     struct finder *finder) {
    struct finding about = {.kind = KIND_DEVICE_CLASS, .name = class->name};
    bool classed = classes_of_device_class(explainer->pricing->classes, class->name) != NULL;
    bool accelerator = device_class_is_accelerator(class->name);
    if (!device_classes_guard(explainer->cluster, class->name)) {
        if (!classed && (accelerator || selects_accelerators(class)))
            finding_tell(finder, FINDING_WITH(&about, .device_class = class->name), FINDING_UNGUARDED, NULL,
                         "DeviceClass %s " UNGUARDED_DEVICE_CLASS, class->name);
        return;
    }
    if (!classed && !device_class_is_guarded_accelerator(class->name, explainer->settings->device_class_suffixes))
        return;
    if (!classed)
        finding_tell(finder, &about, FINDING_UNCLASSED_RESOURCE, NULL, "no GPUClass has the DeviceClass %s, %s",
                     class->name,
                     accelerator ? "so it has no weight of its own in total" : "so it does not count in total");
    if (class->extended_resource && !pods_guard_resource(explainer->cluster, class->extended_resource))
        finding_tell(finder, FINDING_WITH(&about, .resource = class->extended_resource), FINDING_UNGUARDED, NULL,
                     "%s " UNGUARDED_RESOURCE, class->extended_resource);
}

struct drivers {
    const struct explainer *explainer;
    struct finder *finder;
};

/* A driver that a DeviceClass selects is judged by that class. Its own usually has the driver's name. */
static void findings_of_driver(void *context, const char *driver, const char *slice) {
    const struct drivers *drivers = context;
    struct device_classes classes = drivers->explainer->pricing->device_classes;
    bool told = !device_class_is_accelerator(driver) || device_classes_guard(drivers->explainer->cluster, driver);
    for (size_t i = 0; !told && i < classes.count; i++)
        told = mentions_driver(classes.items[i], driver);
    if (!told)
        finding_tell(drivers->finder, &(struct finding){.kind = KIND_SLICE, .name = slice, .device_class = driver},
                     FINDING_UNGUARDED, NULL, "driver %s " UNGUARDED_DEVICE_CLASS, driver);
}

void findings_of_devices(const struct explainer *explainer, struct finder *finder) {
    for (size_t i = 0; i < explainer->pricing->device_classes.count; i++)
        findings_of_device_class(explainer, explainer->pricing->device_classes.items[i], finder);
    pools_each_driver(explainer->pools, findings_of_driver, &(struct drivers){explainer, finder});
    findings_of_nodes(explainer, finder);
}
