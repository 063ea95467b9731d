/* flags.h: a command's flags as a table, which gives its parser, its help and its completion.
 * Ownership: values borrow from the arguments, and lists live in the arena. */
#pragma once

#include <stdio.h>

#include "base/arena.h"
#include "base/error.h"

enum flag_type {
    FLAG_TEXT,     /* const char * */
    FLAG_BOOL,     /* bool: --flag, --flag=true or --flag=false */
    FLAG_DURATION, /* int64_t, in ms */
    FLAG_LIST,     /* struct strings: one item each time it is given */
    FLAG_CHOICE,   /* const char *: one of the words in `value_name`, such as "self|external" */
    FLAG_FORWARD,  /* struct strings: gets "--name=value", for another table to parse later */
    FLAG_TABLE,    /* struct flag[]: the rows of a shared table, which includes no other. See FLAGS_OF. */
};

struct flag {
    const char *name; /* Without dashes, and with its letter if it has one: "namespace,n". A row of {0} is the end. */
    enum flag_type type;
    void *value;
    const char *value_name; /* NULL if it takes no value. The shell completes FILE..., DIR and the words of a|b|c. */
    const char *help;
};

#define FLAGS_OF(table) \
    { "", FLAG_TABLE, table, NULL, NULL }

/* Takes `--flag value`, `--flag=value`, `-n value`, `-nvalue` and `-n=value`. Other arguments, and all after `--`, are
 * added to `operands`, or are an error if that is NULL. */
bool flags_parse(const struct flag *flags, struct strings arguments, struct strings *operands, struct arena *arena,
                 struct error *err);

/* The same for another program's arguments: whatever is not in the table is skipped. */
bool flags_parse_known(const struct flag *flags, struct strings arguments, struct arena *arena, struct error *err);

/* Walks a table and those that it includes. Start with {.next = flags}; NULL is the end. */
struct flag_cursor {
    const struct flag *next, *resume;
};
const struct flag *flags_next(struct flag_cursor *cursor);

int flag_name_length(const struct flag *flag); /* Without its letter, for "%.*s". */
char flag_letter(const struct flag *flag);     /* 0 for none. */

void flags_print_help(const struct flag *flags, FILE *out);
