#include "base/json_scan.h"

#include <math.h>
#include <stdlib.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LANES = 16, EXACT_DIGITS = 15, TREE_PER_TEXT = 6, MOST_RESERVED = 32 << 10, REPLACEMENT = 0xfffd };

typedef unsigned char lanes_t __attribute__((vector_size(LANES)));
typedef signed char lane_flags_t __attribute__((vector_size(LANES))); /* What comparing lanes gives. */

static inline lanes_t lanes_at(const char *at) {
    lanes_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Bit i says whether the comparison held for byte i. */
static inline unsigned bits_of(lane_flags_t flags) {
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)flags);
#else
    lanes_t bits = (lanes_t)flags & (lanes_t){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t halves[2], each_byte = 0x0101010101010101; /* Multiplying by it adds up the bytes. */
    memcpy(halves, &bits, sizeof halves);
    return (unsigned)(halves[0] * each_byte >> 56 | halves[1] * each_byte >> 56 << 8);
#endif
}

/* Of 16. Without an instruction that baseline x86-64 lacks, the compiler's own is a call. */
static inline int count_bits(unsigned bits) {
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0f0f;
    return (int)((bits + (bits >> 8)) & 0x1f);
}

/* Passes LANES bytes at once, unless they have an escape or may close the value. `unquoted` is 0 or all ones. */
static inline bool follow_lanes(const char *at, int *depth, int *unquoted) {
    lanes_t bytes = lanes_at(at), folded = bytes | ('{' ^ '[');
    if (bits_of(bytes == '\\'))
        return false;
    unsigned outside = bits_of(bytes == '"');
    for (int shift = 1; shift < LANES; shift *= 2) /* Each bit becomes the parity of the quotes up to it. */
        outside ^= outside << shift;
    outside ^= (unsigned)*unquoted;
    int closed = count_bits(bits_of(folded == '}') & outside);
    if (closed >= *depth)
        return false;
    *depth += count_bits(bits_of(folded == '{') & outside) - closed;
    *unquoted = -(int)(outside >> (LANES - 1) & 1);
    return true;
}

/* Quotes and brackets come too often and too irregularly to branch on, so they are counted with arithmetic. */
size_t json_follow(struct json_nesting *nesting, const char *text, size_t length) {
    static const signed char step[256] = {['{'] = 1, ['['] = 1, ['}'] = -1, [']'] = -1};
    int depth = nesting->depth, unquoted = nesting->quoted ? 0 : -1;
    size_t at = nesting->escaped;
    for (size_t singly_until = 0; at < length;) {
        if (at >= singly_until) {
            while (length - at > LANES && follow_lanes(text + at, &depth, &unquoted))
                at += LANES;
            singly_until = at + LANES;
        }
        unsigned char c = (unsigned char)text[at++];
        if (__builtin_expect_with_probability(c == '\\', 0, 0.9999)) {
            at++;
            continue;
        }
        unquoted ^= -(c == '"');
        depth += step[c] & unquoted;
        if (!(depth | ~unquoted))
            break;
    }
    *nesting = (struct json_nesting){depth, !unquoted, at > length};
    return at - nesting->escaped;
}

static inline const char *past_word(const char *at, const char *end) {
    while (at < end && (unsigned char)*at > ' ' && *at != ',' && *at != ']' && *at != '}')
        at++;
    return at;
}

size_t json_value_length(const struct json_scan *scan) {
    const char *at = scan->at;
    if (at < scan->end && (*at == '{' || *at == '[' || *at == '"')) {
        struct json_nesting nesting = {0};
        size_t length = json_follow(&nesting, at, (size_t)(scan->end - at));
        return nesting.depth || nesting.quoted ? 0 : length;
    }
    at = past_word(at, scan->end);
    return at < scan->end ? (size_t)(at - scan->at) : 0;
}

void json_scan_pass(struct json_scan *scan, size_t length) {
    const char *at = scan->at;
    for (scan->at += length; at < scan->at && (at = memchr(at, '\n', (size_t)(scan->at - at))); at++)
        scan->line++;
}

