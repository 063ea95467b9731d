#include "cli/shared/schema.h"

#include "base/text.h"
#include "codec/kinds.h"
#include "codec/prices.h"
#include "lua/embedded.h"

/* What `make pin` makes of the chart's CRDs, which only Helm can read. A field has a line "KIND VERSION PATH TYPE ...",
 * and each value of an enumeration has one that goes on with `allows "VALUE"`. */
EMBED_FILE(crd_facts, "tests/compat/interface/kinds.txt");

struct walk {
    const char *facts, *head; /* From the kind's first line on, and how each of its lines starts. */
    struct arena arena;
};

#define TEXT(walk, ...) str_or(arena_printf(&(walk)->arena, __VA_ARGS__), "")

/* The rest of the first line after `from` that goes on with `start`. */
static const char *find_fact(struct walk *walk, const char *from, const char *start) {
    const char *wanted = TEXT(walk, "%s%s", walk->head, start), *line = *wanted ? strstr(from, wanted) : NULL;
    return line ? line + strlen(wanted) : NULL;
}

static const char *type_of(struct walk *walk, const char *path) {
    const char *start = TEXT(walk, "%s ", path), *rest = find_fact(walk, walk->facts, start);
    while (rest && str_starts(rest, "allows "))
        rest = find_fact(walk, rest, start);
    return rest;
}

static const char *suggest(struct walk *walk, const char *start, const char *name) {
    struct nearest nearest = {.wanted = name};
    for (const char *rest = walk->facts; (rest = find_fact(walk, rest, start));)
        nearest_offer(&nearest, TEXT(walk, "%.*s", (int)strcspn(rest, " .[\""), rest));
    return nearest.best ? TEXT(walk, "; did you mean %s?", nearest.best) : "";
}

static const char *wanted_instead(const char *type, const cJSON *value) {
    return str_starts(type, "object") && !cJSON_IsObject(value)    ? "a map"
           : str_starts(type, "array") && !cJSON_IsArray(value)    ? "a list"
           : str_starts(type, "string") && !cJSON_IsString(value)  ? "a string"
           : str_starts(type, "boolean") && !cJSON_IsBool(value)   ? "true or false"
           : str_starts(type, "integer") && !cJSON_IsNumber(value) ? "a whole number"
                                                                   : NULL;
}

/* `path` is as the facts have it, such as .spec.grants[].until, and `shown` has the indexes and keys. */
// NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the schema.
static bool check_value(struct walk *walk, const cJSON *value, const char *type, const char *path, const char *shown,
                        struct error *err) {
    if (!type || cJSON_IsNull(value) || str_starts(type, "any") || (*path && !str_starts(path, ".spec")))
        return true;
    bool empty = cJSON_IsArray(value) && !value->child; /* Lua writes an empty map so, and nothing is lost. */
    if (wanted_instead(type, value) && !(empty && str_starts(type, "object")))
        return error_set(err, "%s: want %s", shown, wanted_instead(type, value));
    if (cJSON_IsString(value) && memmem(type, strcspn(type, "\n"), " enum", strlen(" enum")) &&
        !find_fact(walk, walk->facts, TEXT(walk, "%s allows \"%s\"", path, value->valuestring)))
        return error_set(err, "%s: unsupported value \"%.64s\"%s", shown, value->valuestring,
                         suggest(walk, TEXT(walk, "%s allows \"", path), value->valuestring));
    size_t index = 0;
    for (const cJSON *item = value->child; item; item = item->next) {
        const char *key = cJSON_IsObject(value) ? item->string : NULL;
        const char *name =
            key ? TEXT(walk, "%s%s%.128s", shown, *shown ? "." : "", key) : TEXT(walk, "%s[%zu]", shown, index++);
        const char *below = key ? TEXT(walk, "%s.%s", path, key) : TEXT(walk, "%s[]", path);
        const char *its = key && (!*key || strpbrk(key, ". [\n")) ? NULL : type_of(walk, below);
        if (!its && !(its = type_of(walk, below = TEXT(walk, "%s.*", path))))
            return error_set(err, "unknown field \"%s\"%s", name,
                             suggest(walk, TEXT(walk, "%s.", path), str_or(key, "")));
        if (!check_value(walk, item, its, below, name, err))
            return false;
    }
    return true;
}

bool schema_check(const struct manifest *manifest, struct error *err) {
    enum kind kind = kind_named(manifest->kind);
    if ((kind != KIND_BUDGET && kind != KIND_CLASS && kind != KIND_CLAIM && kind != KIND_DEVICE) ||
        !manifest_is(manifest, manifest->kind, kind_info[kind].versions[0]))
        return true;
    struct walk walk = {0};
    walk.head = TEXT(&walk, "\n%s %s ", manifest->kind, strchr(kind_info[kind].versions[0], '/') + 1);
    walk.facts = str_or(strstr(crd_facts, walk.head), "");
    const char *flaw =
        kind == KIND_CLASS ? prices_decode("", json_get(manifest->object, "spec"), &walk.arena).flaw : NULL;
    bool ok = (check_value(&walk, manifest->object, "object", "", "", err) && (!flaw || error_set(err, "%s", flaw))) ||
              error_wrap(err, "%s %.253s", manifest->kind, str_or(json_text(manifest->object, "metadata.name"), ""));
    ok = walk.arena.failed ? error_no_memory(err) : ok;
    arena_free(&walk.arena);
    return ok;
}
