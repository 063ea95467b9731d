#include "sync/split.h"

enum { KEPT_BYTES = 32 << 10 };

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
    json_follow(&split->nesting, &c, 1);
    if (c == '[' && split->nesting.depth == 2 && !split->nesting.quoted && items_begin(&split->envelope))
        split->place = SPLIT_BEFORE_ITEM;
    return true;
}

static bool pass_between_items(struct split *split, char c, struct error *err) {
    if (c == ']') {
        split->place = SPLIT_IN_ENVELOPE;
        split->nesting.depth = 2;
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
            split->nesting.depth = 0;
        }
        if (split->place == SPLIT_IN_ITEM) {
            struct span part = take(input, json_follow(&split->nesting, input->bytes, input->length));
            if (split->nesting.depth == 0)
                split->place = SPLIT_AFTER_ITEM;
            return gather(split, part, split->nesting.depth == 0, item, err);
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
