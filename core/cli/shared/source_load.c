/* source_load.c: makes a cluster in memory, and fills it with the objects of a source. */
#include <ctype.h>
#include <strings.h>

#include "base/index.h"
#include "cli/shared/output.h"
#include "cli/shared/policy_dir.h"
#include "cli/shared/schema.h"
#include "cli/shared/source.h"
#include "cluster/capacity.h"
#include "model/names.h"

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
    struct index namespaces; /* Those that the clusters have. */
    int64_t metered_ms;      /* The latest meteredUntil. */
    bool charged;            /* Some object of a kind that is charged was seen. */
    bool warned;             /* Of an object that its schema refuses. */
};

bool source_put_namespace(struct offline *cluster, const char *name, struct error *err) {
    cJSON own = {.type = cJSON_String, .string = "name", .valuestring = (char *)name};
    cJSON metadata = {.type = cJSON_Object, .string = "metadata", .child = &own};
    cJSON kind = {&metadata, .type = cJSON_String, .string = "kind", .valuestring = "Namespace"};
    return offline_put(cluster, &(cJSON){.type = cJSON_Object, .child = &kind}, err);
}

/* A namespace exists from its first mention. Its own manifest replaces the bare one, should that come later. */
static bool note_namespace(struct filling *filling, const char *name, bool defined, struct error *err) {
    if (index_find(&filling->namespaces, NULL, name))
        return true;
    if (!name_is_label(name))
        return error_set(err, "\"%.64s\" is not a namespace's name", name);
    if (!index_get(&filling->namespaces, NULL, name, sizeof(struct index_key)))
        return error_no_memory(err);
    for (size_t i = 0; !defined && i < filling->count; i++)
        if (!source_put_namespace(filling->clusters[i], name, err))
            return false;
    return true;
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

/* An object that was saved from an API server may have the fields of a later release. */
static bool check_schema(struct filling *filling, const struct manifest *manifest, struct error *err) {
    bool saved = json_text(manifest->object, "metadata.resourceVersion");
    if (!manifest->file || (saved && filling->warned) || schema_check(manifest, err))
        return true;
    if (!saved || error_is_shortage(err))
        return false;
    output_print(stderr, COLOUR_YELLOW, "Warning: %s:%zu: %s\n", manifest->file, manifest->line, err->text);
    filling->warned = true;
    return true;
}

static bool take(void *context, const struct manifest *manifest, struct error *err) {
    struct filling *filling = context;
    const struct source_query *query = &filling->query;
    enum kind kind = source_kind_of(filling->source, manifest);
    bool stored = kind != KIND_COUNT && !(query->without & KIND_BIT(kind)), ok = true;
    if (kind == KIND_COUNT &&
        !(check_spelling(manifest->kind, err) && pod_defaults_put(filling->source, manifest, err)))
        return false;
    if (stored && !check_schema(filling, manifest, err))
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
    for (size_t i = 0; ok && manifest && stored && i < filling->count; i++)
        ok = offline_put(filling->clusters[i], manifest->object, err);
    ok = ok && manifest &&
         (kind != KIND_NAMESPACE || !stored ||
          note_namespace(filling, json_text(manifest->object, "metadata.name"), true, err)) &&
         (!wanted || !query->see || query->see(query->context, manifest, err));
    arena_free(&arena);
    return ok;
}

/* Budgets are listed before slices. */
static bool is_listed(struct filling *filling, enum kind kind) {
    for (size_t i = 0; kind == KIND_SLICE && i < filling->count; i++)
        if (tenants_listed(engine_cluster(offline_engine(filling->clusters[i])), WITH_PERCENTAGES))
            filling->query.without &= ~KIND_BIT(kind);
    return offline_takes(&filling->source->settings, kind) && !(filling->query.without & KIND_BIT(kind));
}

static void warn_of_percentages(struct cluster *cluster) {
    for (struct tenant *tenant = tenants_listed(cluster, WITH_PERCENTAGES); tenant;
         tenant = tenant->lists[WITH_PERCENTAGES].next) {
        const char *key = capacity_unknown_key(cluster, &tenant->budget->spec);
        if (!key)
            continue;
        output_print(stderr, COLOUR_YELLOW,
                     "Warning: percentages such as %s of GPUBudget %s are left out, as there are no Nodes or "
                     "ResourceSlices to take them of\n",
                     key, tenant->name);
        return;
    }
}

static bool list_all(struct filling *filling, struct error *err) {
    struct source *source = filling->source;
    struct listing listing = {.each = take, .context = filling};
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct resource resource = resource_of(kind);
        if (is_listed(filling, kind) && !source_list(source, &resource, listing, err))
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
    if (!source->remote)
        filling.query.without &= ~KIND_BIT(KIND_SLICE); /* A budget in a later file may have a percentage of them. */
    bool ok = source->remote ? list_all(&filling, err) : source_read_files(source, NULL, take, &filling, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = offline_adopt_map(clusters[i], source->parents_map, err) &&
             offline_adopt_map(clusters[i], source->prices_map, err) && offline_settle(clusters[i], err);
    if (ok && !source->remote && !source->at && filling.charged && filling.metered_ms &&
        source->now_ms - filling.metered_ms > HOUR_MS)
        output_print(stderr, COLOUR_YELLOW,
                     "Warning: hours are counted as if what runs in these files had run until now; for the time of "
                     "their last record, give --at %s\n",
                     timestamp_format(filling.metered_ms).text);
    if (ok && count)
        warn_of_percentages(engine_cluster(offline_engine(clusters[count - 1])));
    index_free(&filling.namespaces);
    return ok;
}

struct offline *source_load(struct source *source, const struct source_query *query, struct error *err) {
    struct offline *cluster = source->first ? source->first : source_new_cluster(source, source->policy_dir, err);
    if (cluster && source_fill(source, query, &cluster, 1, err))
        return source->cluster = cluster;
    offline_free(source->first ? NULL : cluster);
    return NULL;
}
