/* mistakes.c: manifests that ask for a GPU in a way that bursar would not count, and so must not pass in silence. */
#include "base/text.h"
#include "cli/check/check.h"
#include "cluster/device_classes.h"
#include "cluster/pods.h"
#include "codec/pod.h"
#include "codec/resource_claim.h"
#include "model/accelerator.h"
#include "model/key.h"

#define GRADE_PRINTF(check, item, grade, reason, ...) \
    check_grade(check, item, grade, reason, arena_printf((check)->arena, __VA_ARGS__))

/* The field as the manifest has it, cut short. */
static const char *quote(struct check *check, struct gpu_field field) {
    enum { MOST = 80 };
    struct buf text = {0};
    json_put_tree(&text, field.value);
    const char *quoted =
        arena_printf(check->arena, "%.*s: %.*s%s", (int)text_cut(field.key, MOST), field.key,
                     (int)text_cut(buf_text(&text), MOST), buf_text(&text), text.length > MOST ? "..." : "");
    check->arena->failed |= text.failed;
    buf_free(&text);
    return str_or(quoted, "");
}

/* A runtime or a template gets no line of its own, so its GPUs are told where it is used. One may name another. */
// NOLINTNEXTLINE(misc-no-recursion): `depth` limits it.
static void check_references(struct check *check, struct item *item, const struct gpu_fields *fields, int depth) {
    for (const struct gpu_field *each = fields->references;
         depth && each != fields->references + fields->reference_count; each++) {
        const char *name = each->value->valuestring;
        const struct item *used = check->items;
        while (used && !(used->manifest && str_eq(used->workload.name, name) && check_is_template(used->manifest)))
            used = used->hh.next;
        struct gpu_fields its =
            used ? check_find_gpu_fields(check, used->manifest->object, true) : (struct gpu_fields){0};
        if (!used)
            GRADE_PRINTF(check, item, check_names_gpu_hardware(name) ? GRADE_UNKNOWN : GRADE_WARNED, "UnknownKind",
                         "any GPUs of its %s are not counted, as that is not among the manifests", quote(check, *each));
        else if (its.request.value)
            GRADE_PRINTF(check, item, GRADE_UNKNOWN, "UnknownKind",
                         "bursar does not know how many pods it runs from %.64s %.253s, which has %s",
                         used->manifest->kind, name, quote(check, its.request));
        check_references(check, item, &its, depth - 1);
    }
}

/* These operators choose the GPUs for a model themselves. */
static bool implies_gpus(const struct manifest *manifest) {
    return manifest_is(manifest, "Workspace", "kaito.sh/") || manifest_is(manifest, "InferenceSet", "kaito.sh/") ||
           manifest_is(manifest, "InferenceService", "ome.io/");
}

void check_unknown_kind(struct check *check, struct item *item) {
    const struct manifest *manifest = item->manifest;
    if (manifest_is(manifest, "ConfigMap", "v1") &&
        str_eq(decode_meta(manifest->object).name, check->source->settings.policy_configmap))
        check_grade(check, item, GRADE_UNKNOWN, "UnknownKind",
                    "a policy is not read from here; try it with --policy DIR");
    if (check_runs_nothing(manifest))
        return;
    struct gpu_fields fields = check_find_gpu_fields(check, manifest->object, true);
    const char *unknown =
        str_or(arena_printf(check->arena, "bursar does not know what a %.64s of %.128s runs", manifest->kind,
                            *manifest->api_version ? manifest->api_version : "no apiVersion"),
               "");
    if (fields.request.value)
        GRADE_PRINTF(check, item, GRADE_UNKNOWN, "UnknownKind", "%s, and it has %s", unknown,
                     quote(check, fields.request));
    if (implies_gpus(manifest))
        GRADE_PRINTF(check, item, GRADE_UNKNOWN, "UnknownKind", "%s, and its operator chooses GPUs for it", unknown);
    check_references(check, item, &fields, 2);
    if (fields.placement.value)
        GRADE_PRINTF(check, item, GRADE_WARNED, "UnknownKind", "%s; it names no GPU, but seeks their nodes with %s",
                     unknown, quote(check, fields.placement));
}

