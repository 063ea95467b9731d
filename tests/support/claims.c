#include "tests/support/claims.h"

const cJSON *a_claim(const char *kind, const char *namespace, const char *name, const char *class, int count,
                     const char *status) {
    return json_of("{'kind':'%s','metadata':{'namespace':'%s','name':'%s','uid':'uid-%s'},"
                   "'spec':{'className':'%s','count':%d},'status':{%s}}",
                   kind, namespace, name, name, class, count, status);
}

const cJSON *a_vmi(const char *namespace, const char *name, const char *annotation) {
    const cJSON *vmi = json_of("{'kind':'VirtualMachineInstance','metadata':{'namespace':'%s','name':'%s',"
                               "'uid':'uid-%s'},'spec':{'domain':{'devices':{}}}}",
                               namespace, name, name);
    struct buf quoted = {0};
    if (!annotation)
        return vmi;
    json_put_text(&quoted, requoted(annotation));
    return merged(vmi,
                  "{'metadata':{'labels':{'gpu.cozystack.io/claim-reference':'true'},"
                  "'annotations':{'gpu.cozystack.io/claims':%s}}}",
                  text_taken(&quoted));
}

const cJSON *a_launcher(const char *namespace, const char *name, const char *vmi, int gpus, const char *more) {
    return merged(a_pod(namespace, name, gpus, more),
                  "{'metadata':{'uid':'uid-%s',"
                  "'labels':{'kubevirt.io':'virt-launcher','gpu.cozystack.io/claim-reference':'true'},"
                  "'ownerReferences':[{'apiVersion':'kubevirt.io/v1','kind':'VirtualMachineInstance','name':'%s',"
                  "'uid':'uid-%s','controller':true}]}}",
                  name, vmi, vmi);
}

static void put_merged(struct buf *out, const cJSON *object, const cJSON *patch) {
    if (!cJSON_IsObject(patch) || !cJSON_IsObject(object)) {
        json_put_tree(out, patch ? patch : object);
        return;
    }
    const cJSON *item;
    buf_putc(out, '{');
    cJSON_ArrayForEach (item, object) {
        const cJSON *change = cJSON_GetObjectItemCaseSensitive(patch, item->string);
        if (cJSON_IsNull(change))
            continue;
        json_put_key(out, item->string);
        put_merged(out, item, change);
    }
    cJSON_ArrayForEach (item, patch) {
        if (cJSON_GetObjectItemCaseSensitive(object, item->string))
            continue;
        json_put_key(out, item->string);
        json_put_tree(out, item);
    }
    buf_putc(out, '}');
}

const cJSON *merged(const cJSON *object, const char *format, ...) {
    struct buf patch = {0}, result = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&patch, format, args);
    va_end(args);
    put_merged(&result, object, json_of("%s", text_taken(&patch)));
    return json_of("%s", text_taken(&result));
}

/* Writes `object` with `value` added at the JSON Pointer `path`. Every parent must exist. */
static void put_added(struct buf *out, const cJSON *object, const char *path, const cJSON *value) {
    struct buf step = {0};
    for (path++; *path && *path != '/'; path++)
        buf_putc(&step, *path != '~' ? *path : *++path == '1' ? '/' : '~');
    const char *key = text_taken(&step);
    bool list = cJSON_IsArray(object);
    const cJSON *item, *child = list ? NULL : cJSON_GetObjectItemCaseSensitive(object, key);
    assert_true(list ? !*path && str_eq(key, "-") : cJSON_IsObject(object) && (child || !*path));
    buf_putc(out, list ? '[' : '{');
    cJSON_ArrayForEach (item, object) {
        list ? json_put_comma(out) : json_put_key(out, item->string);
        if (item == child && *path)
            put_added(out, item, path, value);
        else
            json_put_tree(out, item == child ? value : item);
    }
    if (!child) {
        list ? json_put_comma(out) : json_put_key(out, key);
        json_put_tree(out, value);
    }
    buf_putc(out, list ? ']' : '}');
}

const cJSON *patched(const cJSON *object, const struct verdict *verdict) {
    expect_admitted(verdict);
    const cJSON *operation, *operations = json_of("%s", str_or(verdict->patch, "[]"));
    cJSON_ArrayForEach (operation, operations) {
        struct buf result = {0};
        expect_text("op", json_text(operation, "op"), "add");
        put_added(&result, object, json_text(operation, "path"), json_get(operation, "value"));
        object = json_of("%s", text_taken(&result));
    }
    return object;
}
