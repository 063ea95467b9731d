#include "cli/shared/source.h"

#include <sys/stat.h>

#include "cli/shared/install.h"
#include "cli/shared/lists.h"
#include "cli/shared/settings_flags.h"
#include "model/names.h"

static const struct resource CONFIGMAPS = {"ConfigMap", "configmaps", {"v1"}};

struct flag *source_flags(struct source *source) {
    static const char *overridable[] = {"time-zone", "enforcement", "policy-settings", "resource-prefix", "cozystack"};
    const struct flag own[] = {
        {"kubeconfig", FLAG_TEXT, &source->kubeconfig.path, "FILE",
         "Default: KUBECONFIG, else ~/.kube/config, as in kubectl."},
        {"context", FLAG_TEXT, &source->kubeconfig.context, "NAME", "The kubeconfig's context."},
        {"operator-namespace", FLAG_TEXT, &source->operator_namespace, "NAME",
         "Where bursar is installed. Default: wherever its settings are found, else bursar-system."},
        {"from", FLAG_LIST, &source->from, "FILE|DIR|-",
         "Read the cluster from manifests or saved `kubectl get` output. May be repeated."},
        {"policy", FLAG_TEXT, &source->policy_dir, "DIR", "Use this folder of Lua in place of the operator's policy."},
        {"at", FLAG_TEXT, &source->at, "TIME", "The time to assume, as in 2027-03-01T09:00:00Z. Default: now."},
    };
    memcpy(source->flags, own, sizeof own);
    struct flag *next = source->flags + ARRAY_LEN(own);
    struct settings_flags shared = {0};
    struct settings unused;
    for (const struct flag *flag = settings_flags(&shared, &unused); flag->name; flag++)
        if (strings_have((struct strings){overridable, ARRAY_LEN(overridable)}, flag->name))
            *next++ = (struct flag){flag->name, FLAG_FORWARD, &source->overrides, flag->value_name,
                                    "In place of the operator's setting: see `bursar help serve`."};
    return source->flags;
}

struct flag *source_first_flags(struct source *source, enum source_flag_count count) {
    source_flags(source)[count] = (struct flag){0};
    return source->flags;
}

static bool noting_refusal(struct source *source, bool ok) {
    source->forbidden = !ok && source->remote && remote_status(source->remote) == 403;
    return ok;
}

bool source_read_files(struct source *source, const char *word, manifest_fn *each, void *context, struct error *err) {
    for (size_t i = 0; i < source->from.count; i++)
        if (!manifests_search(source->from.items[i], word, each, context, err))
            return false;
    return true;
}

bool source_keep(const struct manifest *manifest, const char *namespace, struct arena *arena, const cJSON **object,
                 struct error *err) {
    manifest = manifest_keep(manifest, namespace, arena);
    *object = manifest ? manifest->object : NULL;
    return manifest || error_no_memory(err);
}

/* The ConfigMaps that may be the operator's. Which they are is known only once its settings have been seen. */
struct candidates {
    struct source *source;
    const cJSON **maps;
    size_t count;
};

static bool has_lua(const cJSON *map) {
    const cJSON *files = json_map(map, "data"), *file;
    cJSON_ArrayForEach (file, files) {
        if (str_ends(file->string, ".lua"))
            return true;
    }
    return false;
}

static bool keep_candidate(void *context, const struct manifest *manifest, struct error *err) {
    struct candidates *found = context;
    struct arena *arena = &found->source->arena;
    if (!manifest_is(manifest, CONFIGMAPS.kind, "v1") ||
        !(str_starts(str_or(json_text(manifest->object, "metadata.name"), ""), "bursar-") || has_lua(manifest->object)))
        return true;
    const cJSON *map;
    return source_keep(manifest, NULL, arena, &map, err) &&
           (LIST_APPEND(arena, found->maps, found->count, map) || error_no_memory(err));
}

/* The last one wins, as with any object. A NULL namespace is any. */
static const cJSON *candidate(const struct candidates *found, const char *namespace, const char *name) {
    for (size_t i = found->count; i-- > 0;) {
        const char *own = json_text(found->maps[i], "metadata.namespace");
        if (str_eq(json_text(found->maps[i], "metadata.name"), name) && (!namespace || !own || str_eq(own, namespace)))
            return found->maps[i];
    }
    return NULL;
}

static bool get_map(struct candidates *found, const char *name, const cJSON **map, struct error *err) {
    struct source *source = found->source;
    *map = candidate(found, source->settings.namespace, name);
    return !source->remote ||
           source_get(source, &CONFIGMAPS, source->settings.namespace, name, &source->arena, map, err);
}

static bool find_settings(struct candidates *found, struct error *err) {
    struct source *source = found->source;
    if (!source_read_files(source, CONFIGMAPS.kind, keep_candidate, found, err) ||
        !get_map(found, SETTINGS_CONFIGMAP, &source->settings_map, err))
        return false;
    if (source->settings_map || source->operator_namespace)
        return true;
    const cJSON *map = candidate(found, NULL, SETTINGS_CONFIGMAP);
    const char *elsewhere = source->remote
                                ? install_namespace(source->remote, &source->arena)
                                : json_text(map ? map : candidate(found, NULL, POLICY_CONFIGMAP), "metadata.namespace");
    source->settings.namespace = str_or(elsewhere, source->settings.namespace);
    return !elsewhere || get_map(found, SETTINGS_CONFIGMAP, &source->settings_map, err);
}

