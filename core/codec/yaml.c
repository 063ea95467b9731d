#include "codec/yaml.h"

#include <math.h>
#include <stdlib.h>
#include <yaml.h>

#include "base/table.h"
#include "codec/yaml_scalar.h"

enum { NODE_WEIGHT = 16 };

/* A node with the size that it would have if its aliases were written out. */
struct value {
    cJSON *node;
    size_t weight;
    int height;
};

struct anchor {
    cJSON node; /* A copy, as the original's key and siblings are yet to be set. */
    size_t weight;
    int height;
    UT_hash_handle hh;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    size_t length;
    struct arena *arena;
    struct anchor *anchors;
    size_t aliased;
    struct error *err;
};

static bool at_line(const struct reader *reader) {
    return error_wrap(reader->err, "line %zu", reader->event.start_mark.line + 1);
}

#define REFUSE(reader, ...) (error_set((reader)->err, __VA_ARGS__), at_line(reader), false)
#define NO_MEMORY(reader) (error_no_memory((reader)->err), false)

static bool advance(struct reader *reader) {
    yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(parser, &reader->event))
        return true;
    if (parser->error == YAML_MEMORY_ERROR)
        return NO_MEMORY(reader);
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) /* It gives an offset and no line. */
        for (size_t i = 0; i < parser->problem_offset && i < reader->length; i++)
            line += reader->text[i] == '\n';
    if (parser->context && parser->context_mark.line + 1 != line)
        return error_set(reader->err, "line %zu: %s %s that starts on line %zu", line, parser->problem, parser->context,
                         parser->context_mark.line + 1);
    return error_set(reader->err, "line %zu: %s", line, str_or(parser->problem, "not YAML"));
}

static cJSON *copy_node(struct reader *reader, cJSON node) {
    cJSON *copy = arena_alloc(reader->arena, sizeof *copy);
    if (copy) {
        *copy = node;
        copy->next = copy->prev = NULL;
    }
    return copy;
}

/* As in cJSON, the first child's `prev` is the last child. */
static void append(cJSON *parent, cJSON *child) {
    DL_APPEND(parent->child, child);
}

/* As in json_parse, a NUL becomes U+FFFD. */
static char *copy_text(struct arena *arena, const char *text, size_t length) {
    if (!memchr(text, '\0', length))
        return arena_strndup(arena, text, length);
    char *copy = arena_alloc(arena, length * 3 + 1), *end = copy;
    for (size_t i = 0; copy && i < length; i++)
        end = text[i] ? mempcpy(end, text + i, 1) : mempcpy(end, "\xef\xbf\xbd", 3);
    if (copy)
        *end = '\0';
    return copy;
}

static bool tag_fits(const char *tag, int type) {
    if (str_eq(tag, YAML_NULL_TAG))
        return type == cJSON_NULL;
    if (str_eq(tag, YAML_BOOL_TAG))
        return type == cJSON_True || type == cJSON_False;
    return (str_eq(tag, YAML_INT_TAG) || str_eq(tag, YAML_FLOAT_TAG)) && type == cJSON_Number;
}

static bool read_scalar(struct reader *reader, struct value *out) {
    const char *text = (const char *)reader->event.data.scalar.value, *tag = (char *)reader->event.data.scalar.tag;
    size_t length = reader->event.data.scalar.length;
    bool plain = !tag && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool typed =
        tag && str_starts(tag, "tag:yaml.org,2002:") && !str_eq(tag, YAML_STR_TAG) && !str_eq(tag, YAML_TIMESTAMP_TAG);
    cJSON *node = out->node;
    node->type = plain || typed ? yaml_scalar_type(text, &node->valuedouble) : cJSON_String;
    out->weight += length;
    if (typed && !tag_fits(tag, node->type))
        return REFUSE(reader, "cannot read this value as !!%.32s", strrchr(tag, ':') + 1);
    if (node->type == cJSON_Number && !isfinite(node->valuedouble))
        return REFUSE(reader, "%s is not a number that JSON has; put it in quotes", text);
    if (node->type == cJSON_String && !(node->valuestring = copy_text(reader->arena, text, length)))
        return NO_MEMORY(reader);
    return true;
}

