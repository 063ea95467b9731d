/* split.h: cuts a response into pieces of JSON as it streams in: a list into its items, or a watch into its lines.
 * It finds the ends of pieces and leaves their syntax to the parser. {0} is ready for a new response.
 * Ownership: a piece points into the input or the splitter, and lasts until the next call. */
#pragma once

#include "base/json_scan.h"

/* The API server takes 3 MiB in a request, and may write each of its bytes as six in JSON. */
enum { SPLIT_MAX_PIECE = 24 << 20, SPLIT_MAX_ENVELOPE = 64 << 10 };

struct span {
    const char *bytes;
    size_t length;
};

struct split {
    struct buf partial;  /* The start of a piece whose end has not come. */
    struct buf envelope; /* A list's text without its items. */
    enum { SPLIT_IN_ENVELOPE, SPLIT_BEFORE_ITEM, SPLIT_IN_ITEM, SPLIT_AFTER_ITEM } place;
    struct json_nesting nesting; /* Within the envelope or the item. */
    bool lent;
};

enum split_result { SPLIT_PIECE, SPLIT_NEED_MORE, SPLIT_FAILED };

/* Both take bytes off the front of `input`. Call again after SPLIT_PIECE, and never after SPLIT_FAILED. */
enum split_result split_item(struct split *split, struct span *input, struct span *item, struct error *err);
enum split_result split_line(struct split *split, struct span *input, struct span *line, struct error *err);

bool split_inside_piece(const struct split *split); /* Whether a response that ended here would cut a piece. */
void split_free(struct split *split);               /* Leaves it as {0}. */
