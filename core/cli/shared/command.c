#include "cli/shared/command.h"

#include "base/calendar.h"

void command_print_help(struct invocation *call, const struct command_help *help, const struct flag *flags) {
    printf("%s\n\nUsage: bursar %s%s%s%s\n\nExamples:\n", help->about, call->name, help->operands ? " " : "",
           str_or(help->operands, ""), flags->name ? " [FLAGS]" : "");
    for (const char *line = str_or(help->examples, ""), *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        printf("%s%.*s\n", end > line ? "  " : "", (int)(end - line), line);
    }
    if (flags->name)
        puts("\nFlags:");
    flags_print_help(flags, stdout);
}

bool command_parse(struct invocation *call, const struct command_help *help, const struct flag *flags,
                   struct error *err) {
    for (size_t i = 0; i < call->arguments.count && !str_eq(call->arguments.items[i], "--"); i++)
        if (!call->describe && (str_eq(call->arguments.items[i], "-h") || str_eq(call->arguments.items[i], "--help")))
            call->describe = command_print_help;
    call->status = call->describe ? EXIT_YES : EXIT_USAGE;
    if (call->describe) {
        call->describe(call, help, flags);
        return false;
    }
    if (!flags_parse(flags, call->arguments, &call->operands, &call->arena, err))
        return false;
    call->operand = call->operands.count ? call->operands.items[0] : NULL;
    call->format = format_named(call->output);
    if (call->operands.count > help->most)
        return error_set(err, "unexpected argument \"%.64s\"", call->operands.items[help->most]);
    return call->operands.count >= help->least ||
           error_set(err, "want %s; see bursar help %s", help->operands, call->name);
}

bool command_read_day(const char *flag, const char *text, int32_t *day, struct error *err) {
    return !text || day_parse(text, day) ||
           error_set(err, "%s: want a day such as 2027-03-08, got \"%.40s\"", flag, text);
}
