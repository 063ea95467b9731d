#include "cli/source.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/index.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/settings_flags.h"
#include "model/names.h"

enum { CLUSTER_FLAGS = 3, MAX_POLICY_FILE = 1 << 20 };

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

struct flag *source_cluster_flags(struct source *source) {
    source_flags(source)[CLUSTER_FLAGS] = (struct flag){0};
    return source->flags;
}

static bool noting_refusal(struct source *source, bool ok) {
    source->forbidden = !ok && source->remote && remote_status(source->remote) == 403;
    return ok;
}

static bool read_files(struct source *source, const char *word, manifest_fn *each, void *context, struct error *err) {
    for (size_t i = 0; i < source->from.count; i++)
        if (!manifests_search(source->from.items[i], word, each, context, err))
            return false;
    return true;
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
    const struct manifest *kept = manifest_keep(manifest, NULL, arena);
    found->maps = ARENA_GROW(arena, found->maps, found->count);
    if (!kept || !found->maps)
        return error_no_memory(err);
    found->maps[found->count++] = kept->object;
    return true;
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

/* Anyone can make a ConfigMap of our name, but only an administrator the webhook configuration. */
static const char *namespace_of_webhooks(struct source *source) {
    static const struct resource webhooks = {
        "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", {"admissionregistration.k8s.io/v1"}};
    const cJSON *object = NULL;
    remote_get(source->remote, &webhooks, NULL, "bursar", &source->arena, &object, NULL);
    const cJSON *list = json_list(object, "webhooks");
    return list ? json_text(list->child, "clientConfig.service.namespace") : NULL;
}

static bool find_settings(struct candidates *found, struct error *err) {
    struct source *source = found->source;
    if (!read_files(source, CONFIGMAPS.kind, keep_candidate, found, err) ||
        !get_map(found, SETTINGS_CONFIGMAP, &source->settings_map, err))
        return false;
    if (source->settings_map || source->operator_namespace)
        return true;
    const cJSON *map = candidate(found, NULL, SETTINGS_CONFIGMAP);
    const char *elsewhere = source->remote
                                ? namespace_of_webhooks(source)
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
    struct strings arguments = {ARENA_NEW(&source->arena, const char *, json_count(list)), 0};
    if (!arguments.items)
        return error_no_memory(err);
    cJSON_ArrayForEach (item, list) {
        if (cJSON_IsString(item))
            arguments.items[arguments.count++] = item->valuestring;
    }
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
           get_map(&found, POLICY_LAST_GOOD_CONFIGMAP, &source->last_good_map, err);
}

void source_close(struct source *source) {
    remote_close(source->remote);
    arena_free(&source->arena);
    source->remote = NULL;
}

static int is_policy_file(const struct dirent *entry) {
    return *entry->d_name != '.' && str_ends(entry->d_name, ".lua") && !str_ends(entry->d_name, "_spec.lua");
}

static bool read_policy_file(const char *dir, const char *name, struct arena *arena, struct label *file,
                             struct error *err) {
    struct buf text = {0};
    const char *path = arena_printf(arena, "%s/%s", dir, name);
    bool ok = path ? file_read(path, MAX_POLICY_FILE, &text, err) : error_no_memory(err);
    for (size_t at = 0, line = 1, length; ok && at < text.length; at += length) {
        length = text.data[at] ? text_char_length(text.data + at) : 0;
        line += text.data[at] == '\n';
        if (!length)
            ok = error_set(err, "%s:%zu: it is not UTF-8 text; save it as UTF-8", path, line);
    }
    for (const char *at = name; ok && *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            ok = error_set(err, "%s: a ConfigMap takes only names of letters, digits, '-', '_' and '.'", path);
    *file = (struct label){arena_strdup(arena, name), arena_strdup(arena, buf_text(&text))};
    buf_free(&text);
    return ok;
}

bool policy_dir_read(const char *dir, struct arena *arena, struct labels *files, struct error *err) {
    struct dirent **entries;
    int count = scandir(dir, &entries, is_policy_file, alphasort);
    if (count < 0)
        return error_set(err, "%s: %s", dir, strerror(errno));
    *files = (struct labels){ARENA_NEW(arena, struct label, (size_t)count), (size_t)count};
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && (!files->items || read_policy_file(dir, entries[i]->d_name, arena, &files->items[i], err));
        free(entries[i]);
    }
    free(entries);
    return ok && (!arena->failed || error_no_memory(err));
}

struct offline *source_new_cluster(struct source *source, const char *policy_dir, struct error *err) {
    struct labels files = {0};
    source->forbidden = false;
    if (policy_dir && !policy_dir_read(policy_dir, &source->arena, &files, err))
        return NULL;
    struct offline *cluster = offline_new(&source->settings, files, source->now_ms, err);
    if (!cluster && policy_dir)
        error_wrap(err, "the policy in %s does not load", policy_dir);
    if (!cluster || policy_dir || offline_adopt_policy(cluster, source->policy_map, source->last_good_map, err))
        return cluster;
    offline_free(cluster);
    return NULL;
}

enum kind source_kind_of(const struct source *source, const struct manifest *manifest) {
    enum kind kind = kind_named(manifest->kind);
    return kind != KIND_COUNT && offline_takes(&source->settings, kind) &&
                   manifest_is(manifest, manifest->kind, kind_info[kind].versions[0])
               ? kind
               : KIND_COUNT;
}

struct filling {
    struct source *source;
    struct source_query query;
    struct offline *const *clusters;
    size_t count;
    struct arena arena;
    struct index namespaces; /* Those that the clusters have. */
    int64_t metered_ms;      /* The latest meteredUntil. */
    bool charged;            /* Some object of a kind that is charged was seen. */
};

static bool put_in_all(struct filling *filling, const cJSON *object, struct error *err) {
    for (size_t i = 0; i < filling->count; i++)
        if (!offline_put(filling->clusters[i], object, err))
            return false;
    return true;
}

/* A namespace exists from its first mention. Its own manifest replaces the bare one, should that come later. */
static bool note_namespace(struct filling *filling, const char *name, bool defined, struct error *err) {
    if (index_find(&filling->namespaces, NULL, name))
        return true;
    if (!name_is_label(name))
        return error_set(err, "\"%.64s\" is not a namespace's name", name);
    struct arena *arena = &filling->arena;
    struct index_key *key = ARENA_NEW(arena, struct index_key, 1);
    if (!key || !(key->name = arena_strdup(arena, name)) || !index_add(&filling->namespaces, key))
        return error_no_memory(err);
    cJSON own = {.type = cJSON_String, .string = "name", .valuestring = (char *)name};
    cJSON metadata = {.type = cJSON_Object, .string = "metadata", .child = &own};
    cJSON kind = {&metadata, .type = cJSON_String, .string = "kind", .valuestring = "Namespace"};
    return defined || put_in_all(filling, &(cJSON){.type = cJSON_Object, .child = &kind}, err);
}

static bool is_extra(const struct resource *extra, const struct manifest *manifest) {
    for (; extra && extra->kind; extra++)
        if (manifest_is(manifest, extra->kind, extra->versions[0]))
            return true;
    return false;
}

/* A kind that no API server would take is a mistake, and skipping it would leave its GPUs uncounted. */
static bool check_spelling(const char *name, struct error *err) {
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (strcasecmp(name, kind_info[kind].name) == 0 && !str_eq(name, kind_info[kind].name))
            return error_set(err, "there is no kind \"%s\"; did you mean %s?", name, kind_info[kind].name);
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '-')
            return error_set(err, "\"%.64s\" cannot be a kind", name);
    return true;
}

