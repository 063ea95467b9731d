/* commands.h: the table of commands, and what is made from it. */
#pragma once

#include "cli/shared/command.h"

#define COMMANDS_ABOUT "bursar gives the teams that share a Kubernetes cluster GPU budgets that hold."

struct command {
    const char *name; /* A subcommand has two words. */
    const char *summary;
    int (*run)(struct invocation *call, struct error *err);
};
extern const struct command commands[]; /* Ends with {0}. */

/* Runs the command that the arguments after the program's name ask for, and prints its error. */
int commands_run(struct strings arguments);

void completion_answer(struct strings words); /* The last word is the one being typed. */
void manual_print(const char *date);
