/* references.c: the annotation gpu.cozystack.io/claims, read strictly, as what a tenant writes there decides what a VM
 * gets. */
#include "codec/claim.h"

enum { LONGEST_ANNOTATION = 256 * 1024 };

struct member {
    const char *key, *want;
    cJSON_bool (*is)(const cJSON *value);
};

static cJSON_bool is_count(const cJSON *value) {
    return cJSON_IsNumber(value) && !(value->type & JSON_NOT_PLAIN_INTEGER) && value->valuedouble >= INT32_MIN &&
           value->valuedouble <= INT32_MAX;
}

static bool check_members(const cJSON *object, const struct member members[2], struct error *err) {
    bool seen[2] = {false, false};
    const cJSON *item;
    cJSON_ArrayForEach (item, object) {
        size_t i = str_eq(item->string, members[1].key);
        if (!str_eq(item->string, members[i].key))
            return error_set(err, "malformed: unknown key \"%.64s\"; want %s or %s", item->string, members[0].key,
                             members[1].key);
        if (seen[i])
            return error_set(err, "malformed: key %s is repeated", members[i].key);
        if (!members[i].is(item))
            return error_set(err, "malformed: %s must be %s", members[i].key, members[i].want);
        seen[i] = true;
    }
    return true;
}

static bool read_entry(const cJSON *entry, struct references earlier, struct reference *reference, struct error *err) {
    static const struct member of_entry[] = {{"claim", "a string", cJSON_IsString},
                                             {"claimTemplate", "an object", cJSON_IsObject}};
    static const struct member of_template[] = {{"className", "a string", cJSON_IsString},
                                                {"count", "a plain integer of 32 bits", is_count}};
    if (!cJSON_IsObject(entry))
        return error_set(err, "malformed: want an object with claim or claimTemplate");
    const cJSON *template = json_get(entry, "claimTemplate");
    if (!check_members(entry, of_entry, err) || !check_members(template, of_template, err))
        return false;
    *reference = (struct reference){json_text(entry, "claim"), json_text(template, "className"),
                                    json_integer(template, "count", 0)};
    if (reference->claim ? template || !*reference->claim : !template)
        return error_set(err, "give either claim or claimTemplate");
    if (template && (!reference->class || !*reference->class))
        return error_set(err, "the template names no class");
    if (template && reference->count < 1)
        return error_set(err, "count must be 1 or more");
    if (!template && references_find(earlier, reference->claim) < earlier.count)
        return error_set(err, "claim %.253s is already listed", reference->claim);
    return true;
}

/* A name is cut just past the longest that an object can have, so that it still names none. */
static const char *keep_name(const char *name, struct arena *arena) {
    return name ? arena_strndup(arena, name, strnlen(name, SUBDOMAIN_MAX + 1)) : NULL;
}

static bool read_list(const cJSON *list, struct arena *arena, struct references *references, struct error *err) {
    size_t count = json_count(list);
    if (!cJSON_IsArray(list))
        return error_set(err, "not a JSON list");
    if (count == 0)
        return error_set(err, "no entries");
    if (count > MAX_REFERENCES)
        return error_set(err, "more than %d entries", MAX_REFERENCES);
    references->items = ARENA_NEW(arena, struct reference, count);
    if (!references->items)
        return error_no_memory(err);
    for (const cJSON *entry = list->child; entry; entry = entry->next) {
        struct reference reference = {0};
        if (!read_entry(entry, *references, &reference, err))
            return error_wrap(err, "entry %zu", references->count);
        references->items[references->count++] =
            (struct reference){keep_name(reference.claim, arena), keep_name(reference.class, arena), reference.count};
    }
    return true;
}

struct references references_parse(const char *annotation, struct arena *arena) {
    struct arena scratch = {0};
    size_t length = strnlen(str_or(annotation, ""), LONGEST_ANNOTATION);
    struct references references = {0};
    struct error err;
    if (!read_list(json_parse(&scratch, annotation, length, NULL), arena, &references, &err))
        references = (struct references){.error = str_or(arena_strdup(arena, err.text), "out of memory")};
    arena->failed |= scratch.failed;
    arena_free(&scratch);
    return references;
}
