#include "cli/shared/quotas.h"

#include "cli/shared/lists.h"
#include "codec/fields.h"
#include "model/device_class.h"
#include "model/key.h"

const struct resource QUOTA_KINDS[] = {{"ResourceQuota", "resourcequotas", {"v1"}}, {0}};

/* Kubernetes counts an extended resource only under `requests.`. */
static bool counts_gpus(const struct settings *settings, const char *spelling, struct key *key) {
    if (!key_parse(spelling, key, NULL))
        return false;
    if (key->type == KEY_RESOURCE)
        return str_starts(spelling, "requests.") &&
               resource_is_guarded_accelerator(key->name, settings->resource_prefixes);
    if (key->type != KEY_DEVICE_CLASS || !settings->dra)
        return false;
    struct key class = *key;
    class.name[strlen(class.name) - strlen(KEY_DEVICE_CLASS_SUFFIX)] = '\0';
    return device_class_is_guarded_accelerator(class.name, settings->device_class_suffixes);
}

bool quotas_add(struct quotas *quotas, struct source *source, const struct manifest *manifest, struct error *err) {
    if (!manifest_is(manifest, "ResourceQuota", "v1"))
        return true;
    struct arena *arena = &source->arena;
    const cJSON *object = manifest->object, *hard;
    cJSON_ArrayForEach (hard, json_map(object, "spec.hard")) {
        struct key key;
        if (!counts_gpus(&source->settings, hard->string, &key))
            continue;
        struct quota quota = {decode_text(object, "metadata.namespace", source->namespace, arena),
                              decode_text(object, "metadata.name", "", arena), arena_strdup(arena, hard->string),
                              arena_strdup(arena, key.name),
                              .scoped = json_count(json_list(object, "spec.scopes")) ||
                                        json_count(json_list(object, "spec.scopeSelector.matchExpressions"))};
        if (!decode_quantity(hard, ROUND_DOWN, &quota.milli, err))
            return error_wrap(err, "ResourceQuota %s: %s", str_or(quota.name, ""), hard->string);
        if (!LIST_APPEND(arena, quotas->items, quotas->count, quota) || arena->failed)
            return error_no_memory(err);
    }
    return true;
}
