#include "codec/kinds.h"

#include <ctype.h>

#define FLUX_HELM "helm.toolkit.fluxcd.io/"
#define DRA_VERSIONS \
    { DRA_GROUP "v1", DRA_GROUP "v1beta2", DRA_GROUP "v1beta1" }

const struct kind_info kind_info[KIND_COUNT] = {
    [KIND_POD] = {"Pod", "pods", {"v1"}, .role = ROLE_CHARGED},
    [KIND_NAMESPACE] = {"Namespace", "namespaces", {"v1"}, .role = ROLE_CONFIG, .cluster_scoped = true},
    [KIND_NODE] = {"Node", "nodes", {"v1"}, .role = ROLE_CONFIG, .cluster_scoped = true},
    [KIND_CLASS] =
        {"GPUClass", "gpuclasses", {GPU_API}, .finalizer = "gpu.cozystack.io/class-protection", .cluster_scoped = true},
    [KIND_BUDGET] = {"GPUBudget", "gpubudgets", {BURSAR_API}, .role = ROLE_CONFIG, .cluster_scoped = true},
    [KIND_RELEASE] = {"HelmRelease",
                      "helmreleases",
                      {FLUX_HELM "v2", FLUX_HELM "v2beta2", FLUX_HELM "v2beta1"},
                      .optional = true},
    [KIND_CONFIGMAP] = {"ConfigMap", "configmaps", {"v1"}, .role = ROLE_CONFIG},
    [KIND_CLAIM] = {"GPUClaim", "gpuclaims", {GPU_API}, ROLE_CHARGED, .finalizer = "gpu.cozystack.io/claim-protection"},
    [KIND_DEVICE] =
        {"GPUDevice", "gpudevices", {GPU_API}, ROLE_CHARGED, .finalizer = "gpu.cozystack.io/device-protection"},
    [KIND_VMI] = {"VirtualMachineInstance", "virtualmachineinstances", {KUBEVIRT_API}, ROLE_ADVISORY, .optional = true},
    [KIND_VM] = {"VirtualMachine", "virtualmachines", {KUBEVIRT_API}, ROLE_ADVISORY, .optional = true},
    [KIND_KUBEVIRT] = {"KubeVirt", "kubevirts", {KUBEVIRT_API}, ROLE_ADVISORY, .optional = true},
    [KIND_RESOURCE_CLAIM] = {"ResourceClaim", "resourceclaims", DRA_VERSIONS, ROLE_CHARGED, .optional = true},
    [KIND_DEVICE_CLASS] = {"DeviceClass", "deviceclasses", DRA_VERSIONS, ROLE_CONFIG, .optional = true,
                           .cluster_scoped = true},
    [KIND_CLAIM_TEMPLATE] = {"ResourceClaimTemplate", "resourceclaimtemplates", DRA_VERSIONS, ROLE_REPORTED,
                             .optional = true},
    [KIND_SLICE] = {"ResourceSlice", "resourceslices", DRA_VERSIONS, ROLE_REPORTED, .optional = true,
                    .cluster_scoped = true},
    [KIND_TAINT_RULE] = {"DeviceTaintRule",
                         "devicetaintrules",
                         {DRA_GROUP "v1", DRA_GROUP "v1beta2", DRA_GROUP "v1alpha3"},
                         ROLE_REPORTED,
                         .optional = true,
                         .cluster_scoped = true},
    [KIND_USAGE] = {"GPUUsage", "gpuusages", {BURSAR_API}, ROLE_ADVISORY, .optional = true, .cluster_scoped = true},
    [KIND_BALANCE] = {"GPUBalance", "gpubalances", {BURSAR_API}, ROLE_REPORTED, .optional = true},
    [KIND_POOL_REQUEST] = {"ResourcePoolStatusRequest",
                           "resourcepoolstatusrequests",
                           {BURSAR_API},
                           ROLE_REPORTED,
                           .optional = true,
                           .cluster_scoped = true},
};

enum kind kind_named(const char *name) {
    enum kind kind = 0;
    while (kind < KIND_COUNT && !str_eq(kind_info[kind].name, name))
        kind++;
    return kind;
}

enum kind kind_of_resource(const char *resource) {
    enum kind kind = 0;
    while (kind < KIND_COUNT && !str_eq(kind_info[kind].resource, resource))
        kind++;
    return kind;
}

static void put_segment(struct buf *out, const char *text) {
    buf_putc(out, '/');
    for (const char *at = text; *at; at++) {
        if (isalnum((unsigned char)*at) || *at == '-' || (*at == '.' && *text != '.'))
            buf_putc(out, *at);
        else
            buf_printf(out, "%%%02X", (unsigned char)*at);
    }
}

void kind_path(struct buf *out, const char *api_version, const char *resource, const char *namespace,
               const char *name) {
    buf_printf(out, "/%s/%s", strchr(api_version, '/') ? "apis" : "api", api_version);
    if (namespace) {
        buf_puts(out, "/namespaces");
        put_segment(out, namespace);
    }
    put_segment(out, resource);
    if (name)
        put_segment(out, name);
}
