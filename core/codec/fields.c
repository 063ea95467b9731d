#include "codec/fields.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "codec/kinds.h"
#include "model/facts.h"

struct meta decode_meta(const cJSON *object) {
    const cJSON *metadata = json_get(object, "metadata");
    struct meta meta = {
        .name = str_or(json_text(metadata, "name"), ""),
        .namespace = str_or(json_text(metadata, "namespace"), ""),
        .uid = str_or(json_text(metadata, "uid"), ""),
        .generation = json_integer(metadata, "generation", 0),
        .created_ms = decode_time(metadata, "creationTimestamp"),
    };
    rv_parse(json_text(metadata, "resourceVersion"), &meta.rv);
    return meta;
}

static bool is_label(const cJSON *item) {
    return item->string && cJSON_IsString(item) &&
           !str_eq(item->string, "kubectl.kubernetes.io/last-applied-configuration");
}

uint64_t decode_spec_digest(const cJSON *object, struct arena *arena) {
    struct buf text = {0};
    json_put_tree(&text, json_get(object, "spec"));
    uint64_t digest = text_digest(buf_text(&text), text.length);
    arena->failed |= text.failed;
    buf_free(&text);
    return digest;
}

/* One allocation of the exact size, since every tenant keeps its labels. */
struct labels decode_labels(const cJSON *map, struct arena *arena) {
    size_t count = 0, bytes = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, map) {
        if (is_label(item)) {
            count++;
            bytes += strlen(item->string) + strlen(item->valuestring) + 2;
        }
    }
    struct labels labels = {count ? arena_alloc(arena, count * sizeof *labels.items + bytes) : NULL, 0};
    if (!labels.items)
        return labels;
    char *next = (char *)(labels.items + count);
    cJSON_ArrayForEach (item, map) {
        if (!is_label(item))
            continue;
        char *value = stpcpy(next, item->string) + 1;
        labels.items[labels.count++] = (struct label){next, value};
        next = stpcpy(value, item->valuestring) + 1;
    }
    labels_sort(&labels);
    return labels;
}

struct tolerations decode_tolerations(const cJSON *list, struct arena *arena) {
    struct tolerations tolerations = {ARENA_NEW(arena, struct toleration, json_count(list)), 0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        if (!tolerations.items)
            break;
        tolerations.items[tolerations.count++] = (struct toleration){
            .key = decode_text(item, "key", "", arena),
            .value = decode_text(item, "value", "", arena),
            .effect = decode_text(item, "effect", "", arena),
            .exists = str_eq(json_text(item, "operator"), "Exists"),
            .comparison = match_parse(json_text(item, "operator")),
            .has_seconds = cJSON_IsNumber(json_get(item, "tolerationSeconds")),
            .seconds = json_integer(item, "tolerationSeconds", 0),
        };
    }
    return tolerations;
}

bool decode_quantity(const cJSON *value, enum rounding rounding, int64_t *milli, struct error *err) {
    *milli = 0;
    if (value && cJSON_IsString(value))
        return quantity_parse(value->valuestring, rounding, milli, err);
    if (value && cJSON_IsNumber(value))
        return quantity_from_double(value->valuedouble, rounding, milli, err);
    return error_set(err, "want a quantity such as 8, 0.5 or 500m");
}

const char *decode_text(const cJSON *object, const char *path, const char *fallback, struct arena *arena) {
    const char *text = json_text(object, path);
    return text && *text ? str_or(arena_strdup(arena, text), fallback) : fallback;
}

int64_t decode_time(const cJSON *object, const char *path) {
    int64_t unix_ms = 0;
    timestamp_parse(json_text(object, path), &unix_ms);
    return unix_ms;
}