void json_scan_bom(struct json_scan *scan) {
    scan->at += scan->end - scan->at >= 3 && memcmp(scan->at, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* kubectl indents deeply, so half of a saved list is runs of spaces. */
static inline const char *past_space(struct json_scan *scan, const char *at) {
    while (at < scan->end && (unsigned char)*at <= ' ' && *at) {
        if (*at++ != '\n')
            continue;
        scan->line++;
        while (scan->end - at >= 8 && memcmp(at, "        ", 8) == 0)
            at += 8;
        at += scan->end - at >= 4 && memcmp(at, "    ", 4) == 0 ? 4 : 0;
    }
    return at;
}

void json_scan_space(struct json_scan *scan) {
    scan->at = past_space(scan, scan->at);
}

/* A function that builds takes the place to start at, and returns where it ended, or NULL to give up. */
struct builder {
    struct json_scan scan;
    struct arena *arena;
};

static const char *give_up(struct builder *builder, const char *at) {
    builder->scan.fault = at;
    return NULL;
}

/* arena_alloc, without a call for each node and text. */
static inline void *take_bytes(struct arena *arena, size_t size) {
    size_t padded = (size + 7) & ~(size_t)7;
    if (padded > arena->room)
        return arena_alloc(arena, size);
    arena->room -= padded;
    return (arena->next += padded) - padded;
}

/* The code unit of a \uXXXX, else -1. */
static long escaped_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[] = {at[2], at[3], at[4], at[5], '\0'};
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static char *put_utf8(char *out, long code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(more ? 0xff80 >> more | code >> 6 * more : code);
    while (more--)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

static const char *build_escaped_text(struct builder *builder, const char *at, char **text) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    size_t length = json_value_length(&(struct json_scan){at, .end = builder->scan.end});
    char *out = *text = length ? arena_alloc(builder->arena, length) : NULL;
    if (!out)
        return give_up(builder, at + 1);
    const char *end = at++ + length - 1, *letter;
    while (at < end) {
        long code = escaped_unit(at, end), low = code >> 10 == 0xd800 >> 10 ? escaped_unit(at + 6, end) : -1;
        if (*at && *at != '\\') {
            builder->scan.line += *at == '\n';
            *out++ = *at++;
        } else if (low >> 10 == 0xdc00 >> 10) {
            out = put_utf8(out, 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)));
            at += 12;
        } else if (code >= 0) {
            out = put_utf8(out, !code || (code >= 0xd800 && code <= 0xdfff) ? REPLACEMENT : code);
            at += 6;
        } else if (*at && at[1] && (letter = strchr(letters, at[1]))) {
            *out++ = meanings[letter - letters];
            at += 2;
        } else {
            return give_up(builder, at);
        }
    }
    *out = '\0';
    return end + 1;
}

static inline __attribute__((always_inline)) const char *build_text(struct builder *builder, const char *at,
                                                                    char **text) {
    const char *stop = at + 1;
    unsigned found = 0;
    for (; !found && builder->scan.end - stop >= LANES; stop += found ? __builtin_ctz(found) : LANES) {
        lanes_t bytes = lanes_at(stop);
        found = bits_of((bytes == '"') | (bytes == '\\') | (bytes < ' '));
    }
    if (!found || *stop != '"')
        return build_escaped_text(builder, at, text);
    size_t length = (size_t)(stop - at - 1);
    char *copy = *text = take_bytes(builder->arena, length + 1);
    if (!copy)
        return NULL;
    memcpy(copy, at + 1, length);
    copy[length] = '\0';
    return stop + 1;
}

