/* rv.h: resourceVersions, which are ordered within one resource. 0 means none. */
#pragma once

#include "base/util.h"

/* 38 digits, twice what etcd's revisions can reach. Packed to 8 bytes so that it may live in an arena. */
typedef unsigned __int128 rv_t __attribute__((aligned(8)));

/* False for NULL and for anything but 1 to 38 decimal digits without a leading zero. "0" is read as 0. */
bool rv_parse(const char *text, rv_t *rv);

/* Use as rv_format(rv).text within one expression. */
struct rv_text {
    char text[40];
};
struct rv_text rv_format(rv_t rv);

static inline rv_t rv_max(rv_t a, rv_t b) {
    return a > b ? a : b;
}
