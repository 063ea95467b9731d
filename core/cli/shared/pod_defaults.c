#include "cli/shared/pod_defaults.h"

#include "cli/shared/lists.h"
#include "cli/shared/source.h"
#include "codec/fields.h"

static const struct resource LIMIT_RANGES = {"LimitRange", "limitranges", {"v1"}},
                             RUNTIME_CLASSES = {"RuntimeClass", "runtimeclasses", {"node.k8s.io/v1"}},
                             PRIORITY_CLASSES = {"PriorityClass", "priorityclasses", {"scheduling.k8s.io/v1"}};

/* The objects of one kind in one namespace. That of "" is the cluster's. */
struct object_list {
    struct index_key key;
    const cJSON **objects;
    size_t count;
    bool listed, forbidden;
};

static struct object_list *list_of(struct source *source, const struct resource *kind, const char *namespace) {
    return index_get(&source->pod_defaults.lists, kind, namespace, sizeof(struct object_list));
}

static size_t place_of(const struct object_list *list, const char *name) {
    size_t place = 0;
    while (place < list->count && !str_eq(decode_meta(list->objects[place]).name, name))
        place++;
    return place;
}

/* No API server would take these, and skipping them would leave GPUs uncounted. */
static bool check_limit_range(const cJSON *object, struct error *err) {
    static const char *types[] = {"Container", "Pod", "PersistentVolumeClaim"};
    const cJSON *rule;
    if (!*decode_meta(object).name)
        return error_set(err, "a LimitRange has no metadata.name");
    cJSON_ArrayForEach (rule, json_list(object, "spec.limits")) {
        const char *type = str_or(json_text(rule, "type"), "");
        if (!strchr(type, '/') && !strings_have((struct strings){types, ARRAY_LEN(types)}, type))
            return error_set(err,
                             "LimitRange %.253s: want the type Container, Pod or PersistentVolumeClaim, got \"%.64s\"",
                             decode_meta(object).name, type);
    }
    return true;
}

bool pod_defaults_put(struct source *source, const struct manifest *manifest, struct error *err) {
    static const struct resource *const kinds[] = {&LIMIT_RANGES, &RUNTIME_CLASSES, &PRIORITY_CLASSES, NULL};
    const struct resource *const *kind = kinds;
    while (*kind && !manifest_is(manifest, (*kind)->kind, (*kind)->versions[0]))
        kind++;
    if (!*kind)
        return true;
    if (*kind == &LIMIT_RANGES && manifest->file && !check_limit_range(manifest->object, err))
        return false;
    const cJSON *object;
    if (!source_keep(manifest, source->namespace, &source->arena, &object, err))
        return false;
    struct object_list *list = list_of(source, *kind, *kind == &LIMIT_RANGES ? decode_meta(object).namespace : "");
    if (!list)
        return error_no_memory(err);
    size_t place = place_of(list, decode_meta(object).name);
    if (place == list->count)
        return LIST_APPEND(&source->arena, list->objects, list->count, object) || error_no_memory(err);
    if (manifest->file) /* The cluster is listed late, and a manifest replaces what it has. */
        list->objects[place] = object;
    return true;
}

static bool put_listed(void *source, const struct manifest *manifest, struct error *err) {
    return pod_defaults_put(source, manifest, err);
}

static const struct object_list *list_once(struct source *source, const struct resource *kind, const char *namespace,
                                           bool needed, struct error *err) {
    struct object_list *list = list_of(source, kind, namespace);
    if (!list) {
        error_no_memory(err);
        return NULL;
    }
    if (list->listed || !needed || !source->remote)
        return list;
    list->listed = true;
    struct listing listing = {*namespace ? namespace : NULL, .each = put_listed, .context = source};
    if (remote_list(source->remote, kind, listing, err))
        return list;
    list->forbidden = remote_forbade(source->remote, err);
    return list->forbidden ? list : NULL;
}

/* Adds a copy of one node, with the same children, at *end. Returns the next end. */
static cJSON **append(cJSON **end, const cJSON *node, const char *key, struct arena *arena) {
    if (!(*end = ARENA_NEW(arena, cJSON, 1)))
        return end;
    **end = *node;
    (*end)->string = (char *)key;
    (*end)->next = (*end)->prev = NULL;
    return &(*end)->next;
}

/* The map with `key` set to `value`. Without a value it stays as it is. */
static const cJSON *with(const cJSON *map, const char *key, const cJSON *value, struct arena *arena) {
    cJSON *copy = value && value != json_get(map, key) ? ARENA_NEW(arena, cJSON, 1) : NULL;
    if (!copy)
        return map;
    copy->type = cJSON_Object;
    cJSON **end = &copy->child;
    for (const cJSON *member = cJSON_IsObject(map) ? map->child : NULL; member; member = member->next)
        if (!str_eq(member->string, key))
            end = append(end, member, member->string, arena);
    append(end, value, key, arena);
    return copy;
}

