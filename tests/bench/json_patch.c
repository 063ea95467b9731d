#include "tests/bench/json_patch.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"

static char *unescape(char *key) {
    char *to = key;
    for (const char *from = key; *from; from++)
        *to++ = (char)(*from != '~' || !from[1] ? *from : *++from == '1' ? '/' : '~');
    *to = '\0';
    return key;
}

static int place_in(const cJSON *array, const char *key) {
    return str_eq(key, "-") ? cJSON_GetArraySize(array) : (int)strtol(key, NULL, 10);
}

static cJSON *member(const cJSON *parent, const char *key) {
    return cJSON_IsArray(parent) ? cJSON_GetArrayItem(parent, place_in(parent, key))
                                 : cJSON_GetObjectItemCaseSensitive(parent, key);
}

static bool apply(cJSON *parent, const cJSON *operation) {
    const char *verb = json_text(operation, "op");
    const cJSON *value = json_get(operation, "value");
    char path[512], *rest = path + 1;
    snprintf(path, sizeof path, "%s", str_or(json_text(operation, "path"), ""));
    if (*path != '/')
        return false;
    const char *key = unescape(strsep(&rest, "/"));
    for (; rest; key = unescape(strsep(&rest, "/")))
        parent = member(parent, key);
    cJSON *old = member(parent, key);
    if (str_eq(verb, "test"))
        return cJSON_Compare(old, value, true);
    bool adds = str_eq(verb, "add"), removes = str_eq(verb, "remove");
    if (adds ? !parent : !old || !(removes || str_eq(verb, "replace")))
        return false;
    if (!adds || !cJSON_IsArray(parent))
        cJSON_Delete(cJSON_DetachItemViaPointer(parent, old));
    if (removes)
        return true;
    cJSON *copy = cJSON_Duplicate(value, true);
    return cJSON_IsArray(parent) ? cJSON_InsertItemInArray(parent, place_in(parent, key), copy)
                                 : cJSON_AddItemToObject(parent, key, copy);
}

bool json_patch(cJSON *tree, const cJSON *patch) {
    if (!cJSON_IsArray(patch))
        return false;
    for (const cJSON *operation = patch->child; operation; operation = operation->next)
        if (!apply(tree, operation))
            return false;
    return true;
}
