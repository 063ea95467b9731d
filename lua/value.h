/* value.h: an argument for a policy function, described in C without touching Lua.
 *
 *     struct value taint = VALUE_TABLE(NULL, VALUE_TEXT("key", key), VALUE_AMOUNT("limit", milli));
 *
 * Everything is borrowed for the call. The macros make compound literals, which live until the end of their block. */
#pragma once

#include <cJSON.h>

#include "model/labels.h"
#include "model/limit.h"

enum value_type {
    VALUE_IS_NIL,
    VALUE_IS_TEXT, /* NULL is nil. */
    VALUE_IS_FLAG,
    VALUE_IS_INTEGER,
    VALUE_IS_AMOUNT, /* Milli-units, which arrive as an integer if whole and as a float otherwise. */
    VALUE_IS_TABLE,  /* An item with a key becomes a field, replacing an earlier one; one without is appended. */
    VALUE_IS_LABELS, /* A table of strings: `base`, overlaid with `over`. */
    VALUE_IS_LIMITS, /* A table of amounts by key. */
    VALUE_IS_JSON,   /* Converted only as far as the script reads it. NULL is nil. */
};

struct value {
    const char *key; /* Its name in the table that has it. */
    enum value_type type;
    union {
        const char *text;
        bool flag;
        int64_t number;
        struct {
            const struct value *items;
            size_t count;
        } table;
        struct {
            struct labels base, over;
        } labels;
        struct limits limits;
        const cJSON *json;
    };
};

#define VALUE_NIL(name) ((struct value){.key = (name), .type = VALUE_IS_NIL})
#define VALUE_TEXT(name, v) ((struct value){.key = (name), .type = VALUE_IS_TEXT, .text = (v)})
#define VALUE_FLAG(name, v) ((struct value){.key = (name), .type = VALUE_IS_FLAG, .flag = (v)})
#define VALUE_INTEGER(name, v) ((struct value){.key = (name), .type = VALUE_IS_INTEGER, .number = (v)})
#define VALUE_AMOUNT(name, v) ((struct value){.key = (name), .type = VALUE_IS_AMOUNT, .number = (v)})
#define VALUE_LABELS(name, v) ((struct value){.key = (name), .type = VALUE_IS_LABELS, .labels = {.base = (v)}})
#define VALUE_OVERLAY(name, a, b) ((struct value){.key = (name), .type = VALUE_IS_LABELS, .labels = {(a), (b)}})
#define VALUE_LIMITS(name, v) ((struct value){.key = (name), .type = VALUE_IS_LIMITS, .limits = (v)})
#define VALUE_JSON(name, v) ((struct value){.key = (name), .type = VALUE_IS_JSON, .json = (v)})
#define VALUE_ITEMS(name, v, n) ((struct value){.key = (name), .type = VALUE_IS_TABLE, .table = {(v), (n)}})
#define VALUE_TABLE(name, ...)                               \
    VALUE_ITEMS(name, ((const struct value[]){__VA_ARGS__}), \
                sizeof((const struct value[]){__VA_ARGS__}) / sizeof(struct value))