static bool take(void *context, const struct manifest *manifest, struct error *err) {
    struct filling *filling = context;
    const struct source_query *query = &filling->query;
    enum kind kind = source_kind_of(filling->source, manifest);
    bool stored = kind != KIND_COUNT && !(query->without & KIND_BIT(kind)), ok = true;
    if (kind == KIND_COUNT && !check_spelling(manifest->kind, err))
        return false;
    bool wanted = stored || is_extra(query->extra, manifest);
    struct arena arena = {0};
    const char *namespace = str_or(json_text(manifest->object, "metadata.namespace"), "");
    if (kind != KIND_COUNT && manifest->file && offline_needs_namespace(kind)) {
        if (!*namespace)
            manifest = manifest_keep(manifest, namespace = filling->source->namespace, &arena);
        ok = manifest ? note_namespace(filling, namespace, false, err) : error_no_memory(err);
    }
    int64_t until;
    if (manifest && stored && kind == KIND_USAGE &&
        timestamp_parse(json_text(manifest->object, "spec.meteredUntil"), &until))
        filling->metered_ms = max64(filling->metered_ms, until);
    filling->charged |= stored && kind_info[kind].role == ROLE_CHARGED;
    ok = ok && manifest && (!stored || put_in_all(filling, manifest->object, err)) &&
         (kind != KIND_NAMESPACE || !stored ||
          note_namespace(filling, json_text(manifest->object, "metadata.name"), true, err)) &&
         (!wanted || !query->see || query->see(query->context, manifest, err));
    arena_free(&arena);
    return ok;
}

