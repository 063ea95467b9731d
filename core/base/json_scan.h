/* json_scan.h: steps over JSON that is in memory without building it, and counts lines. It finds where values end, and
 * leaves their syntax to the parser. */
#pragma once

#include "base/buf.h"

struct json_scan {
    const char *at, *end;
    size_t line;
};

void json_scan_space(struct json_scan *scan);
bool json_scan_take(struct json_scan *scan, char wanted); /* Passes white space, and then `wanted` if that is next. */

/* Passes white space and one value, and appends the value to `compact`, if that is not NULL, without its indentation.
 * False if there is none, or it is cut short. */
bool json_scan_value(struct json_scan *scan, struct buf *compact);
