#include "cli/init/weights.h"

#include <stdlib.h>

#include "base/quantity.h"
#include "model/accelerator.h"

#define TEXT(...) str_or(arena_printf(arena, __VA_ARGS__), "")

static const struct weight WHOLE = {MILLI, "", "", false};

static int64_t number(const char *text) {
    return strtol(str_or(text, ""), NULL, 10);
}

static int64_t capacity_of(const struct unit *unit, const char *resource) {
    return amounts_get(unit->node->capacity, resource) / MILLI;
}

/* 0 unless each device has the same number of them. */
static int64_t units_per_device(const struct unit *unit, int64_t devices) {
    int64_t units = capacity_of(unit, unit->resource);
    return devices > 0 && units % devices == 0 ? units / devices : 0;
}

static struct weight divided(struct weight weight, int64_t parts) {
    weight.milli = max64(1, weight.milli / max64(1, parts));
    weight.unknown = parts < 1;
    return weight;
}

/* Neuron's plugin advertises the same devices twice: whole, and by the core. */
static struct weight weigh_neuron_core(const struct unit *unit, struct arena *arena) {
    int64_t cores = units_per_device(unit, max64(capacity_of(unit, NEURON), capacity_of(unit, NEURON "device")));
    struct weight weight = divided(WHOLE, cores);
    if (cores) {
        weight.detail = TEXT("-%lld-per-device", (long long)cores);
        weight.reason = TEXT(" Each device has %lld cores.", (long long)cores);
    }
    return weight;
}

bool init_is_amd_partition(const char *resource) {
    return str_starts(resource, "amd.com/") && strstr(resource, "px_nps");
}

/* CPX makes a partition of each compute die, and the models differ in those. */
static struct weight weigh_amd_partition(const struct unit *unit, const char *mode, struct arena *arena) {
    static const struct {
        const char *mode, *model;
        int64_t partitions;
    } modes[] = {{"spx", "", 1},      {"dpx", "", 2},       {"tpx", "", 3},
                 {"qpx", "", 4},      {"cpx", "mi300a", 6}, {"cpx", "mi300x", 8},
                 {"cpx", "mi325", 8}, {"cpx", "mi350x", 8}, {"cpx", "mi355x", 8}};
    int64_t partitions = 0;
    for (size_t i = 0; i < ARRAY_LEN(modes); i++)
        if (str_starts(mode, modes[i].mode) && str_starts(unit->name, modes[i].model))
            partitions = modes[i].partitions;
    struct weight weight = divided(WHOLE, partitions);
    if (unit->model || !init_is_amd_partition(unit->resource)) /* Otherwise the name has the mode already. */
        weight.detail = TEXT("-%s", mode);
    if (partitions > 1)
        weight.reason = TEXT(" It is one of a GPU's %lld partitions.", (long long)partitions);
    return weight;
}

static struct weight weigh_mig(const struct unit *unit, struct arena *arena) {
    const char *tail = strchr(unit->resource, '/') + 1, *in_product = strstr(str_or(unit->model, ""), "-MIG-");
    const char *profile = str_starts(tail, "mig-") ? tail + strlen("mig-")
                          : in_product             ? in_product + strlen("-MIG-")
                                                   : unit->partition;
    long long slices = number(profile),
              whole = str_eq(unit->name, "a30") || str_starts(unit->name, "rtx-pro-6000") ? 4 : 7;
    if (!profile || slices <= 0 || slices > whole)
        return WHOLE;
    return (struct weight){MILLI * slices / whole, TEXT("-%.*s", (int)strspn(profile, "0123456789.cgbme+"), profile),
                           TEXT(" It has %lld of a GPU's %lld compute slices.", slices, whole), false};
}

/* Labels that count a node's whole GPUs, and so say nothing of a resource for their partitions. */
static int64_t count_gpus(const struct unit *unit) {
    static const char *const keys[][2] = {
        {"gpu.intel.com/", "gpu.intel.com/device.count"},
        {NVIDIA_GPU, "karpenter.k8s.aws/instance-gpu-count"},
        {NVIDIA_GPU, "eks.amazonaws.com/instance-gpu-count"},
        {NVIDIA_GPU, "karpenter.azure.com/sku-gpu-count"},
    };
    int64_t gpus = 0;
    for (size_t i = 0; !gpus && i < ARRAY_LEN(keys); i++)
        if (str_starts(unit->resource, keys[i][0]))
            gpus = number(labels_get(unit->node->node.labels, keys[i][1]));
    return gpus;
}

/* How many units a device is advertised as; 0 if that is not known. Feature discovery says 1 unless it was given the
 * device plugin's configuration, so the units are compared with the devices. GKE labels every node that shares. */
static int64_t count_shares(const struct unit *unit, bool partitioned) {
    if (number(unit->shares) > 1)
        return number(unit->shares);
    int64_t devices = unit->devices ? number(unit->devices) : partitioned ? 0 : count_gpus(unit);
    if (capacity_of(unit, unit->resource) > devices && devices > 0)
        return units_per_device(unit, devices);
    bool said_shared = str_ends(unit->resource, ".shared") || str_ends(str_or(unit->model, ""), "-SHARED");
    return !said_shared && (devices > 0 || labels_get(unit->node->node.labels, "cloud.google.com/gke-accelerator"));
}

struct weight init_weigh(const struct unit *unit, struct arena *arena) {
    if (resource_is_percent(unit->resource))
        return (struct weight){MILLI / 100, "", " Its units are percent of a GPU.", false};
    if (resource_is_measure(unit->resource))
        return (struct weight){0, "", " Its units are not GPUs.", false};
    if (str_starts(unit->resource, NEURON))
        return str_eq(unit->resource, NEURON_CORE) ? weigh_neuron_core(unit, arena) : WHOLE;
    if (init_is_amd_partition(unit->resource))
        return weigh_amd_partition(unit, strchr(unit->resource, '/') + 1, arena);
    if (str_eq(unit->resource, "amd.com/gpu") && unit->partition)
        return weigh_amd_partition(unit, unit->partition, arena);
    if (unit->node->hami && str_eq(unit->resource, NVIDIA_GPU))
        return (struct weight){MILLI, "", " HAMi lets one unit take a whole GPU.", false};
    struct weight weight = weigh_mig(unit, arena);
    int64_t shares = count_shares(unit, *weight.detail);
    if (shares > 1) {
        weight.detail = TEXT("%s-shared", weight.detail);
        weight.reason = TEXT("%s Each device is shared %lld ways.", weight.reason, (long long)shares);
    }
    return divided(weight, shares);
}