static bool read_alias(struct reader *reader, struct value *out) {
    const char *name = (const char *)reader->event.data.alias.anchor;
    struct anchor *anchor;
    HASH_FIND_STR(reader->anchors, name, anchor);
    if (!anchor)
        return REFUSE(reader, "the alias *%.64s has no complete anchor before it", name);
    if ((reader->aliased += anchor->weight) > YAML_MAX_ALIASED)
        return REFUSE(reader, "aliases expand to more than %d MiB", YAML_MAX_ALIASED >> 20);
    *out->node = anchor->node;
    out->weight = anchor->weight;
    out->height = anchor->height;
    return true;
}

static bool remember(struct reader *reader, const char *name, const struct value *value) {
    struct anchor *anchor = ARENA_NEW(reader->arena, struct anchor, 1), *earlier;
    if (!anchor)
        return NO_MEMORY(reader);
    HASH_FIND_STR(reader->anchors, name, earlier);
    if (earlier)
        HASH_DEL(reader->anchors, earlier);
    *anchor = (struct anchor){.node = *value->node, .weight = value->weight, .height = value->height};
    HASH_ADD_KEYPTR(hh, reader->anchors, name, strlen(name), anchor);
    return HASH_ADDED(anchor) || NO_MEMORY(reader);
}

static bool read_value(struct reader *reader, int depth, struct value *out);

static bool read_child(struct reader *reader, int depth, struct value *parent, struct value *child) {
    if (!read_value(reader, depth + 1, child))
        return false;
    parent->weight += child->weight;
    parent->height = (int)max64(parent->height, child->height + 1);
    return true;
}

static bool read_sequence(struct reader *reader, int depth, struct value *out) {
    out->node->type = cJSON_Array;
    while (advance(reader)) {
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        struct value item;
        if (!read_child(reader, depth, out, &item))
            return false;
        append(out->node, item.node);
    }
    return false;
}

static bool merge_mapping(struct reader *reader, cJSON *into, const cJSON *source) {
    if (!cJSON_IsObject(source))
        return REFUSE(reader, "<< wants a mapping or a list of mappings");
    for (const cJSON *member = source->child; member; member = member->next) {
        cJSON *copy = copy_node(reader, *member);
        if (!copy)
            return NO_MEMORY(reader);
        append(into, copy);
    }
    return true;
}

/* Of several mappings the first wins, so it is added last. */
static bool merge(struct reader *reader, cJSON *into, const cJSON *source) {
    if (source->type != cJSON_Array)
        return merge_mapping(reader, into, source);
    for (const cJSON *item = source->child; item;) {
        item = item->prev;
        if (!merge_mapping(reader, into, item))
            return false;
        if (item == source->child)
            break;
    }
    return true;
}

struct member {
    cJSON *node;
    size_t order;
};

static int compare_members(const void *left, const void *right) {
    const struct member *a = left, *b = right;
    int keys = strcmp(a->node->string, b->node->string);
    return keys ? keys : (a->order > b->order) - (a->order < b->order);
}

static bool keep_last_of_each_key(struct reader *reader, cJSON *mapping) {
    size_t count = json_count(mapping), order = 0;
    if (count < 2)
        return true;
    struct member *members = calloc(count, sizeof *members);
    if (!members)
        return NO_MEMORY(reader);
    for (cJSON *node = mapping->child; node; node = node->next, order++)
        members[order] = (struct member){node, order};
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 0; i + 1 < count; i++)
        if (str_eq(members[i].node->string, members[i + 1].node->string))
            cJSON_DetachItemViaPointer(mapping, members[i].node);
    free(members);
    return true;
}

/* A key is typed like any scalar and then written as text, so `on` and `0x10` are the keys "true" and "16". */
static bool key_text(struct reader *reader, const cJSON *key, char **text) {
    if (!(key->type & (cJSON_String | cJSON_Number | cJSON_True | cJSON_False)))
        return REFUSE(reader, "a key must be a string, a number or a boolean");
    *text = key->valuestring;
    if (*text)
        return true;
    struct buf printed = {0};
    json_put_tree(&printed, key);
    *text = printed.failed ? NULL : arena_strdup(reader->arena, printed.data);
    buf_free(&printed);
    return *text || NO_MEMORY(reader);
}

