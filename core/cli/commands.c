#include "cli/commands.h"

#include <errno.h>

#include "base/text.h"

const struct command commands[] = {
    {"usage", "Who uses what, against which limits", command_usage},
    {"capacity", "What is free, and why a node does not count", command_capacity},
    {"pools", "The pools of DRA devices", command_pools},
    {"queue", "The jobs that wait for their budget, in order", command_queue},
    {"why", "Why something is refused, pending or waiting, and what would help", command_why},
    {"diff", "What a change of budgets or policy would do to today's cluster", command_diff},
    {"replay", "What budgets or a policy would have done to past jobs", command_replay},
    {"serve", "Run the operator", command_serve},
    {"check", "Say whether manifests would be admitted, taken together", command_check},
    {"report", "GPU-hours by tenant and class, also as one HTML page", command_report},
    {"audit", "What Audit let through that Deny would have refused", command_audit},
    {"policy new", "Make a policy folder, with a spec", command_policy_new},
    {"policy check", "Load a policy folder, and try it on the tenants", command_policy_check},
    {"policy push", "Check a policy folder, and put it in force", command_policy_push},
    {"policy status", "Show the policy that each replica runs", command_policy_status},
    {"init", "Propose classes and budgets from what runs today", command_init},
    {"doctor", "Say what is wrong with this install", command_doctor},
    {"cleanup", "After an uninstall, remove bursar's finalizers and scheduling gates", command_cleanup},
    {"completion", "Completion for bash, zsh or fish", command_completion},
    {0},
};

#define WHOLE_CLUSTER "the right to read the whole cluster"

/* What a command needs, and what answers without that. Those that are not here say it themselves. */
static const struct {
    const char *command, *right, *instead;
} rights[] = {
    {"capacity", WHOLE_CLUSTER " for these flags", "bursar capacity alone shows what is free"},
    {"pools", WHOLE_CLUSTER, "bursar capacity shows what is free"},
    {"why", "the role view in the namespace, and with --policy or --at " WHOLE_CLUSTER, "-n names another"},
    {"diff", WHOLE_CLUSTER, "with --from it reads files instead"},
    {"replay", WHOLE_CLUSTER, "with --from it reads files instead"},
    {"audit", "the right to read ConfigMaps in bursar's namespace", "bursar usage shows your limits and their modes"},
    {"policy check", WHOLE_CLUSTER, "with --from it reads files instead"},
    {"policy push", WHOLE_CLUSTER " and to patch the policy's ConfigMap", "bursar policy check --from tries a folder"},
    {"policy status", "the right to read ConfigMaps and Leases in bursar's namespace",
     "bursar usage shows your limits"},
    {"init", WHOLE_CLUSTER, "with --from it reads files instead"},
    {"doctor", "the right to read ConfigMaps in bursar's namespace", "bursar why says what holds up your own work"},
    {"cleanup", "the right to list and patch pods and bursar's kinds everywhere", "no other command does its work"},
};

static void name_the_right(const char *command, struct error *err) {
    bool by_rbac = strstr(err->text, RBAC_REFUSAL);
    for (size_t i = 0; by_rbac && i < ARRAY_LEN(rights); i++)
        if (str_eq(rights[i].command, command))
            error_wrap(err, "%s needs %s (%s)", command, rights[i].right, rights[i].instead);
}

/* `group` is the first word of subcommands, or NULL for every command. */
static void print_commands(FILE *out, const char *group) {
    fprintf(out, "%sUsage: bursar COMMAND [FLAGS]\n\nCommands:\n", group ? "" : COMMANDS_ABOUT "\n\n");
    for (const struct command *command = commands; command->name; command++)
        if (!group || str_starts(command->name, group))
            fprintf(out, "  %-14s %s\n", command->name, command->summary);
    fputs("\n`bursar help COMMAND` has a command's flags and examples, and `bursar --version` prints the version.\n",
          out);
}

static int dispatch(struct strings arguments, struct invocation *call, struct error *err) {
    const char *first = arguments.count ? arguments.items[0] : "";
    if (str_eq(first, "help") || str_eq(first, "--help") || str_eq(first, "-h")) {
        call->describe = command_print_help;
        arguments = (struct strings){arguments.items + 1, arguments.count - 1};
    }
    if (!arguments.count) {
        print_commands(call->describe ? stdout : stderr, NULL);
        return call->describe ? EXIT_YES : EXIT_USAGE;
    }
    first = arguments.items[0];
    if (str_eq(first, "--version") || str_eq(first, "version")) {
        puts("bursar " BURSAR_VERSION);
        return EXIT_YES;
    }
    if (str_eq(first, "__complete")) {
        completion_answer((struct strings){arguments.items + 1, arguments.count - 1});
        return EXIT_YES;
    }
    const char *second = arguments.count > 1 ? arguments.items[1] : "";
    if (str_eq(first, "__manual")) {
        manual_print(second);
        return EXIT_YES;
    }
    const char *group = str_or(arena_printf(&call->arena, "%s ", first), "?");
    const char *both = str_or(arena_printf(&call->arena, "%s%s", group, second), "?");
    struct nearest nearest = {.wanted = first}, in_group = {.wanted = both};
    bool is_group = false;
    for (const struct command *command = commands; command->name; command++) {
        size_t words = str_eq(command->name, first) ? 1 : str_eq(command->name, both) ? 2 : 0;
        if (words) {
            call->name = command->name;
            call->arguments = (struct strings){arguments.items + words, arguments.count - words};
            return command->run(call, err);
        }
        is_group |= str_starts(command->name, group);
        nearest_offer(&in_group, command->name);
        nearest_offer(&nearest, str_or(arena_strndup(&call->arena, command->name, strcspn(command->name, " ")), "?"));
    }
    if (is_group && (!*second || *second == '-')) {
        bool asked = call->describe || str_eq(second, "-h") || str_eq(second, "--help");
        print_commands(asked ? stdout : stderr, group);
        return asked ? EXIT_YES : EXIT_USAGE;
    }
    nearest = is_group ? in_group : nearest;
    if (nearest.best)
        error_set(err, "unknown command \"%.64s\"; did you mean %s?", nearest.wanted, nearest.best);
    else
        error_set(err, "unknown command \"%.64s\"; see bursar --help", nearest.wanted);
    return EXIT_USAGE;
}

int commands_run(struct strings arguments) {
    struct error err = {""};
    struct invocation call = {0};
    int status = dispatch(arguments, &call, &err);
    name_the_right(call.name, &err);
    source_close(&call.source);
    arena_free(&call.arena);
    if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE && status != EXIT_USAGE) {
        error_set(&err, "cannot write the output: %s", strerror(errno));
        status = EXIT_USAGE;
    }
    if (status != EXIT_YES && *err.text)
        output_print(stderr, COLOUR_NONE, "bursar: %s\n", err.text);
    return status;
}