/* The map with those members of `defaults` that neither it nor `unless` has. */
static const cJSON *filled(const cJSON *map, const cJSON *defaults, const cJSON *unless, struct arena *arena) {
    const cJSON *each;
    cJSON_ArrayForEach (each, defaults)
        if (!json_get(map, each->string) && !json_get(unless, each->string))
            map = with(map, each->string, each, arena);
    return map;
}

/* A LimitRange's `max` is also its `default`, and that or its `min` is its `defaultRequest`. A container's own limit is
 * its request before any of them. */
static const cJSON *limit_container(const cJSON *container, const struct object_list *ranges, struct arena *arena) {
    static const char *const of_requests[] = {"defaultRequest", "default", "max", "min"};
    const cJSON *resources = json_map(container, "resources"), *own_limits = json_map(resources, "limits");
    const cJSON *limits = own_limits, *requests = json_map(resources, "requests"), *rule;
    for (size_t i = 0; i < ranges->count; i++) {
        cJSON_ArrayForEach (rule, json_list(ranges->objects[i], "spec.limits")) {
            if (!str_eq(json_text(rule, "type"), "Container"))
                continue;
            limits = filled(filled(limits, json_map(rule, "default"), NULL, arena), json_map(rule, "max"), NULL, arena);
            for (size_t j = 0; j < ARRAY_LEN(of_requests); j++)
                requests = filled(requests, json_map(rule, of_requests[j]), own_limits, arena);
        }
    }
    return with(container, "resources", with(with(resources, "limits", limits, arena), "requests", requests, arena),
                arena);
}

static const cJSON *limit_containers(const cJSON *spec, const char *key, const struct object_list *ranges,
                                     struct arena *arena) {
    cJSON list = {.type = cJSON_Array}, **end = &list.child;
    const cJSON *container, *containers = ranges->count ? json_list(spec, key) : NULL;
    cJSON_ArrayForEach (container, containers)
        end = append(end, limit_container(container, ranges, arena), NULL, arena);
    return list.child ? with(spec, key, &list, arena) : spec;
}

static const cJSON *add_runtime(const cJSON *spec, const cJSON *runtime, struct arena *arena) {
    cJSON tolerations = {.type = cJSON_Array}, **end = &tolerations.child;
    const cJSON *each;
    cJSON_ArrayForEach (each, json_list(spec, "tolerations"))
        end = append(end, each, NULL, arena);
    cJSON_ArrayForEach (each, json_list(runtime, "scheduling.tolerations"))
        end = append(end, each, NULL, arena);
    const cJSON *selector =
        filled(json_map(spec, "nodeSelector"), json_map(runtime, "scheduling.nodeSelector"), NULL, arena);
    spec = with(with(spec, "overhead", json_map(runtime, "overhead.podFixed"), arena), "nodeSelector", selector, arena);
    return tolerations.child ? with(spec, "tolerations", &tolerations, arena) : spec;
}

/* These cost nothing, but admission.lua may go by them. */
static const cJSON *add_identity(const cJSON *spec, const struct object_list *priorities, struct arena *arena) {
    static const cJSON account = {.type = cJSON_String, .valuestring = "default"};
    const char *named = str_or(json_text(spec, "priorityClassName"), "");
    for (size_t i = 0; i < priorities->count; i++) {
        const cJSON *class = priorities->objects[i], *name = json_at(class, "metadata.name");
        if (*named ? str_eq(named, cJSON_GetStringValue(name)) : json_true(class, "globalDefault"))
            spec = with(with(spec, "priorityClassName", name, arena), "priority", json_get(class, "value"), arena);
    }
    const cJSON *older = json_get(spec, "serviceAccount");
    return json_get(spec, "serviceAccountName") ? spec
                                                : with(spec, "serviceAccountName", older ? older : &account, arena);
}

const cJSON *pod_defaults_apply(struct source *source, const char *namespace, const cJSON *pod, struct arena *arena,
                                struct error *err) {
    const cJSON *spec = json_map(pod, "spec");
    const char *runtime = json_text(spec, "runtimeClassName");
    const struct object_list *all = list_once(source, &LIMIT_RANGES, "", true, err);
    const struct object_list *ranges = all ? list_once(source, &LIMIT_RANGES, namespace, all->forbidden, err) : NULL;
    const struct object_list *runtimes = ranges ? list_once(source, &RUNTIME_CLASSES, "", runtime != NULL, err) : NULL;
    const struct object_list *priorities = runtimes ? list_once(source, &PRIORITY_CLASSES, "", true, err) : NULL;
    if (!priorities)
        return NULL;
    if (ranges->forbidden || runtimes->forbidden)
        source->pod_defaults.unread = ranges->forbidden ? LIMIT_RANGES.plural : RUNTIME_CLASSES.plural;
    spec = limit_containers(limit_containers(spec, "initContainers", ranges, arena), "containers", ranges, arena);
    size_t place = place_of(runtimes, runtime);
    if (place < runtimes->count)
        spec = add_runtime(spec, runtimes->objects[place], arena);
    pod = with(pod, "spec", add_identity(spec, priorities, arena), arena);
    return !arena->failed || error_no_memory(err) ? pod : NULL;
}
