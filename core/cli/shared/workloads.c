#include "cli/shared/workloads.h"

#include <stdio.h>

#include "policy/policies.h"

struct known_object {
    struct index_key key; /* KIND.GROUP/NAMESPACE/NAME */
    const cJSON *object;
};

struct resource resource_of_workload(const struct workload_kind *kind) {
    struct resource resource = {.kind = kind->name, kind->resource};
    memcpy(resource.versions, kind->versions, sizeof resource.versions);
    return resource;
}

struct workloads *source_workloads(struct source *source, struct error *err) {
    bool forbidden = source->forbidden;
    if (!source->first)
        source->first = source_new_cluster(source, source->policy_dir, err);
    source->forbidden = forbidden && source->first;
    return source->first ? policy_workloads(policies_running(engine_policies(offline_engine(source->first)))) : NULL;
}

/* NULL when out of memory. */
static struct known_object *entry_for(struct source *source, const struct workload_kind *kind, const char *namespace,
                                      const char *name, bool *is_new) {
    char key[3 * (SUBDOMAIN_MAX + 1) + 64];
    snprintf(key, sizeof key, "%s/%s/%s", kind->key, kind->cluster_scoped ? "" : namespace, name);
    struct known_object *entry = index_find(&source->related, NULL, key);
    *is_new = !entry;
    if (entry)
        return entry;
    entry = ARENA_NEW(&source->arena, struct known_object, 1);
    return entry && (entry->key.name = arena_strdup(&source->arena, key)) ? index_add(&source->related, &entry->key)
                                                                          : NULL;
}

bool source_offer(struct source *source, const struct workload_kind *kind, const cJSON *object, struct error *err) {
    bool is_new;
    struct known_object *entry =
        entry_for(source, kind, decode_meta(object).namespace, decode_meta(object).name, &is_new);
    if (entry)
        entry->object = object;
    return entry || error_no_memory(err);
}

static bool read_wanted(struct source *source, struct workload_question *question, const char *namespace,
                        struct error *err) {
    const struct workload_kind *kind = question->wanted;
    struct related *wanted = &question->related[question->related_count - 1];
    struct resource resource = resource_of_workload(kind);
    bool is_new;
    struct known_object *entry = entry_for(source, kind, namespace, wanted->name, &is_new);
    if (!entry)
        return error_no_memory(err);
    bool ok = !is_new ||
              source_get(source, &resource, kind->cluster_scoped ? NULL : namespace, wanted->name, &source->arena,
                         &entry->object, err) ||
              (source->remote && remote_forbade(source->remote, err));
    wanted->object = entry->object;
    return ok;
}

bool source_decode_workload(struct source *source, const cJSON *object, const cJSON *old, struct arena *arena,
                            struct workload *workload, struct error *err) {
    struct workloads *workloads = source_workloads(source, err);
    struct workload_question question = {object, .old = old};
    while (workloads && (workloads_decode(workloads, &question, arena, workload) || error_no_memory(err)))
        if (!question.wanted || !read_wanted(source, &question, decode_meta(object).namespace, err))
            return !question.wanted;
    return false;
}

bool source_find_gang(struct source *source, const cJSON *pod, struct arena *arena, struct gang_source *gang,
                      struct error *err) {
    struct workloads *workloads = source_workloads(source, err);
    struct workload_question question = {.pod = pod};
    while (workloads && (workloads_gang(workloads, &question, arena, gang) || error_no_memory(err)))
        if (!question.wanted || !read_wanted(source, &question, decode_meta(pod).namespace, err))
            return !question.wanted;
    return false;
}

const struct workload_kind *autoscaler_target(const struct workloads *workloads, const cJSON *object) {
    static const struct workload_kind autoscaler = {"HorizontalPodAutoscaler", .versions = {"autoscaling/v2"}};
    return workload_kind_is(&autoscaler, object) ? workloads_kind_of(workloads, json_map(object, "spec.scaleTargetRef"))
                                                 : NULL;
}

/* Of two members with one name, the first holds. */
static cJSON *with_member(const cJSON *object, const char *key, const cJSON *value, struct arena *arena) {
    cJSON *nodes = value ? ARENA_NEW(arena, cJSON, 2) : NULL;
    if (!nodes)
        return NULL;
    nodes[1] = *value;
    nodes[1].string = (char *)key;
    nodes[1].next = object->child;
    nodes[0] = (cJSON){.type = cJSON_Object, .child = &nodes[1]};
    return nodes;
}

const cJSON *autoscaler_at_maximum(const cJSON *autoscaler, const cJSON *target, struct arena *arena) {
    const cJSON *spec = json_map(target, "spec"), *most = json_at(autoscaler, "spec.maxReplicas");
    if (!spec || !most || !json_integer(spec, "replicas", 1))
        return target;
    return with_member(target, "spec", with_member(spec, "replicas", most, arena), arena);
}
