#include "cli/shared/manifest.h"

static bool add_text(struct arena *arena, cJSON *object, const char *key, const char *text) {
    cJSON *member = ARENA_NEW(arena, cJSON, 1);
    if (!member)
        return false;
    *member = (cJSON){.type = cJSON_String, .string = (char *)key, .valuestring = (char *)text, .next = object->child};
    object->child = member;
    return true;
}

bool manifest_emit(struct manifest item, struct arena *arena, manifest_fn *each, void *context, struct error *err) {
    if (!cJSON_IsObject(item.object))
        return error_set(err, "not a Kubernetes object: want a map with apiVersion and kind");
    cJSON object = *item.object;
    const char *kind = json_text(&object, "kind"), *version = json_text(&object, "apiVersion");
    if (!*str_or(kind, str_or(item.kind, "")))
        return error_set(err, "not a Kubernetes object: it has no kind");
    if ((!kind && !add_text(arena, &object, "kind", item.kind)) ||
        (!version && item.api_version && !add_text(arena, &object, "apiVersion", item.api_version)))
        return error_no_memory(err);
    item.object = &object;
    item.kind = str_or(kind, item.kind);
    item.api_version = str_or(version, str_or(item.api_version, ""));
    return each(context, &item, err);
}

bool manifest_is(const struct manifest *manifest, const char *kind, const char *api_version) {
    if (!str_eq(manifest->kind, kind))
        return false;
    const char *slash = strchr(api_version, '/'), *own = manifest->api_version;
    return !*own || (slash ? strncmp(own, api_version, (size_t)(slash - api_version) + 1) == 0 : !strchr(own, '/'));
}

static cJSON *copy_tree(const cJSON *tree, struct arena *arena) {
    cJSON *copy = ARENA_NEW(arena, cJSON, 1);
    if (!copy)
        return NULL;
    *copy = *tree;
    copy->next = copy->prev = copy->child = NULL;
    copy->string = arena_strdup(arena, tree->string);
    copy->valuestring = arena_strdup(arena, tree->valuestring);
    cJSON **end = &copy->child;
    for (const cJSON *child = tree->child; child && (*end = copy_tree(child, arena)); child = child->next)
        end = &(*end)->next;
    return copy;
}

const struct manifest *manifest_keep(const struct manifest *manifest, const char *namespace, struct arena *arena) {
    struct manifest *copy = ARENA_NEW(arena, struct manifest, 1);
    cJSON *object = copy_tree(manifest->object, arena), *metadata = (cJSON *)json_map(object, "metadata");
    if (!copy)
        return NULL;
    if (namespace && metadata && !*str_or(json_text(metadata, "namespace"), "")) {
        cJSON *own = (cJSON *)json_get(metadata, "namespace");
        if (own)
            *own = (cJSON){own->next, .type = cJSON_String, .valuestring = arena_strdup(arena, namespace),
                           .string = own->string};
        else
            add_text(arena, metadata, "namespace", arena_strdup(arena, namespace));
    }
    *copy = (struct manifest){object, arena_strdup(arena, manifest->kind), arena_strdup(arena, manifest->api_version),
                              arena_strdup(arena, manifest->file), manifest->line};
    return arena->failed ? NULL : copy;
}