struct strings decode_strings(const cJSON *list, struct arena *arena) {
    struct strings strings = {ARENA_NEW(arena, const char *, json_count(list)), 0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (strings.items)
            strings.items[strings.count++] = str_or(arena_strdup(arena, cJSON_GetStringValue(item)), "");
    return strings;
}

static void add_requirements(const cJSON *list, bool on_name, struct arena *arena, struct term *term) {
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        if (term->items)
            term->items[term->count++] =
                (struct requirement){decode_text(item, "key", "", arena), match_parse(json_text(item, "operator")),
                                     decode_strings(json_list(item, "values"), arena), on_name};
}

struct affinity decode_terms(const cJSON *terms, struct arena *arena) {
    struct affinity affinity = {.terms = ARENA_NEW(arena, struct term, json_count(terms))};
    const cJSON *item;
    cJSON_ArrayForEach (item, terms) {
        if (!affinity.terms)
            break;
        const cJSON *expressions = json_list(item, "matchExpressions"), *fields = json_list(item, "matchFields");
        struct term *term = &affinity.terms[affinity.term_count++];
        term->items = ARENA_NEW(arena, struct requirement, json_count(expressions) + json_count(fields));
        add_requirements(expressions, false, arena, term);
        add_requirements(fields, true, arena, term);
    }
    return affinity;
}

struct affinity decode_affinity(const cJSON *pod_spec, struct arena *arena) {
    struct affinity affinity = decode_terms(json_list(pod_spec, POD_NODE_TERMS), arena);
    affinity.selector = decode_labels(json_map(pod_spec, "nodeSelector"), arena);
    return affinity;
}

const char *decode_label(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(json_get(json_at(object, "metadata.labels"), key));
}

const char *decode_annotation(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(json_get(json_at(object, "metadata.annotations"), key));
}

const char *decode_user(const cJSON *object, struct arena *arena) {
    enum { KEPT = (USER_MAX - sizeof "-0123456789abcdef") / (sizeof "%XX" - 1) };
    const char *name = decode_annotation(object, USER_ANNOTATION);
    if (!name || !*name)
        return NULL;
    struct buf escaped = {0};
    facts_escape(&escaped, name);
    bool fits = escaped.length <= USER_MAX;
    arena->failed |= escaped.failed;
    buf_free(&escaped);
    return fits ? arena_strdup(arena, name)
                : arena_printf(arena, "%.*s-%016" PRIx64, (int)text_cut(name, KEPT), name,
                               text_digest(name, strlen(name)));
}

const cJSON *decode_condition(const cJSON *status, const char *type) {
    const cJSON *condition;
    cJSON_ArrayForEach (condition, json_list(status, "conditions"))
        if (str_eq(json_text(condition, "type"), type))
            return condition;
    return NULL;
}

static const cJSON *choose_owner(const cJSON *object, bool (*counts)(const cJSON *owner_reference)) {
    const cJSON *owner, *chosen = NULL;
    cJSON_ArrayForEach (owner, json_list(object, "metadata.ownerReferences"))
        if (counts(owner) && (!chosen || json_true(owner, "controller")))
            chosen = owner;
    return chosen;
}

static bool owner_is_named(const cJSON *owner_reference) {
    return json_text(owner_reference, "kind") && json_text(owner_reference, "name");
}

const cJSON *decode_owner(const cJSON *object) {
    return choose_owner(object, owner_is_named);
}

bool owner_is_vmi(const cJSON *owner_reference) {
    return str_eq(json_text(owner_reference, "kind"), kind_info[KIND_VMI].name) &&
           str_eq(json_text(owner_reference, "apiVersion"), KUBEVIRT_API) && json_text(owner_reference, "name");
}

const cJSON *decode_vmi_owner(const cJSON *object) {
    return choose_owner(object, owner_is_vmi);
}

void patch_begin(struct buf *patch, const char *operation, const char *path) {
    json_put_comma(patch);
    buf_putc(patch, '{');
    json_put_member(patch, "op", operation);
    json_put_member(patch, "path", path);
    json_put_key(patch, "value");
}