static bool apply_arguments(struct source *source, struct strings arguments, struct error *err) {
    struct settings_flags flags = {0};
    return flags_parse_known(settings_flags(&flags, &source->settings), arguments, &source->arena, err) &&
           settings_flags_apply(&flags, &source->settings, &source->arena, err);
}

static bool apply_settings_map(struct source *source, struct error *err) {
    const char *text = str_or(json_text(source->settings_map, "data.args"), "");
    const cJSON *list = json_parse(&source->arena, text, strlen(text), NULL), *item;
    struct strings arguments = {0};
    cJSON_ArrayForEach (item, list)
        if (cJSON_IsString(item) && !strings_add(&arguments, item->valuestring, &source->arena))
            return error_no_memory(err);
    if (!cJSON_IsArray(list) || arguments.count != json_count(list))
        return error_set(err, "data.args is not a JSON list of strings");
    return apply_arguments(source, arguments, err);
}

bool source_open(struct source *source, struct error *err) {
    struct settings *settings = &source->settings;
    *settings = settings_default();
    source->namespace = "default";
    source->now_ms = clock_now().unix_ms;
    if (source->at && !timestamp_parse(source->at, &source->now_ms))
        return error_set(err, "--at: want a time such as 2027-03-01T09:00:00Z, got \"%.64s\"", source->at);
    if (source->operator_namespace && !name_is_label(source->operator_namespace))
        return error_set(err, "--operator-namespace: \"%.64s\" is not a namespace's name", source->operator_namespace);
    settings->namespace = str_or(source->operator_namespace, settings->namespace);
    if (!apply_arguments(source, source->overrides, err))
        return false;
    struct stat about;
    for (size_t i = 0; i < source->from.count; i++)
        if (stat(source->from.items[i], &about) == 0 && S_ISREG(about.st_mode) && about.st_size == 0)
            return error_set(err, "%s: it is empty, as a failed `kubectl get` leaves it", source->from.items[i]);
    if (!source->from.count) {
        source->remote = remote_open(source->kubeconfig, err);
        if (!source->remote)
            return false;
        source->namespace = str_or(remote_config(source->remote)->namespace, source->namespace);
    }
    struct candidates found = {.source = source};
    if (!find_settings(&found, err))
        return false;
    if (source->settings_map && !apply_settings_map(source, err))
        return error_wrap(err, "ConfigMap " SETTINGS_CONFIGMAP);
    return apply_arguments(source, source->overrides, err) &&
           get_map(&found, settings->policy_configmap, &source->policy_map, err) &&
           get_map(&found, POLICY_LAST_GOOD_CONFIGMAP, &source->last_good_map, err) &&
           get_map(&found, PARENTS_CONFIGMAP, &source->parents_map, err) &&
           get_map(&found, PRICES_CONFIGMAP, &source->prices_map, err);
}

void source_close(struct source *source) {
    offline_free(source->first == source->cluster ? NULL : source->first);
    offline_free(source->cluster);
    index_free(&source->related);
    remote_close(source->remote);
    index_free(&source->pod_defaults.lists);
    arena_free(&source->arena);
}

struct search {
    const struct source *source;
    const struct resource *resource;
    struct listing listing;
};

static bool pass_if_listed(void *context, const struct manifest *manifest, struct error *err) {
    const struct search *search = context;
    const char *wanted = search->listing.namespace, *own = json_text(manifest->object, "metadata.namespace");
    if (!manifest_is(manifest, search->resource->kind, search->resource->versions[0]) ||
        (wanted && !str_eq(wanted, own && *own ? own : search->source->namespace)))
        return true;
    struct arena arena = {0};
    if (wanted && !str_eq(wanted, own))
        manifest = manifest_keep(manifest, wanted, &arena);
    bool ok = manifest ? search->listing.each(search->listing.context, manifest, err) : error_no_memory(err);
    arena_free(&arena);
    return ok;
}

bool source_list(struct source *source, const struct resource *resource, struct listing listing, struct error *err) {
    return source->remote ? noting_refusal(source, remote_list(source->remote, resource, listing, err))
                          : source_read_files(source, resource->kind, pass_if_listed,
                                              &(struct search){source, resource, listing}, err);
}

struct wanted {
    const char *name;
    struct arena *arena;
    const cJSON **object;
};

static bool keep_if_named(void *context, const struct manifest *manifest, struct error *err) {
    const struct wanted *wanted = context;
    return !str_eq(json_text(manifest->object, "metadata.name"), wanted->name) ||
           source_keep(manifest, NULL, wanted->arena, wanted->object, err);
}

bool source_get(struct source *source, const struct resource *resource, const char *namespace, const char *name,
                struct arena *arena, const cJSON **object, struct error *err) {
    *object = NULL;
    struct listing listing = {namespace, .each = keep_if_named, .context = &(struct wanted){name, arena, object}};
    return source->remote
               ? noting_refusal(source, remote_get(source->remote, resource, namespace, name, arena, object, err))
               : source_list(source, resource, listing, err);
}
