#include "base/json_scan.h"

void json_scan_space(struct json_scan *scan) {
    for (; scan->at < scan->end && *scan->at && strchr(" \t\r\n", *scan->at); scan->at++)
        scan->line += *scan->at == '\n';
}

bool json_scan_take(struct json_scan *scan, char wanted) {
    json_scan_space(scan);
    bool there = scan->at < scan->end && *scan->at == wanted;
    scan->at += there;
    return there;
}

bool json_scan_value(struct json_scan *scan, struct buf *compact) {
    json_scan_space(scan);
    const char *start = scan->at, *at = start;
    int depth = 0;
    bool quoted = false;
    if (at < scan->end && !strchr("{[\"", *at)) {
        while (at < scan->end && !strchr(",]} \t\r\n", *at))
            at++;
    } else {
        while (at < scan->end) {
            char c = *at++;
            scan->line += c == '\n';
            at += c == '\\' && at < scan->end;
            quoted ^= c == '"';
            depth += quoted ? 0 : (c == '{' || c == '[') - (c == '}' || c == ']');
            if (!depth && !quoted)
                break;
        }
    }
    scan->at = at;
    if (compact)
        buf_add(compact, start, (size_t)(at - start));
    return at > start && !depth && !quoted;
}