void check_claim_mistakes(struct check *check, struct item *item, const cJSON *object) {
    const struct engine *engine = offline_engine(check->cluster);
    struct arena arena = {0};
    struct resource_claim claim;
    bool read = resource_claim_decode(object, &arena, &claim);
    for (size_t i = 0;
         read && !device_classes_guard_any(engine_cluster(engine), claim.classes) && i < claim.classes.count; i++) {
        const char *name = claim.classes.items[i];
        if (device_class_is_accelerator(name) ||
            classes_of_device_class(cluster_pricing(engine_cluster(engine))->classes, name))
            GRADE_PRINTF(check, item, GRADE_UNKNOWN, "Unguarded",
                         "no budget can refuse DeviceClass %.253s, as it is not in the chart's dra.deviceClassSuffixes",
                         name);
    }
    check->arena->failed |= !read;
    arena_free(&arena);
}

static bool is_accelerator(const struct engine *engine, const char *resource) {
    return classes_have_resource(cluster_pricing(engine_cluster(engine))->classes, resource) ||
           resource_is_accelerator(resource);
}

/* Kubernetes' own rules for a device, which is never shared or overcommitted. */
static void check_containers(struct check *check, struct item *item, const cJSON *containers) {
    const struct engine *engine = offline_engine(check->cluster);
    const cJSON *container, *amount;
    cJSON_ArrayForEach (container, containers) {
        const cJSON *limits = json_map(container, "resources.limits");
        int64_t milli = 0, limit = 0;
        cJSON_ArrayForEach (amount, limits)
            if (is_accelerator(engine, amount->string) && decode_quantity(amount, ROUND_UP, &milli, NULL) &&
                milli % MILLI)
                GRADE_PRINTF(check, item, GRADE_REFUSED, "Fraction", "Kubernetes takes only whole numbers of %.320s",
                             amount->string);
        cJSON_ArrayForEach (amount, json_map(container, "resources.requests"))
            if (is_accelerator(engine, amount->string) && decode_quantity(amount, ROUND_UP, &milli, NULL) &&
                (!decode_quantity(json_get(limits, amount->string), ROUND_UP, &limit, NULL) || limit != milli))
                GRADE_PRINTF(check, item, GRADE_REFUSED, "RequestWithoutLimit",
                             "Kubernetes takes a request for %.320s only with an equal limit", amount->string);
    }
}

static void check_pod(struct check *check, struct item *item, const cJSON *object) {
    const struct engine *engine = offline_engine(check->cluster);
    struct pod pod;
    check_containers(check, item, json_list(object, "spec.initContainers"));
    check_containers(check, item, json_list(object, "spec.containers"));
    if (!pod_decode(object, check->arena, &pod) || pod.flaw ||
        pods_are_guarded(engine_cluster(engine), pod.facts.amounts))
        return;
    for (size_t i = 0; i < pod.facts.amounts.count; i++)
        if (is_accelerator(engine, pod.facts.amounts.items[i].name))
            GRADE_PRINTF(check, item, GRADE_UNKNOWN, "Unguarded",
                         "no budget can refuse %.320s, as it is not in the chart's resourcePrefixes",
                         pod.facts.amounts.items[i].name);
}

void check_mistakes(struct check *check, struct item *item) {
    const struct workload *workload = &item->workload;
    for (size_t i = 0; i < workload->group_count; i++)
        check_pod(check, item, workload->groups[i].pod);
    struct gpu_fields fields = item->grade || !workload->group_count
                                   ? (struct gpu_fields){0}
                                   : check_find_gpu_fields(check, item->manifest->object, false);
    if (fields.host_access.value && !settings_exempt(&check->source->settings, workload->namespace))
        GRADE_PRINTF(check, item, GRADE_UNKNOWN, "HostDevice",
                     "with %s, it takes GPUs of its node that no budget counts", quote(check, fields.host_access));
    if (fields.request.value)
        GRADE_PRINTF(check, item, GRADE_UNKNOWN, "StrayRequest",
                     "it has %s, but no container's limits or requests have a guarded resource",
                     quote(check, fields.request));
    if (workload->unknown && !workload->suspended)
        check_grade(check, item, GRADE_UNKNOWN, "UnknownKind", workload->unknown);
    if (workload->warning && !workload->suspended)
        check_warn(check, item, "UnknownKind", workload->warning);
    const char *type =
        workload->vmi && !workload->suspended ? json_text(item->manifest->object, "spec.instancetype.name") : NULL;
    if (type)
        GRADE_PRINTF(check, item, check_names_gpu_hardware(type) ? GRADE_UNKNOWN : GRADE_WARNED, "InstanceType",
                     "any GPUs of its instance type %.253s are not counted", type);
}
