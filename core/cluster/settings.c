#include "cluster/settings.h"

#include "base/clock.h"

struct settings settings_default(void) {
    static const char *prefixes[] = {
        "nvidia.com/",
        "amd.com/",
        "gpu.intel.com/",
        "habana.ai/",
        "aws.amazon.com/neuron",
        "google.com/tpu",
        "cloud-tpus.google.com/",
        "intel.com/gpu",
        "intel.com/gaudi",
        "npu.intel.com/",
        "huawei.com/Ascend",
        "huawei.com/npu",
        "volcano.sh/vgpu-",
        "volcano.sh/gpu-",
        "koordinator.sh/gpu",
        "aliyun.com/gpu",
        "tencent.com/vcuda-",
        "tke.cloud.tencent.com/qgpu-",
        "birentech.com/",
        "c600.graphcore.ai/",
        "cambricon.com/",
        "dcu.com/",
        "enflame.com/",
        "furiosa.ai/",
        "hygon.com/",
        "ibm.com/spyre",
        "iluvatar.ai/",
        "iluvatar.com/",
        "kunlunxin.com/",
        "metax-tech.com/",
        "mthreads.com/",
        "qualcomm.com/qaic",
        "rebellions.ai/",
        "tenstorrent.com/",
        "vastaitech.com/",
    };
    static const char *admin_groups[] = {"system:masters", "kubeadm:cluster-admins"};
    /* The commands and the specs play KubeVirt under this name. The operator has no such default. */
    static const char *launcher_creators[] = {"system:serviceaccount:kubevirt:kubevirt-controller"};
    static const char *suffixes[] = {"nvidia.com",      "gpu.amd.com",       "gpu.intel.com",  "gpu-vfio.intel.com",
                                     "gaudi.intel.com", "neuron.aws.com",    "tpu.google.com", "npu.huawei.com",
                                     "npu.furiosa.ai",  "npu.rebellions.ai", "spyre.ibm.com",  "tenstorrent.com",
                                     "project-hami.io"};
    static const char *scheduler_users[] = {"system:kube-scheduler"};
    return (struct settings){
        .namespace = "bursar-system",
        .policy_configmap = POLICY_CONFIGMAP,
        .time_zone = "UTC",
        .resource_prefixes = {prefixes, ARRAY_LEN(prefixes)},
        .enforcement = ENFORCE_DENY,
        .claims = true,
        .dra = true,
        .device_class_suffixes = {suffixes, ARRAY_LEN(suffixes)},
        .scheduler_users = {scheduler_users, ARRAY_LEN(scheduler_users)},
        .operator_user = "system:serviceaccount:bursar-system:bursar",
        .admin_groups = {admin_groups, ARRAY_LEN(admin_groups)},
        .launcher_creators = {launcher_creators, ARRAY_LEN(launcher_creators)},
        .usage_interval_ms = 5 * MINUTE_MS,
        .usage_retention_months = 13,
        .lost_grace_ms = 5 * MINUTE_MS,
        .attach_grace_ms = 2 * MINUTE_MS,
        .list_grace_ms = MINUTE_MS,
        .refusal_grace_ms = MINUTE_MS,
        .reject_for_ms = 10 * MINUTE_MS,
        .starve_after_ms = 10 * MINUTE_MS,
        .gang_timeout_ms = 5 * MINUTE_MS,
        .eviction_deadline_ms = 5 * MINUTE_MS,
        .queue_starve_after_ms = INT64_C(24) * HOUR_MS,
    };
}

bool settings_exempt(const struct settings *settings, const char *namespace) {
    return str_eq(namespace, "kube-system") || str_eq(namespace, settings->namespace);
}

const char *settings_partition_attribute(const struct settings *settings, const char *driver) {
    size_t length = strlen(driver);
    for (size_t i = settings->partition_attributes.count; i-- > 0;) {
        const char *pair = settings->partition_attributes.items[i];
        if (str_starts(pair, driver) && pair[length] == '=')
            return pair[length + 1] ? pair + length + 1 : NULL;
    }
    return str_eq(driver, "gpu.nvidia.com") ? "gpu.nvidia.com/profile" : NULL;
}
