/* flags.h: a command's flags as a table, which gives both its parser and its help. Values borrow from argv. */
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
};

struct flag {
    const char *name; /* Without its dashes. A row of {0} ends the table. */
    enum flag_type type;
    void *value;
    const char *value_name, *help;
};

/* Takes `--flag value` and `--flag=value`. Any other argument is an error. */
bool flags_parse(const struct flag *flags, int count, char **arguments, struct arena *arena, struct error *err);
void flags_print_help(const struct flag *flags, FILE *out);
