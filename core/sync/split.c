#include "sync/split.h"

#include "base/lanes.h"

enum { KEPT_BYTES = 32 << 10 };

static const signed char nesting[256] = {['{'] = 1, ['['] = 1, ['}'] = -1, [']'] = -1};

static bool is_space(char c) {
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static struct span take(struct span *input, size_t length) {
    struct span front = {input->bytes, length};
    input->bytes += length;
    input->length -= length;
    return front;
}

static void forget_piece(struct split *split) {
    if (!split->lent)
        return;
    split->lent = false;
    if (split->partial.capacity > KEPT_BYTES)
        buf_free(&split->partial);
    else
        buf_clear(&split->partial);
}

/* A piece that lies within one input is never copied. */
static enum split_result gather(struct split *split, struct span part, bool last, struct span *piece,
                                struct error *err) {
    if (split->partial.length + part.length > SPLIT_MAX_PIECE) {
        error_set(err, "an object is larger than %d MiB", SPLIT_MAX_PIECE >> 20);
        return SPLIT_FAILED;
    }
    if (last && split->partial.length == 0) {
        *piece = part;
        return SPLIT_PIECE;
    }
    buf_add(&split->partial, part.bytes, part.length);
    if (split->partial.failed) {
        error_no_memory(err);
        return SPLIT_FAILED;
    }
    *piece = (struct span){split->partial.data, split->partial.length};
    split->lent = last;
    return last ? SPLIT_PIECE : SPLIT_NEED_MORE;
}

/* Of 16. Without an instruction that baseline x86-64 lacks, the compiler's own is a call. */
static inline int count_bits(unsigned bits) {
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0f0f;
    return (int)((bits + (bits >> 8)) & 0x1f);
}

/* Passes LANE_COUNT bytes at once, unless they have an escape or may close the item. `unquoted` is 0 or all ones. */
static inline bool pass_lanes(const char *at, int *depth, int *unquoted) {
    lanes_t bytes = lanes_at(at), folded = bytes | ('{' ^ '[');
    if (lanes_bits(bytes == '\\'))
        return false;
    unsigned outside = lanes_bits(bytes == '"');
    for (int shift = 1; shift < LANE_COUNT; shift *= 2) /* Each bit becomes the parity of the quotes up to it. */
        outside ^= outside << shift;
    outside ^= (unsigned)*unquoted;
    int closed = count_bits(lanes_bits(folded == '}') & outside);
    if (closed >= *depth)
        return false;
    *depth += count_bits(lanes_bits(folded == '{') & outside) - closed;
    *unquoted = -(int)(outside >> (LANE_COUNT - 1) & 1);
    return true;
}

/* The length of the input up to the bracket that closes the item, or all of it. Quotes and brackets come too often and
 * too irregularly to branch on, so they are counted with arithmetic. */
static size_t scan_item(struct split *split, struct span input) {
    const unsigned char *bytes = (const unsigned char *)input.bytes;
    int depth = split->depth, unquoted = split->quoted ? 0 : -1;
    size_t at = split->escaped;
    for (size_t singly_until = 0; at < input.length;) {
        if (at >= singly_until) {
            while (input.length - at > LANE_COUNT && pass_lanes(input.bytes + at, &depth, &unquoted))
                at += LANE_COUNT;
            singly_until = at + LANE_COUNT;
        }
        unsigned char c = bytes[at++];
        if (__builtin_expect_with_probability(c == '\\', 0, 0.9999)) {
            at++;
            continue;
        }
        unquoted ^= -(c == '"');
        depth += nesting[c] & unquoted;
        if (depth == 0)
            break;
    }
    split->depth = depth;
    split->quoted = !unquoted;
    split->escaped = at > input.length;
    return at - split->escaped;
}

/* Removes `word`, and white space after it, from the end of `text`. */
static bool strip_end(struct span *text, const char *word) {
    size_t length = strlen(word);
    while (text->length && is_space(text->bytes[text->length - 1]))
        text->length--;
    if (text->length < length || memcmp(text->bytes + text->length - length, word, length) != 0)
        return false;
    text->length -= length;
    return true;
}

static bool items_begin(const struct buf *envelope) {
    struct span text = {envelope->data, envelope->length};
    return strip_end(&text, "[") && strip_end(&text, ":") && strip_end(&text, "\"items\"") &&
           (strip_end(&text, ",") || strip_end(&text, "{"));
}

static bool add_to_envelope(struct split *split, char c, struct error *err) {
    if (split->envelope.length >= SPLIT_MAX_ENVELOPE)
        return error_set(err, "not a list: it has more than %d KiB beside its items", SPLIT_MAX_ENVELOPE >> 10);
    buf_putc(&split->envelope, c);
    if (split->envelope.failed)
        return error_no_memory(err);
    if (split->escaped)
        split->escaped = false;
    else if (c == '"')
        split->quoted = !split->quoted;
    else if (split->quoted)
        split->escaped = c == '\\';
    else if ((split->depth += nesting[(unsigned char)c]) == 2 && c == '[' && items_begin(&split->envelope))
        split->place = SPLIT_BEFORE_ITEM;
    return true;
}

static bool pass_between_items(struct split *split, char c, struct error *err) {
    if (c == ']') {
        split->place = SPLIT_IN_ENVELOPE;
        split->depth = 2;
        return add_to_envelope(split, c, err);
    }
    if (c == ',' && split->place == SPLIT_AFTER_ITEM)
        split->place = SPLIT_BEFORE_ITEM;
    else if (!is_space(c))
        return error_set(err, "not a list: its items are not objects with commas between them");
    return true;
}

enum split_result split_item(struct split *split, struct span *input, struct span *item, struct error *err) {
    forget_piece(split);
    while (input->length) {
        if (split->place == SPLIT_BEFORE_ITEM && *input->bytes == '{') {
            split->place = SPLIT_IN_ITEM;
            split->depth = 0;
        }
        if (split->place == SPLIT_IN_ITEM) {
            struct span part = take(input, scan_item(split, *input));
            if (split->depth == 0)
                split->place = SPLIT_AFTER_ITEM;
            return gather(split, part, split->depth == 0, item, err);
        }
        char c = *take(input, 1).bytes;
        if (!(split->place == SPLIT_IN_ENVELOPE ? add_to_envelope(split, c, err) : pass_between_items(split, c, err)))
            return SPLIT_FAILED;
    }
    return SPLIT_NEED_MORE;
}

enum split_result split_line(struct split *split, struct span *input, struct span *line, struct error *err) {
    forget_piece(split);
    while (split->partial.length == 0 && input->length && is_space(*input->bytes))
        take(input, 1);
    if (input->length == 0)
        return SPLIT_NEED_MORE;
    const char *end = memchr(input->bytes, '\n', input->length);
    return gather(split, take(input, end ? (size_t)(end - input->bytes) + 1 : input->length), end != NULL, line, err);
}

bool split_inside_piece(const struct split *split) {
    return split->partial.length > 0 && !split->lent;
}

void split_free(struct split *split) {
    buf_free(&split->partial);
    buf_free(&split->envelope);
    *split = (struct split){0};
}
