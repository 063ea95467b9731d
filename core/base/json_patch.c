#include "base/json_patch.h"

#include <stdlib.h>

// NOLINTBEGIN(misc-no-recursion): parsed JSON's depth is limited.

static const cJSON *reparse(struct buf *text, struct arena *arena) {
    const cJSON *object = text->failed ? NULL : json_parse_pruned(arena, buf_text(text), text->length, NULL);
    buf_free(text);
    return object;
}

/* Of a pointer that starts with a slash. */
static const char *first_key(const char *pointer, struct arena *arena) {
    char *key = arena_strndup(arena, pointer + 1, strcspn(pointer + 1, "/")), *to = key;
    for (const char *from = key; to && (*to = *from); to++, from++)
        if (*from == '~' && from[1])
            *to = *++from == '1' ? '/' : '~';
    return str_or(key, "");
}

static void put_name(struct buf *out, const cJSON *container, const char *key) {
    if (cJSON_IsArray(container))
        json_put_comma(out);
    else
        json_put_key(out, key);
}

/* A NULL value removes. */
static void put_changed(struct buf *out, const cJSON *tree, const char *pointer, const cJSON *value,
                        struct arena *arena) {
    if (!*pointer) {
        json_put_tree(out, value);
        return;
    }
    const char *key = first_key(pointer, arena), *rest = strchrnul(pointer + 1, '/');
    const cJSON *target = !cJSON_IsArray(tree) ? json_get(tree, key)
                          : str_eq(key, "-")   ? NULL
                                               : cJSON_GetArrayItem(tree, (int)strtol(key, NULL, 10));
    const cJSON *item;
    buf_putc(out, cJSON_IsArray(tree) ? '[' : '{');
    cJSON_ArrayForEach (item, tree) {
        if (item == target && !value && !*rest)
            continue;
        put_name(out, tree, item->string);
        put_changed(out, item, item == target ? rest : "", item == target ? value : item, arena);
    }
    if (!target && value) {
        put_name(out, tree, key);
        put_changed(out, NULL, rest, value, arena);
    }
    buf_putc(out, cJSON_IsArray(tree) ? ']' : '}');
}

const cJSON *json_apply_patch(const cJSON *object, const char *patch, struct arena *arena) {
    const cJSON *operations = patch ? json_parse(arena, patch, strlen(patch), NULL) : NULL, *each;
    cJSON_ArrayForEach (each, operations) {
        struct buf text = {.failed = !object};
        put_changed(&text, object, json_text(each, "path"), json_get(each, "value"), arena);
        object = reparse(&text, arena);
    }
    return arena->failed || (patch && !operations) ? NULL : object;
}

static void put_merged(struct buf *out, const cJSON *tree, const cJSON *patch) {
    if (!cJSON_IsObject(patch)) {
        json_put_tree(out, patch);
        return;
    }
    const cJSON *item, *members = cJSON_IsObject(tree) ? tree : NULL;
    buf_putc(out, '{');
    cJSON_ArrayForEach (item, members)
        if (!cJSON_GetObjectItemCaseSensitive(patch, item->string))
            json_put_copy(out, item->string, item);
    cJSON_ArrayForEach (item, patch) {
        if (cJSON_IsNull(item))
            continue;
        json_put_key(out, item->string);
        put_merged(out, json_get(members, item->string), item);
    }
    buf_putc(out, '}');
}

const cJSON *json_apply_merge(const cJSON *object, const char *patch, struct arena *arena) {
    const cJSON *changes = json_parse(arena, patch, strlen(patch), NULL);
    struct buf text = {.failed = !object || !changes};
    if (changes)
        put_merged(&text, object, changes);
    return reparse(&text, arena);
}

// NOLINTEND(misc-no-recursion)
