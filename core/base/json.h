/* json.h: reading JSON into cJSON's trees, and writing it into a buffer.
 * Ownership: a parsed tree lives in the arena and is never passed to cJSON_Delete.
 * Getters accept NULL and values of the wrong type, and match keys by case as Kubernetes does. */
#pragma once

#include <cJSON.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

enum { JSON_MAX_DEPTH = 128 };

/* In the `type` of a parsed number that has a fraction, an exponent, a leading zero or more than 15 digits. One that is
 * too large for a double to hold every digit also has its text as `valuestring`. */
enum { JSON_NOT_PLAIN_INTEGER = 1 << 12 };

/* Exactly one value, nested at most JSON_MAX_DEPTH deep. \u0000 and half a surrogate pair are read as U+FFFD. */
const cJSON *json_parse(struct arena *arena, const char *text, size_t length, struct error *err);

/* As json_parse, but what is nested too deep is read as null. For stored objects: parts of them are free-form, and
 * whoever can write one must not be able to stop the reading of all. */
const cJSON *json_parse_pruned(struct arena *arena, const char *text, size_t length, struct error *err);

const cJSON *json_get(const cJSON *object, const char *key);
const cJSON *json_at(const cJSON *object, const char *path);   /* "metadata.name"; for keys without dots. */
const char *json_text(const cJSON *object, const char *path);  /* NULL unless it is a string. */
bool json_true(const cJSON *object, const char *path);         /* Whether it is the boolean true. */
const cJSON *json_list(const cJSON *object, const char *path); /* NULL unless it is an array. */
const cJSON *json_map(const cJSON *object, const char *path);  /* NULL unless it is an object. */
int64_t json_integer(const cJSON *object, const char *path, int64_t fallback); /* Exact, beyond 2^53 too. */
size_t json_count(const cJSON *container);

/* The line on which an object that was read from JSON or YAML starts; 0 for any other value. */
static inline size_t json_line(const cJSON *value) {
    return cJSON_IsObject(value) ? (size_t)value->valueint : 0;
}

/* A quoted string. Bytes that are not UTF-8 become U+FFFD, and control characters are escaped. NULL is written as "".
 */
void json_put_text(struct buf *out, const char *text);

/* Writes `"key":`, after a comma unless the buffer ends in an opening bracket. */
void json_put_key(struct buf *out, const char *key);
void json_put_comma(struct buf *out);                                     /* The same rule, for an array's items. */
void json_put_member(struct buf *out, const char *key, const char *text); /* Writes nothing for a NULL text. */
void json_put_integer(struct buf *out, const char *key, int64_t number);
void json_put_texts(struct buf *out, struct strings texts); /* An array. */

/* Compact. For comparing and showing only: integers above 2^53 lose digits, so never send a printed copy back. */
void json_put_tree(struct buf *out, const cJSON *tree);
void json_put_copy(struct buf *out, const char *key, const cJSON *tree); /* As a member; nothing for a NULL tree. */
