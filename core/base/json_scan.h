/* json_scan.h: steps through JSON that is in memory, and counts lines. It builds cJSON's trees in one pass,
 * several bytes at a time, from compact text and from the deeply indented lists that kubectl writes. */
#pragma once

#include "base/json.h"

struct json_scan {
    const char *at, *end;
    size_t line;
};

void json_scan_space(struct json_scan *scan);
bool json_scan_take(struct json_scan *scan, char wanted); /* Passes white space, and then `wanted` if that is next. */

/* Passes white space and one value, which it appends to `text` unless that is NULL. It finds the value's end and leaves
 * its syntax to the parser. False if there is none, or it is cut short. */
bool json_scan_value(struct json_scan *scan, struct buf *text);

/* Passes one value and gives the tree that json_parse_general would, but without `prev` links. For anything malformed
 * or unusual it is NULL, with the scan where it was: json_parse_general then decides. */
const cJSON *json_scan_tree(struct json_scan *scan, struct arena *arena);