static const char *build_number(struct builder *builder, const char *at, const char *end, cJSON *node) {
    const char *first = at + (*at == '-'), *digit = first;
    for (; digit < end && *digit >= '0' && *digit <= '9'; digit++)
        node->valuedouble = node->valuedouble * 10 + (*digit - '0');
    node->type = cJSON_Number;
    if (digit == end && end > first && end - first <= (*first == '0' ? 1 : EXACT_DIGITS)) {
        node->valuedouble *= *at == '-' ? -1 : 1;
        return end;
    }
    char *text = arena_strndup(builder->arena, at, (size_t)(end - at)), *rest;
    if (!text)
        return NULL;
    text[strspn(text, "+-.0123456789Ee")] = '\0'; /* strtod would take hexadecimal, "inf" and "nan". */
    node->type |= JSON_NOT_PLAIN_INTEGER;
    node->valuedouble = strtod(text, &rest);
    node->valuestring = fabs(node->valuedouble) >= 0x1p53 ? text : NULL;
    return rest > text ? at + (rest - text) : give_up(builder, at);
}

static const char *build_word(struct builder *builder, const char *at, cJSON *node) {
    const char *end = past_word(at, builder->scan.end);
    if (*at == '-' || (*at >= '0' && *at <= '9'))
        return build_number(builder, at, end, node);
    node->type = *at == 't' ? cJSON_True : *at == 'f' ? cJSON_False : cJSON_NULL;
    const char *word = *at == 't' ? "true" : *at == 'f' ? "false" : "null";
    size_t length = strlen(word);
    return (size_t)(end - at) >= length && memcmp(at, word, length) == 0 ? at + length : give_up(builder, at);
}

static const char *prune(struct builder *builder, const char *at, cJSON *node) {
    builder->scan.at = at;
    builder->scan.pruned = true;
    node->type = cJSON_NULL;
    json_scan_pass(&builder->scan, json_value_length(&builder->scan));
    return builder->scan.at > at ? builder->scan.at : give_up(builder, at);
}

static const char *build(struct builder *builder, const char *at, cJSON *node, int room) {
    const char *end = builder->scan.end;
    if (at == end)
        return give_up(builder, at);
    if (*at == '"') {
        node->type = cJSON_String;
        return build_text(builder, at, &node->valuestring);
    }
    if (*at != '{' && *at != '[')
        return build_word(builder, at, node);
    if (!room)
        return prune(builder, at, node);
    bool object = *at == '{';
    char closing = object ? '}' : ']';
    node->type = object ? cJSON_Object : cJSON_Array;
    node->valueint = (int)min64((int64_t)builder->scan.line, INT32_MAX);
    at = past_space(&builder->scan, at + 1);
    if (at < end && *at == closing)
        return at + 1;
    for (cJSON **link = &node->child;; link = &(*link)->next) {
        cJSON *child = *link = take_bytes(builder->arena, sizeof *child);
        if (!child)
            return NULL;
        *child = (cJSON){0};
        if (object) {
            if (at == end || *at != '"')
                return give_up(builder, at);
            if (!(at = build_text(builder, at, &child->string)))
                return NULL;
            if ((at = past_space(&builder->scan, at)) == end || *at != ':')
                return give_up(builder, at);
            at = past_space(&builder->scan, at + 1);
        }
        if (!(at = build(builder, at, child, room - 1)))
            return NULL;
        if ((at = past_space(&builder->scan, at)) == end || *at != ',')
            return at < end && *at == closing ? at + 1 : give_up(builder, at);
        at = past_space(&builder->scan, at + 1);
    }
}

const cJSON *json_scan_tree(struct json_scan *scan, struct arena *arena) {
    struct builder builder = {*scan, arena};
    arena_reserve(arena, (size_t)min64((scan->end - scan->at) * TREE_PER_TEXT, MOST_RESERVED));
    cJSON *tree = ARENA_NEW(arena, cJSON, 1);
    const char *end = tree ? build(&builder, past_space(&builder.scan, scan->at), tree, JSON_MAX_DEPTH) : NULL;
    builder.scan.at = end ? end : scan->at;
    builder.scan.line = end ? builder.scan.line : scan->line;
    *scan = builder.scan;
    return end ? tree : NULL;
}
