/* workload_roles.c: a kind of workloads.lua, and what its `roles` returned, both as JSON. */
#include <ctype.h>

#include "base/strings.h"
#include "codec/workload.h"
#include "model/names.h"

#define NAMES(...) ((struct strings){(const char *[]){__VA_ARGS__}, ARRAY_LEN(((const char *[]){__VA_ARGS__}))})

/* A misspelt field would be ignored in silence. */
static const char *unknown_field(const cJSON *table, struct strings known) {
    for (const cJSON *field = table ? table->child : NULL; field; field = field->next)
        if (!strings_have(known, field->string))
            return str_or(field->string, "1");
    return NULL;
}

/* It marks the kinds that run pods. Their roles come through workload_read_roles. */
static void read_nothing(struct workload *workload, const cJSON *object, struct arena *arena) {
    (void)workload;
    (void)object;
    (void)arena;
}

bool workload_kind_decode(const cJSON *entry, struct arena *arena, struct workload_kind *kind, struct error *err) {
    const char *key = entry->string, *group = strchr(key, '.'), *resource = json_text(entry, "resource");
    const cJSON *versions = json_list(entry, "versions");
    const char *unknown = unknown_field(
        entry, NAMES("resource", "versions", "short_name", "cluster_scoped", "pod_group", "roles", "gang"));
    if (!group || !isupper((unsigned char)*key) || !name_is_subdomain(group + 1))
        return error_set(err, "name it by its kind and group, as in Simulation.example.com");
    if (unknown)
        return error_set(err, "a kind has no field \"%.64s\"", unknown);
    if (!resource || !name_is_label(resource))
        return error_set(err, "resource must be its plural name in lower case, such as \"simulations\"");
    if (!json_count(versions) || json_count(versions) > ARRAY_LEN(kind->versions))
        return error_set(err, "versions must be a list of 1 to %zu, such as { \"v1\" }", ARRAY_LEN(kind->versions));
    *kind = (struct workload_kind){
        .name = arena_strndup(arena, key, (size_t)(group - key)),
        .resource = arena_strdup(arena, resource),
        .read = json_true(entry, "roles") && !json_true(entry, "pod_group") ? read_nothing : NULL,
        .short_name = arena_strdup(arena, json_text(entry, "short_name")),
        .key = arena_strdup(arena, key),
        .gang = json_true(entry, "gang"),
        .cluster_scoped = json_true(entry, "cluster_scoped"),
    };
    size_t count = 0;
    for (const cJSON *version = versions->child; version; version = version->next) {
        if (!cJSON_IsString(version) || !name_is_label(version->valuestring))
            return error_set(err, "a version must be such as \"v1\", without the group");
        kind->versions[count++] = arena_printf(arena, "%s/%s", group + 1, version->valuestring);
    }
    return true;
}

static void read_role(struct workload *workload, const cJSON *role, struct arena *arena) {
    const char *unknown =
        unknown_field(role, NAMES("name", "count", "minimum", "maximum", "template", "ends_before", "shared_claims"));
    if (unknown)
        workload_note_flaw(workload, arena_printf(arena, "a role has no field \"%.64s\"", unknown));
    int64_t count = workload_read_count(workload, role, "count", 1, arena);
    struct pod_group *group =
        workload_add_group(workload, json_text(role, "name"), count, json_map(role, "template"), arena);
    if (!group)
        return;
    group->minimum = min64(count, workload_read_count(workload, role, "minimum", count, arena));
    group->maximum = max64(count, workload_read_count(workload, role, "maximum", count, arena));
    group->shared_claims = json_list(role, "shared_claims");
}

static void link_roles(struct workload *workload, const cJSON *roles) {
    size_t index = 0;
    for (const cJSON *role = roles ? roles->child : NULL; role && !workload->flaw; role = role->next, index++)
        for (size_t later = workload->group_count; json_text(role, "ends_before") && later-- > index + 1;)
            if (str_eq(workload->groups[later].role, json_text(role, "ends_before")))
                workload->groups[index].ends_before = later;
}

void workload_read_roles(struct workload *workload, const cJSON *roles, const cJSON *about, struct arena *arena) {
    const char *unknown = unknown_field(about, NAMES("suspended", "children", "beside_old", "warning", "unknown",
                                                     "part", "gang_of", "alone", "size", "resources"));
    if (unknown)
        workload_note_flaw(workload, arena_printf(arena, "the second result of roles has no field \"%.64s\"", unknown));
    if (cJSON_IsObject(roles))
        workload_note_flaw(workload, "roles must return a list of roles, not one role");
    const cJSON *role;
    cJSON_ArrayForEach (role, roles)
        read_role(workload, role, arena);
    link_roles(workload, roles);
    workload->suspended |= json_true(about, "suspended");
    workload->children = decode_strings(json_list(about, "children"), arena);
    workload->beside_old = json_true(about, "beside_old");
    workload->warning = json_text(about, "warning");
    workload->unknown = json_text(about, "unknown");
    workload->part = json_text(about, "part");
    workload->gang_of = json_map(about, "gang_of");
    workload->alone = json_true(about, "alone");
    workload->size = workload_read_count(workload, about, "size", 0, arena);
    workload->resources = json_map(about, "resources");
    if (workload->kind->read && !workload->group_count && !workload->suspended)
        workload_note_flaw(workload, "it has no pod template");
}