static bool read_mapping(struct reader *reader, int depth, struct value *out) {
    out->node->type = cJSON_Object;
    out->node->valueint = (int)min64((int64_t)reader->event.start_mark.line + 1, INT32_MAX);
    while (advance(reader)) {
        const yaml_event_t *event = &reader->event;
        if (event->type == YAML_MAPPING_END_EVENT)
            return keep_last_of_each_key(reader, out->node);
        bool plain = event->type == YAML_SCALAR_EVENT && event->data.scalar.plain_implicit;
        struct value key, value;
        char *name;
        if (!read_child(reader, depth, out, &key) || !key_text(reader, key.node, &name) || !advance(reader) ||
            !read_child(reader, depth, out, &value))
            return false;
        value.node->string = name;
        if (!plain || !str_eq(name, "<<"))
            append(out->node, value.node);
        else if (!merge(reader, out->node, value.node))
            return false;
    }
    return false;
}

static const char *anchor_of(const yaml_event_t *event) {
    return (const char *)(event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
                          : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                          : event->type == YAML_MAPPING_START_EVENT  ? event->data.mapping_start.anchor
                                                                     : NULL);
}

/* Reads the node that starts at the current event, and stops on its last. */
static bool read_value(struct reader *reader, int depth, struct value *out) {
    const char *anchor = arena_strdup(reader->arena, anchor_of(&reader->event));
    *out = (struct value){copy_node(reader, (cJSON){0}), NODE_WEIGHT, 0};
    if (!out->node || reader->arena->failed)
        return NO_MEMORY(reader);
    yaml_event_type_t type = reader->event.type;
    if (type == YAML_ALIAS_EVENT && !read_alias(reader, out))
        return false;
    if (depth + out->height > JSON_MAX_DEPTH)
        return REFUSE(reader, "nested more than %d deep", JSON_MAX_DEPTH);
    bool ok = type == YAML_SCALAR_EVENT           ? read_scalar(reader, out)
              : type == YAML_SEQUENCE_START_EVENT ? read_sequence(reader, depth, out)
              : type == YAML_MAPPING_START_EVENT  ? read_mapping(reader, depth, out)
                                                  : true;
    return ok && (!anchor || remember(reader, anchor, out));
}

static bool add_document(struct reader *reader, struct yaml_document ***end, const cJSON *tree, size_t line) {
    struct yaml_document *document = ARENA_NEW(reader->arena, struct yaml_document, 1);
    if (!document)
        return NO_MEMORY(reader);
    *document = (struct yaml_document){.tree = tree, .line = line};
    **end = document;
    *end = &document->next;
    return true;
}

static bool read_documents(struct reader *reader, struct yaml_document **end) {
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        HASH_CLEAR(hh, reader->anchors);
        if (!advance(reader))
            return false;
        size_t line = reader->event.start_mark.line + 1;
        struct value root;
        if (!read_value(reader, 0, &root) ||
            (root.node->type != cJSON_NULL && !add_document(reader, &end, root.node, line)))
            return false;
    }
    return false;
}

bool yaml_read(struct arena *arena, const char *text, size_t length, const struct yaml_document **first,
               struct error *err) {
    struct reader reader = {.text = text, .length = length, .arena = arena, .err = err};
    struct yaml_document *documents = NULL, **end = &documents;
    /* JSON is not quite a subset of what libyaml reads: it has surrogate pairs and keys of any length. */
    const cJSON *json = json_parse(arena, text, length, NULL);
    bool ok;
    if (cJSON_IsObject(json)) {
        ok = add_document(&reader, &end, json, json_line(json));
    } else if (!yaml_parser_initialize(&reader.parser)) {
        ok = error_no_memory(err);
    } else {
        yaml_parser_set_input_string(&reader.parser, (const unsigned char *)(length ? text : ""), length);
        ok = read_documents(&reader, end);
        HASH_CLEAR(hh, reader.anchors);
        yaml_event_delete(&reader.event);
        yaml_parser_delete(&reader.parser);
    }
    *first = ok ? documents : NULL;
    return ok;
}
