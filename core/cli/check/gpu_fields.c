/* gpu_fields.c: finds where a manifest of any kind asks for a GPU, by the shapes that operators give such a request.
 */
#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "cli/check/check.h"
#include "codec/pod.h"
#include "model/accelerator.h"
#include "model/key.h"

#define LIST(...) ((struct strings){(const char *[]){__VA_ARGS__}, ARRAY_LEN(((const char *[]){__VA_ARGS__}))})

/* Whether one of the words, or its plural, stands in a name such as numGPUs, num_gpus or nvidia.com/gpu. */
static bool has_word(const char *name, struct strings words) {
    for (const char *at = str_or(name, ""); *at; at++) {
        bool starts =
            at == name || !isalpha((unsigned char)at[-1]) ||
            (isupper((unsigned char)*at) && (islower((unsigned char)at[-1]) || islower((unsigned char)at[1])));
        for (size_t i = 0; starts && i < words.count; i++) {
            size_t length = strlen(words.items[i]);
            if (strncasecmp(at, words.items[i], length) == 0 &&
                !islower((unsigned char)at[length + (at[length] == 's')]))
                return true;
        }
    }
    return false;
}

static bool matches(const char *text, struct strings patterns) {
    for (size_t i = 0; text && i < patterns.count; i++)
        if (fnmatch(patterns.items[i], text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

static bool speaks_of_gpus(const char *name) {
    return has_word(name, LIST("gpu", "vgpu", "pgpu", "tpu", "npu", "hpu", "accelerator", "neuroncore"));
}

bool check_names_gpu_hardware(const char *text) {
    /* The instance types of Azure, AWS, Google Cloud, Alibaba Cloud and KubeVirt. */
    return matches(text, LIST("Standard_N[CDGV]*", "[pg][2-9]*.*large", "[pg][2-9]*.metal*", "ml.[pg][2-9]*",
                              "gr[6-9]*.*large", "*inf[1-9]*.*large", "*trn[1-9]*.*large", "dl[12]*.*large",
                              "a[2-4]*gpu-*", "g[24]-standard-*", "ct[4-9]*-*t", "ecs.*gn[4-9]*", "gn[1-9]*.*")) ||
           speaks_of_gpus(text) ||
           has_word(text, LIST("nvidia", "cuda", "rocm", "mig", "neuron", "gaudi", "a100", "h100", "h200", "b200",
                               "gb200", "gh200", "v100", "a10g", "l40", "mi250", "mi300"));
}

struct search {
    const struct check *check;
    const char *namespace;
    bool unknown_kind; /* Of a kind that bursar does not know, so that any field may be a request. */
    bool per_node;     /* A DaemonSet that takes the devices is their plugin or their monitor. */
    struct gpu_fields fields;
};

/* Where it stands in the manifest. */
struct position {
    const char *key;  /* For an item of a list, the list's. */
    const cJSON *gpu; /* The nearest field above whose name speaks of GPUs. */
    bool resources;   /* Among limits or requests. */
    bool placement;   /* In a node selector, an affinity or a toleration. */
    bool annotation;
};

static bool names_accelerator(const struct search *search, const char *name) {
    return name_is_resource(name) && strchr(name, '/') &&
           (resource_is_accelerator(name) ||
            resource_is_guarded_accelerator(name, search->check->source->settings.resource_prefixes));
}

static bool is_off(const cJSON *value) {
    const char *text = cJSON_GetStringValue(value);
    return text ? matches(text, LIST("", "0", "0.0", "-1", "false", "no", "none", "off", "disabled", "cpu"))
                : cJSON_IsFalse(value) || cJSON_IsNull(value) || (cJSON_IsNumber(value) && value->valuedouble <= 0);
}

/* As in gpu: {enabled: false, count: 1}, or gpu: {vendor: nvidia, count: 0}. */
static bool is_switched_off(const cJSON *map) {
    for (const cJSON *member = map->child; member; member = member->next)
        if (matches(member->string, LIST("enabled", "enable", "count", "quantity", "num")) && is_off(member))
            return true;
    return false;
}

/* YAML or JSON in a string, such as a patch of a pod's spec or a chart's values. */
static bool embeds_request(const struct search *search, const char *text) {
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, " \t\r\n\"'{},:\\");
        char name[RESOURCE_NAME_MAX + 1] = "";
        memcpy(name, at, length < sizeof name ? length : 0);
        at += length;
        const char *colon = at + strspn(at, "\\\"'");
        if (*colon == ':' && (colon != at || colon[1] == ' ') && names_accelerator(search, name) &&
            colon[1 + strspn(colon + 1, " \\\"'")] != '0')
            return true;
        at += *at != 0;
    }
    return false;
}

static bool is_request(const struct search *search, const cJSON *value, struct position position) {
    const char *text = cJSON_GetStringValue(value);
    int64_t milli;
    if (position.annotation && !decode_quantity(value, ROUND_UP, &milli, NULL) &&
        !str_starts(position.key, "cdi.k8s.io/") &&
        !search->unknown_kind) /* Such as a checksum, or the name of a team. */
        return false;
    if (position.gpu || (position.resources && names_accelerator(search, position.key)))
        return true;
    if (!text || !search->unknown_kind)
        return false;
    if (matches(position.key, LIST("deviceClass*")))
        return device_class_is_accelerator(text);
    if (matches(position.key, LIST("name", "*resource", "*resourceName", "deviceName")) &&
        names_accelerator(search, text))
        return true;
    return matches(position.key, LIST("resourceClaim*Name")) || embeds_request(search, text) ||
           (has_word(position.key,
                     LIST("type", "profile", "flavor", "size", "sku", "shape", "instancetype", "device")) &&
            !strpbrk(text, " /") && check_names_gpu_hardware(text));
}

static void note(struct gpu_field *field, const char *key, const cJSON *value) {
    if (!field->value)
        *field = (struct gpu_field){key, value};
}

static void note_reference(struct gpu_fields *fields, const cJSON *item, const char *key) {
    const cJSON *name = cJSON_IsObject(item) ? json_get(item, "name") : item;
    if (cJSON_IsString(name) && fields->reference_count < ARRAY_LEN(fields->references) &&
        matches(key, LIST("runtime", "*runtimeRef", "*templateRef", "baseRefs", "pipelineRef", "taskRef")))
        fields->references[fields->reference_count++] = (struct gpu_field){key, name};
}

static struct gpu_field variable_in_config_map(const struct search *search, const char *name) {
    for (const struct item *item = search->check->items; name && item; item = item->hh.next) {
        if (!str_eq(item->workload.name, name) || !str_eq(item->workload.namespace, search->namespace) ||
            !item->manifest || !manifest_is(item->manifest, "ConfigMap", "v1"))
            continue;
        const cJSON *entry;
        cJSON_ArrayForEach (entry, json_map(item->manifest->object, "data"))
            if (pod_variable_takes_devices(entry->string, cJSON_GetStringValue(entry)))
                return (struct gpu_field){entry->string, entry};
    }
    return (struct gpu_field){0};
}

/* A variable or a mount that gives a container GPUs which the scheduler knows nothing of. */
static struct gpu_field find_host_access(const struct search *search, const cJSON *item) {
    const char *name = json_text(item, "name"), *text = cJSON_GetStringValue(item);
    if (pod_variable_takes_devices(name, json_text(item, "value")))
        return (struct gpu_field){name, json_get(item, "value")};
    if (str_eq(item->string, "configMapRef"))
        return variable_in_config_map(search, name);
    if (str_eq(item->string, "hostPath") &&
        matches(json_text(item, "path"),
                LIST("/dev/nvidia*", "/dev/dri*", "/dev/kfd", "/dev/accel*", "/dev/neuron*", "/dev/davinci*")))
        return (struct gpu_field){item->string, json_get(item, "path")};
    bool takes = pod_variable_takes_devices(item->string, text) ||
                 (str_eq(item->string, "mountPath") && matches(text, LIST("/var/run/nvidia-container-devices/*")));
    return (struct gpu_field){item->string, takes ? item : NULL};
}

static void look_at_value(struct search *search, const cJSON *value, struct position position) {
    if (is_off(value))
        return;
    if (position.placement) {
        if (position.gpu || check_names_gpu_hardware(cJSON_GetStringValue(value)))
            note(&search->fields.placement, position.key, value);
    } else if (is_request(search, value, position)) {
        note(&search->fields.request, position.gpu ? position.gpu->string : position.key,
             position.gpu ? position.gpu : value);
    }
}

static bool is_other_device(const char *key) {
    return strchr(key, '/') && name_is_of_other_device(key);
}

/* What only names, selects or describes an object asks for nothing. */
static void look(struct search *search, const cJSON *tree, struct position above) { // NOLINT(misc-no-recursion)
    for (const cJSON *item = tree->child; item; item = item->next) {
        struct position position = above;
        position.key = str_or(item->string, above.key);
        if (matches(item->string, LIST("labels", "selector", "status", "managedFields", "ownerReferences",
                                       "*/last-applied-configuration", "*description*")))
            continue;
        position.placement |= matches(item->string, LIST("*selector", "affinity", "tolerations"));
        position.annotation |= str_eq(item->string, "annotations");
        position.gpu = speaks_of_gpus(item->string) && !is_other_device(item->string) ? item : position.gpu;
        struct gpu_field host_access = search->per_node ? (struct gpu_field){0} : find_host_access(search, item);
        note(search->unknown_kind ? &search->fields.request : &search->fields.host_access, host_access.key,
             host_access.value);
        if (search->unknown_kind)
            note_reference(&search->fields, item, position.key);
        if (!cJSON_IsObject(item) && !cJSON_IsArray(item)) {
            look_at_value(search, item, position);
        } else if (!position.gpu || !is_switched_off(item)) {
            position.resources = has_word(position.key, LIST("limit", "request", "resource"));
            look(search, item, position);
        }
    }
}

struct gpu_fields check_find_gpu_fields(const struct check *check, const cJSON *object, bool unknown_kind) {
    struct search search = {check, decode_meta(object).namespace, .unknown_kind = unknown_kind,
                            str_eq(json_text(object, "kind"), "DaemonSet")};
    look(&search, object, (struct position){.key = ""});
    return search.fields;
}

/* Kubernetes' own kinds that are in no table run no pods. One with the spec of a pod or a LimitRange is misspelled, or
 * of another version.
 */
static bool is_built_in(const struct manifest *manifest) {
    const cJSON *spec = json_get(manifest->object, "spec");
    return *manifest->api_version &&
           (!strchr(manifest->api_version, '.') ||
            matches(manifest->api_version,
                    LIST("rbac.authorization.k8s.io/*", "networking.k8s.io/*", "scheduling.k8s.io/*",
                         "storage.k8s.io/*", "node.k8s.io/*", "apiextensions.k8s.io/*",
                         "admissionregistration.k8s.io/*", (DRA_GROUP "*")))) &&
           !json_get(spec, "template") && !json_get(spec, "jobTemplate") && !json_get(spec, "containers") &&
           !json_get(spec, "devices") && (!json_get(spec, "limits") || str_eq(manifest->kind, "LimitRange"));
}

/* A kind's last word says what it is: rules and settings, a pattern for other objects, or nodes and their software. */
bool check_runs_nothing(const struct manifest *manifest) {
    if (json_get(manifest->object, "objects") ||
        matches(manifest->kind, LIST("DeploymentConfig", "BuildConfig", "VirtualMachinePool")))
        return false;
    return is_built_in(manifest) ||
           matches(manifest->kind,
                   LIST("*Queue", "*Flavor", "*Cohort", "*Quota", "*Policy", "*Rule", "*Constraint", "*Binding",
                        "*Config", "?*Configuration", "*Parameters", "*Profile", "*Class", "*Definition", "*Monitor",
                        "*Monitoring", "*Dashboard", "*PodGroup", "*Composition", "*ServiceVersion", "*Template",
                        "*ServingRuntime", "*TrainingRuntime", "*Instancetype", "*Preference", "*NodePool",
                        "*NodeGroup", "*NodeClaim", "*Provisioner", "*MachinePool", "MachineSet", "MachineDeployment",
                        "*Plugin", "*Driver", "ComputeDomain", "ProvisioningRequest")) ||
           (str_starts(manifest->api_version, "tekton.dev/") && matches(manifest->kind, LIST("Task", "Pipeline")));
}

bool check_is_template(const struct manifest *manifest) {
    return matches(manifest->kind, LIST("*Template", "*Runtime", "*Config", "Task", "Pipeline"));
}
