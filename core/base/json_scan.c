#include "base/json_scan.h"

#include <endian.h>

#include "base/lanes.h"

enum { WORD = sizeof(uint64_t), MOST_DIGITS = 9, SHORT_TEXT = 32, TREE_PER_TEXT = 6 };
enum { BLOCK = (32 << 10) - 256 }; /* So that two fit in one of the arena's chunks, with a little between them. */

#define EACH_BYTE(c) (UINT64_C(0x0101010101010101) * (c))

static uint64_t word_at(const char *at) {
    uint64_t word;
    memcpy(&word, at, WORD);
    return le64toh(word);
}

static inline const char *past_space(struct json_scan *scan, const char *at) {
    while (at < scan->end && (unsigned char)*at <= ' ') {
        if (*at == '\n')
            scan->line++;
        else if (*at != ' ' && *at != '\r' && *at != '\t')
            break;
        for (at++; scan->end - at >= WORD; at += WORD) {
            uint64_t others = word_at(at) ^ EACH_BYTE(' ');
            if (others) {
                at += __builtin_ctzll(others) / 8;
                break;
            }
        }
    }
    return at;
}

/* The first quote, backslash or control character. */
static inline const char *past_plain_text(const char *at, const char *end) {
    for (; end - at >= LANE_COUNT; at += LANE_COUNT) {
        lanes_t bytes = lanes_at(at);
        unsigned found = lanes_bits((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (found)
            return at + __builtin_ctz(found);
    }
    while (at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
        at++;
    return at;
}

/* From inside a string to after its closing quote; NULL if it has none. */
static inline const char *past_string(struct json_scan *scan, const char *at) {
    while ((at = past_plain_text(at, scan->end)) < scan->end) {
        char c = *at++;
        if (c == '"')
            return at;
        scan->line += c == '\n';
        at += c == '\\' && at < scan->end;
    }
    return NULL;
}

static const char *past_word(const char *at, const char *end) {
    while (at < end && (unsigned char)*at > ' ' && *at != ',' && *at != ']' && *at != '}')
        at++;
    return at;
}

void json_scan_space(struct json_scan *scan) {
    scan->at = past_space(scan, scan->at);
}

bool json_scan_take(struct json_scan *scan, char wanted) {
    json_scan_space(scan);
    bool there = scan->at < scan->end && *scan->at == wanted;
    scan->at += there;
    return there;
}

bool json_scan_value(struct json_scan *scan, struct buf *text) {
    json_scan_space(scan);
    const char *start = scan->at, *at = start;
    ptrdiff_t depth = 0;
    if (at < scan->end && *at != '{' && *at != '[' && *at != '"') {
        at = past_word(at, scan->end);
    } else {
        while (at && (at = past_space(scan, at)) < scan->end) {
            char c = *at++;
            if (c == '"')
                at = past_string(scan, at);
            else
                depth += (c == '{' || c == '[') - (c == '}' || c == ']');
            if (!depth)
                break;
        }
    }
    scan->at = at ? at : scan->end;
    if (text)
        buf_add(text, start, (size_t)(scan->at - start));
    return at && at > start && !depth;
}

/* A function that builds takes the place to start at, and returns where it ended, or NULL to give up. */
struct builder {
    struct json_scan scan;
    struct arena *arena;
    char *next; /* A block of the arena, since a call for each node and text would cost as much as reading them. */
    size_t room, block;
};

static bool add_block(struct builder *builder, size_t size) {
    size = size > builder->block ? size : builder->block;
    builder->next = arena_alloc(builder->arena, size + SHORT_TEXT);
    builder->room = builder->next ? size : 0;
    return builder->next != NULL;
}

/* SHORT_TEXT more bytes may be written to, until the next call. */
static inline void *take_bytes(struct builder *builder, size_t size) {
    size = (size + WORD - 1) & ~(size_t)(WORD - 1);
    if (size > builder->room && !add_block(builder, size))
        return NULL;
    builder->next += size;
    builder->room -= size;
    return builder->next - size;
}

/* Escapes, fractions and the like are cJSON's to read. Only in a whole tree are a long number's digits kept. */
static const char *build_rare(struct builder *builder, const char *at, const char *end, cJSON *node) {
    const cJSON *parsed = end ? json_parse_general(builder->arena, at, (size_t)(end - at), NULL) : NULL;
    if (!parsed || parsed->child || parsed->valuedouble >= 0x1p53 || parsed->valuedouble <= -0x1p53)
        return NULL;
    node->type = parsed->type;
    node->valuestring = parsed->valuestring;
    node->valueint = parsed->valueint;
    node->valuedouble = parsed->valuedouble;
    return end;
}

static inline __attribute__((always_inline)) const char *build_text(struct builder *builder, const char *at,
                                                                    char **text) {
    const char *end = past_plain_text(at + 1, builder->scan.end);
    if (end < builder->scan.end && *end == '"') {
        size_t length = (size_t)(end - ++at);
        bool is_short = length < SHORT_TEXT && builder->scan.end - at >= SHORT_TEXT;
        char *copy = *text = take_bytes(builder, length + 1);
        if (!copy)
            return NULL;
        if (is_short)
            memcpy(copy, at, SHORT_TEXT); /* A fixed size needs no call. */
        else
            memcpy(copy, at, length);
        copy[length] = '\0';
        return end + 1;
    }
    cJSON node = {0};
    end = build_rare(builder, at, past_string(&builder->scan, end), &node);
    *text = node.valuestring;
    return end;
}

static const char *build_word(struct builder *builder, const char *at, cJSON *node) {
    const char *end = past_word(at, builder->scan.end), *digit = at;
    size_t length = (size_t)(end - at);
    for (; length <= MOST_DIGITS && digit < end && *digit >= '0' && *digit <= '9'; digit++)
        node->valueint = node->valueint * 10 + (*digit - '0');
    if (length && digit == end) {
        node->type = cJSON_Number;
        node->valuedouble = node->valueint;
    } else if (length == 4 && (memcmp(at, "true", 4) == 0 || memcmp(at, "null", 4) == 0)) {
        node->valueint = *at == 't';
        node->type = *at == 't' ? cJSON_True : cJSON_NULL;
    } else if (length == 5 && memcmp(at, "false", 5) == 0) {
        node->type = cJSON_False;
    } else { /* Given the word alone, cJSON would pass a byte order mark before it. */
        return *at == '-' || (*at >= '0' && *at <= '9') ? build_rare(builder, at, end, node) : NULL;
    }
    return end;
}

static const char *build(struct builder *builder, const char *at, cJSON *node, int room) {
    const char *end = builder->scan.end;
    if (at == end)
        return NULL;
    if (*at == '"') {
        node->type = cJSON_String;
        return build_text(builder, at, &node->valuestring);
    }
    if (*at != '{' && *at != '[')
        return build_word(builder, at, node);
    bool object = *at == '{';
    char closing = object ? '}' : ']';
    node->type = object ? cJSON_Object : cJSON_Array;
    at = past_space(&builder->scan, at + 1);
    if (!room || (at < end && *at == closing))
        return room ? at + 1 : NULL;
    for (cJSON **link = &node->child;; link = &(*link)->next) {
        cJSON *child = *link = take_bytes(builder, sizeof *child);
        if (!child)
            return NULL;
        *child = (cJSON){0};
        if (object) {
            if (at == end || *at != '"' || !(at = build_text(builder, at, &child->string)) ||
                (at = past_space(&builder->scan, at)) == end || *at != ':')
                return NULL;
            at = past_space(&builder->scan, at + 1);
        }
        if (!(at = build(builder, at, child, room - 1)) || (at = past_space(&builder->scan, at)) == end)
            return NULL;
        if (*at != ',')
            return *at == closing ? at + 1 : NULL;
        at = past_space(&builder->scan, at + 1);
    }
}

const cJSON *json_scan_tree(struct json_scan *scan, struct arena *arena) {
    struct builder builder = {
        *scan, .arena = arena,
        .block = (size_t)min64((scan->end - scan->at) * TREE_PER_TEXT + (int64_t)sizeof(cJSON), BLOCK)};
    cJSON *tree = take_bytes(&builder, sizeof *tree);
    if (tree)
        *tree = (cJSON){0};
    builder.scan.at = tree ? build(&builder, past_space(&builder.scan, scan->at), tree, JSON_MAX_DEPTH) : NULL;
    if (!builder.scan.at)
        return NULL;
    *scan = builder.scan;
    return tree;
}
