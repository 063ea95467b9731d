/* accelerator.h: what the names of resources and DeviceClasses say about the devices behind them. Pure.
 * A GPUClass always has the last word; these judge the names that no class has. */
#pragma once

#include "base/util.h"

#define NVIDIA_GPU "nvidia.com/gpu"
#define NEURON "aws.amazon.com/neuron"
#define NEURON_CORE "aws.amazon.com/neuroncore" /* A partition, which a pod gets with no device beside it. */

/* Whether a resource or a DeviceClass is a NIC or the like. A stem may start any word of the name, while the short
 * words must start the name or follow its slash. The chart's bursar.otherDevice is the same rule. Both lists end in
 * NULL. */
bool name_is_of_other_device(const char *name);
extern const char *const OTHER_DEVICE_STEMS[], *const OTHER_DEVICE_WORDS[];

bool resource_is_accelerator(const char *name); /* False for NICs and the like, whatever their domain. */
bool resource_is_measure(const char *name);     /* An accelerator's memory or cores, which are no number of devices. */
bool resource_is_percent(const char *name);     /* A measure that is asked for alone, and of which 100 are a GPU. */
bool resource_counts_accelerators(const char *name); /* An accelerator's name that is no measure. */
bool device_class_is_accelerator(const char *name);  /* Also for the name of a driver. */

/* HAMi and Volcano give a container so much memory and so many cores on each of its devices, and all of a device's
 * memory if it names no amount. */
struct sharing {
    const char *devices, *memory, *percentage;
    int64_t mebibytes; /* In one unit of `memory`. */
    const char *cores; /* In percent of a device; NULL if there is no such resource. */
};

/* The one that has this resource name in any role, or NULL. */
const struct sharing *sharing_of(const char *resource);