static bool list_all(struct filling *filling, struct error *err) {
    struct source *source = filling->source;
    struct listing listing = {.each = take, .context = filling};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct resource resource = resource_of(kind);
        if (offline_takes(&source->settings, kind) && !(filling->query.without & KIND_BIT(kind)) &&
            !source_list(source, &resource, listing, err))
            return false;
    }
    for (const struct resource *extra = filling->query.extra; extra && extra->kind; extra++)
        if (!source_list(source, extra, listing, err))
            return false;
    return true;
}

bool source_fill(struct source *source, const struct source_query *query, struct offline *const *clusters, size_t count,
                 struct error *err) {
    struct filling filling = {source, query ? *query : (struct source_query){0}, clusters, .count = count};
    bool ok = source->remote ? list_all(&filling, err) : read_files(source, NULL, take, &filling, err);
    for (size_t i = 0; ok && i < count; i++)
        while (offline_step(clusters[i])) {
        }
    if (ok && !source->remote && !source->at && filling.charged && filling.metered_ms &&
        source->now_ms - filling.metered_ms > HOUR_MS)
        output_print(stderr, COLOUR_YELLOW,
                     "Warning: hours are counted as if what runs in these files had run until now; for the time of "
                     "their last record, give --at %s\n",
                     timestamp_format(filling.metered_ms).text);
    index_free(&filling.namespaces);
    arena_free(&filling.arena);
    return ok;
}

struct offline *source_load(struct source *source, const struct source_query *query, struct error *err) {
    struct offline *cluster = source_new_cluster(source, source->policy_dir, err);
    if (cluster && source_fill(source, query, &cluster, 1, err))
        return cluster;
    offline_free(cluster);
    return NULL;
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
    return source->remote
               ? noting_refusal(source, remote_list(source->remote, resource, listing, err))
               : read_files(source, resource->kind, pass_if_listed, &(struct search){source, resource, listing}, err);
}

struct wanted {
    const char *name;
    struct arena *arena;
    const cJSON **object;
};

static bool keep_if_named(void *context, const struct manifest *manifest, struct error *err) {
    const struct wanted *wanted = context;
    if (!str_eq(json_text(manifest->object, "metadata.name"), wanted->name))
        return true;
    manifest = manifest_keep(manifest, NULL, wanted->arena);
    *wanted->object = manifest ? manifest->object : NULL;
    return manifest || error_no_memory(err);
}

bool source_get(struct source *source, const struct resource *resource, const char *namespace, const char *name,
                struct arena *arena, const cJSON **object, struct error *err) {
    *object = NULL;
    struct listing listing = {namespace, .each = keep_if_named, .context = &(struct wanted){name, arena, object}};
    return source->remote
               ? noting_refusal(source, remote_get(source->remote, resource, namespace, name, arena, object, err))
               : source_list(source, resource, listing, err);
}
