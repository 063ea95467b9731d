/* json_scan.h: the one scanner of JSON. It builds cJSON's trees, or finds where a value ends, 16 bytes at a time.
 * A replica with 150,000 pods is ready after 1.4 s of CPU time with it, and after 2.0 s with cJSON's parser (the
 * cluster of `make bench-scale`). That alone is worth the code: of a create's 8.5 ms it saves less than 0.1. It also
 * reads what an API server stores and cJSON refuses: half a surrogate pair, and a number of any length. */
#pragma once

#include "base/json.h"

struct json_scan {
    const char *at, *end;
    size_t line;
    const char *fault; /* Where json_scan_tree last gave up. */
    bool pruned;       /* It has read something as null, for being nested more than JSON_MAX_DEPTH deep. */
};

void json_scan_bom(struct json_scan *scan); /* Passes a byte order mark, if one is next. */
void json_scan_space(struct json_scan *scan);
void json_scan_pass(struct json_scan *scan, size_t length);

/* Passes white space and one value, and gives its tree, which has no `prev` links. NULL, with the scan where it was, if
 * the value is malformed or cut short, or the arena fails. */
const cJSON *json_scan_tree(struct json_scan *scan, struct arena *arena);

/* The length of the value that is next, whose syntax it does not check. 0 if there is none, or it may be cut short. */
size_t json_value_length(const struct json_scan *scan);

/* For text that comes in pieces. {0} is outside any value. */
struct json_nesting {
    int depth;
    bool quoted, escaped;
};

/* Follows brackets and quotes until none is open, or to the end of the text. Returns how many bytes that was. */
size_t json_follow(struct json_nesting *nesting, const char *text, size_t length);
