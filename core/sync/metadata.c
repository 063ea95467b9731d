#include "sync/metadata.h"

void metadata_put_foreign(struct buf *out, const cJSON *object, struct strings except) {
    static const char *const kept[] = {"labels", "ownerReferences", "finalizers"}; /* None of them holds a number. */
    const cJSON *metadata = json_get(object, "metadata"), *member;
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_put_copy(out, kept[i], json_get(metadata, kept[i]));
    json_put_key(out, "annotations");
    buf_putc(out, '{');
    const cJSON *annotations = json_map(metadata, "annotations");
    cJSON_ArrayForEach (member, annotations) {
        if (!strings_have(except, member->string))
            json_put_member(out, member->string, cJSON_GetStringValue(member));
    }
}
