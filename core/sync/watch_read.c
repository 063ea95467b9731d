/* watch_read.c: what lists, events and probes all have to read. */
#include "base/json.h"
#include "sync/watch_state.h"

static struct span after(struct span text, const char *mark) {
    const char *found = memmem(text.bytes, text.length, mark, strlen(mark));
    size_t skipped = found ? (size_t)(found - text.bytes) + strlen(mark) : text.length;
    return (struct span){text.bytes + skipped, text.length - skipped};
}

/* A guess, from text that does not parse: someone has to find the object to repair it. */
static struct span guess_metadata(struct span text, const char *mark) {
    struct span value = after(after(text, "\"metadata\":{"), mark);
    const char *end = memchr(value.bytes, '"', (size_t)min64((int64_t)value.length, 254));
    value.length = end ? (size_t)(end - value.bytes) : 0;
    return value;
}

const cJSON *watch_parse(struct arena *arena, struct span text, struct error *err) {
    const cJSON *tree = json_parse_pruned(arena, text.bytes, text.length, err);
    if (tree)
        return tree;
    struct span space = guess_metadata(text, "\"namespace\":\""), name = guess_metadata(text, "\"name\":\"");
    if (name.length)
        error_wrap(err, "object %.*s%s%.*s", (int)space.length, space.bytes, space.length ? "/" : "", (int)name.length,
                   name.bytes);
    return NULL;
}

bool watch_read_version(const cJSON *object, rv_t *version, struct error *err) {
    const char *text = json_text(object, "metadata.resourceVersion");
    if (rv_parse(text, version) && *version > 0)
        return true;
    return error_set(err, "want a resourceVersion that is a positive decimal number, got \"%.64s\"", str_or(text, ""));
}

bool watch_read_envelope(const struct split *split, rv_t *version, struct buf *token, struct error *err) {
    struct arena arena = {0};
    const cJSON *list = json_parse(&arena, buf_text(&split->envelope), split->envelope.length, err);
    const cJSON *items = json_get(list, "items");
    bool ok = list != NULL;
    /* Items that are still in the envelope were not cut out, and must not pass for an empty list. */
    if (ok && !cJSON_IsNull(items) && !(cJSON_IsArray(items) && !items->child))
        ok = error_set(err, "not a list: it has no array of items");
    ok = ok && watch_read_version(list, version, err);
    if (ok && token) {
        buf_clear(token);
        buf_puts(token, str_or(json_text(list, "metadata.continue"), ""));
        ok = !token->failed || error_no_memory(err);
    }
    arena_free(&arena);
    return ok;
}
