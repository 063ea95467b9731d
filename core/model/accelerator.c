#include "model/accelerator.h"

#include <ctype.h>
#include <strings.h>

/* Whether a run of letters in the name starts with one of the words. A search anywhere would find NPUs in "input". */
static bool has_word(const char *name, const char *const *words) {
    for (const char *at = name; *at; at++) {
        if (at != name && isalpha((unsigned char)at[-1]))
            continue;
        for (size_t i = 0; words[i]; i++)
            if (strncasecmp(at, words[i], strlen(words[i])) == 0)
                return true;
    }
    return false;
}

const char *const OTHER_DEVICE_STEMS[] = {
    "audio", "compute-domain", "dra.net", "hostdev",  "imex", "infiniband", "ipoib", "mlnx",
    "mlx",   "monitoring",     "netdev",  "nvswitch", "rdma", "roce",       "sriov", NULL,
};
const char *const OTHER_DEVICE_WORDS[] = {
    "efa", "eth", "ib", "ibp", "ibs", "net", "network", "nic", "nics", "priority", "rail", "sev", "vnic", NULL,
};

static bool starts_with_word(const char *text, const char *const *words) {
    for (; *words; words++)
        if (strncasecmp(text, *words, strlen(*words)) == 0 && !isalpha((unsigned char)text[strlen(*words)]))
            return true;
    return false;
}

bool name_is_of_other_device(const char *name) {
    const char *slash = strrchr(name, '/'), *own = slash ? slash + 1 : name;
    return !strcasestr(own, "gpu") &&
           (has_word(name, OTHER_DEVICE_STEMS) || starts_with_word(name, OTHER_DEVICE_WORDS) ||
            starts_with_word(own, OTHER_DEVICE_WORDS));
}

bool device_class_is_accelerator(const char *name) {
    static const char *const accelerators[] = {
        "accel",     "ascend",    "dcu",        "fpga",  "gaudi",  "gcu",     "ipu",         "mlu",
        "neuron",    "npu",       "qaic",       "spyre", "tpu",    "xpu",     "nvidia",      "amd.com",
        "habana",    "cambricon", "hygon",      "metax", "vcuda",  "furiosa", "tenstorrent", "iluvatar",
        "kunlunxin", "enflame",   "rebellions", "biren", "xilinx", "vastai",  "graphcore",   NULL,
    };
    return (strcasestr(name, "gpu") || has_word(name, accelerators)) && !name_is_of_other_device(name);
}

bool resource_is_accelerator(const char *name) {
    return str_eq(name, NVIDIA_GPU) ||
           (strchr(name, '/') && !str_starts(name, "rdma/") && device_class_is_accelerator(name));
}

bool resource_is_percent(const char *name) {
    return str_eq(name, "koordinator.sh/gpu") || str_eq(name, "tencent.com/vcuda-core") ||
           str_eq(name, "tke.cloud.tencent.com/qgpu-core");
}

bool resource_is_measure(const char *name) {
    const char *tail = strchrnul(name, '/');
    return strcasestr(tail, "mem") || (strcasestr(tail, "core") && !str_eq(name, NEURON_CORE)) ||
           strstr(tail, "tiles") || resource_is_percent(name);
}

bool resource_counts_accelerators(const char *name) {
    return resource_is_accelerator(name) && !resource_is_measure(name);
}

#define MEMORY(name, unit) name, name "-percentage", unit
#define ASCEND(model) "huawei.com/Ascend" model, MEMORY("huawei.com/Ascend" model "-memory", 1), NULL

const struct sharing *sharing_of(const char *resource) {
    static const struct sharing all[] = {
        {NVIDIA_GPU, MEMORY("nvidia.com/gpumem", 1), "nvidia.com/gpucores"},
        {"volcano.sh/vgpu-number", MEMORY("volcano.sh/vgpu-memory", 1), "volcano.sh/vgpu-cores"},
        {"amd.com/gpu", MEMORY("amd.com/gpumem", 1), "amd.com/gpucores"},
        {"hygon.com/dcunum", MEMORY("hygon.com/dcumem", 1), "hygon.com/dcucores"},
        {"cambricon.com/vmlu", MEMORY("cambricon.com/mlu.smlu.vmemory", 256), "cambricon.com/mlu.smlu.vcore"},
        {"metax-tech.com/sgpu", MEMORY("metax-tech.com/vmemory", 1024), "metax-tech.com/vcore"},
        {"mthreads.com/vgpu", MEMORY("mthreads.com/sgpu-memory", 512), NULL},
        {"kunlunxin.com/vxpu", MEMORY("kunlunxin.com/vxpu-memory", 1), NULL},
        {ASCEND("310P")},
        {ASCEND("910A")},
        {ASCEND("910B2")},
        {ASCEND("910B3")},
        {ASCEND("910B4")},
        {ASCEND("910B4-1")},
        {ASCEND("910C")},
    };
    for (const struct sharing *each = all; each != all + ARRAY_LEN(all); each++)
        if (str_eq(resource, each->devices) || str_eq(resource, each->memory) || str_eq(resource, each->percentage) ||
            str_eq(resource, each->cores))
            return each;
    return NULL;
}
