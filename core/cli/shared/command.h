/* command.h: one function a command, listed in the table of cli/commands.c. Each returns the exit status, and with any
 * other than EXIT_YES a text in *err is printed. Each starts the same way, and does nothing before it:
 *
 *     if (!command_parse(call, &HELP, flags, err))
 *         return call->status;
 */
#pragma once

#include "cli/shared/output.h"
#include "cli/shared/source.h"

#define RBAC_REFUSAL " is forbidden: User " /* In the API server's words for a right that is lacking. */

enum { EXIT_YES = 0, EXIT_NO = 1, EXIT_USAGE = 2 };

struct command_help {
    const char *about;    /* A paragraph, with its own line breaks and none at its end. */
    const char *operands; /* As in "[TENANT]" or "KIND/NAME". The shell completes FILE..., DIR and a|b|c. */
    size_t least, most;   /* How many operands it takes. */
    const char *examples; /* Lines, each ending in a line break. They are printed indented. */
};

struct invocation {
    const char *name;         /* "usage", or "policy new". */
    struct strings arguments; /* Those after the name. */
    struct strings operands;  /* Set by command_parse. */
    const char *operand;      /* The first of them, or NULL. */
    const char *output;       /* For the flag -o. */
    enum format format;       /* What command_parse makes of that. */
    struct source source;     /* For the command to use, as is the arena. Both are freed after it returns. */
    struct arena arena;
    int status;
    /* If set, the command is not to run: command_parse passes its flags here. */
    void (*describe)(struct invocation *call, const struct command_help *help, const struct flag *flags);
};

void command_print_help(struct invocation *call, const struct command_help *help, const struct flag *flags);

/* False if the command is over: -h or --help was answered, or the arguments are wrong. */
bool command_parse(struct invocation *call, const struct command_help *help, const struct flag *flags,
                   struct error *err);

/* The value of a flag that is a day. A NULL text leaves *day as it is. */
bool command_read_day(const char *flag, const char *text, int32_t *day, struct error *err);

int command_usage(struct invocation *call, struct error *err);
int command_capacity(struct invocation *call, struct error *err);
int command_pools(struct invocation *call, struct error *err);
int command_queue(struct invocation *call, struct error *err);
int command_why(struct invocation *call, struct error *err);
int command_diff(struct invocation *call, struct error *err);
int command_replay(struct invocation *call, struct error *err);
int command_completion(struct invocation *call, struct error *err);
int command_serve(struct invocation *call, struct error *err);
int command_report(struct invocation *call, struct error *err);
int command_audit(struct invocation *call, struct error *err);
int command_policy_new(struct invocation *call, struct error *err);
int command_policy_check(struct invocation *call, struct error *err);
int command_policy_push(struct invocation *call, struct error *err);
int command_policy_status(struct invocation *call, struct error *err);
int command_init(struct invocation *call, struct error *err);
int command_doctor(struct invocation *call, struct error *err);
int command_check(struct invocation *call, struct error *err);
int command_cleanup(struct invocation *call, struct error *err);
