#include "codec/fields.h"

#include "base/clock.h"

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

/* One allocation of the exact size: the labels of nodes are most of the cache. */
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
