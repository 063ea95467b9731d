/* check_doubt.c: manifests that speak of a GPU in a way that bursar would not count, and so must not pass in silence.
 */
#include <strings.h>

#include "cli/check.h"
#include "codec/pod.h"

static bool has_any(const char *text, struct strings words) {
    for (size_t i = 0; i < words.count; i++)
        if (strcasestr(text, words.items[i]))
            return true;
    return false;
}

static bool is_about_devices(const struct settings *settings, const char *text) {
    static const char *words[] = {"gpu", "nvidia", "accelerator", "resourceClaim", "deviceClass"};
    return text && (has_any(text, (struct strings){words, ARRAY_LEN(words)}) ||
                    has_any(text, settings->resource_prefixes) || has_any(text, settings->device_class_suffixes));
}

/* The first key or text that speaks of a GPU. What only names or selects an object asks for nothing. */
static const char *find_mention(const struct settings *settings, const cJSON *tree) { // NOLINT(misc-no-recursion)
    static const char *naming[] = {"name", "namespace", "labels", "matchLabels", "selector", "status"};
    for (const cJSON *item = tree->child; item; item = item->next) {
        const char *text = cJSON_GetStringValue(item), *found = NULL;
        if (strings_have((struct strings){naming, ARRAY_LEN(naming)}, item->string))
            found = text && strchr(text, '/') && is_about_devices(settings, text) ? text : NULL;
        else if (is_about_devices(settings, item->string))
            found = item->string;
        else
            found = is_about_devices(settings, text) ? text : find_mention(settings, item);
        if (found)
            return found;
    }
    return NULL;
}

bool check_mentions_devices(const struct check *check, const cJSON *object) {
    return find_mention(&check->source.settings, object) != NULL;
}

/* Kubernetes' own kinds that are in no table run no pods. One with a pod's spec is misspelled, or of another version.
 */
static bool is_inert(const struct manifest *manifest) {
    const cJSON *spec = json_get(manifest->object, "spec");
    static const char *groups[] = {"rbac.authorization.k8s.io/",
                                   "networking.k8s.io/",
                                   "scheduling.k8s.io/",
                                   "storage.k8s.io/",
                                   "node.k8s.io/",
                                   "apiextensions.k8s.io/",
                                   "admissionregistration.k8s.io/",
                                   DRA_GROUP};
    bool built_in = *manifest->api_version && !strchr(manifest->api_version, '.');
    for (size_t i = 0; i < ARRAY_LEN(groups); i++)
        built_in |= str_starts(manifest->api_version, groups[i]);
    return built_in && !json_get(manifest->object, "objects") && !json_get(spec, "template") &&
           !json_get(spec, "jobTemplate") && !json_get(spec, "containers") && !json_get(spec, "devices");
}

void check_doubt_stranger(struct check *check, struct item *item) {
    const struct manifest *manifest = item->manifest;
    const char *mention = is_inert(manifest) ? NULL : find_mention(&check->source.settings, manifest->object);
    if (manifest_is(manifest, "ConfigMap", "v1") &&
        str_eq(decode_meta(manifest->object).name, check->source.settings.policy_configmap))
        check_grade(check, item, GRADE_UNKNOWN, "UnknownKind",
                    "a policy is not read from here; try it with --policy DIR");
    else if (mention)
        check_grade(
            check, item, GRADE_UNKNOWN, "UnknownKind",
            arena_printf(check->arena, "bursar does not know what a %.64s of %.128s runs, and it mentions \"%.64s\"",
                         manifest->kind, *manifest->api_version ? manifest->api_version : "no apiVersion", mention));
}

/* A key such as nvidia.com/gpu or nvidia/gpu with an amount, outside any selector. */
static const char *find_stray_request(const cJSON *tree) { // NOLINT(misc-no-recursion): parsed JSON's depth is limited.
    const char *found = NULL;
    for (const cJSON *item = tree->child; item && !found; item = item->next) {
        int64_t milli = 0;
        if (item->string && str_ends(item->string, "/gpu") && decode_quantity(item, ROUND_UP, &milli, NULL) && milli)
            found = item->string;
        else if (!str_eq(item->string, "nodeSelector") && !str_eq(item->string, "metadata"))
            found = find_stray_request(item);
    }
    return found;
}

void check_doubt(struct check *check, struct item *item) {
    const struct workload *workload = &item->workload;
    const char *stray = item->grade ? NULL : find_stray_request(item->manifest->object);
    if (stray)
        check_grade(check, item, GRADE_UNKNOWN, "StrayRequest",
                    arena_printf(check->arena,
                                 "it names %.64s, but no container's limits or requests have a guarded resource",
                                 stray));
    const char *type =
        workload->vmi && !workload->suspended ? json_text(item->manifest->object, "spec.instancetype.name") : NULL;
    if (type)
        check_grade(check, item, strstr(type, "gpu") || str_starts(type, "gn") ? GRADE_UNKNOWN : GRADE_WARNED,
                    "InstanceType",
                    arena_printf(check->arena, "any GPUs of its instance type %.253s are not counted", type));
    for (size_t i = 0; i < workload->group_count; i++) {
        struct pod pod;
        bool read = pod_decode(workload->groups[i].pod, check->arena, &pod) && !pod.flaw;
        for (size_t j = 0; read && j < pod.facts.amounts.count; j++)
            if (pod.facts.amounts.items[j].milli % MILLI)
                check_grade(check, item, GRADE_REFUSED, "Fraction",
                            arena_printf(check->arena, "Kubernetes takes only whole numbers of %s",
                                         pod.facts.amounts.items[j].name));
    }
}
