/* manual.c: bursar(1) in the man macros, from the tables that also give --help. `make install` asks for it with
 * `bursar __manual DATE`. */
#include "cli/commands.h"

static const char CLOSING[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nYes, or done.\n"
    ".TP\n1\nA refusal or a finding.\n"
    ".TP\n2\nA mistake in the arguments or the input, or a cluster that cannot be read.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B KUBECONFIG\nThe kubeconfig, if no flag names one.\n"
    ".TP\n.BR HTTPS_PROXY \", \" HTTP_PROXY \", \" NO_PROXY\nThe proxy to the API server, as in kubectl.\n"
    ".TP\n.B NO_COLOR\nIf it is not empty, nothing is coloured.\n"
    ".TP\n.B TZDIR\nThe folder of time zones, in place of /usr/share/zoneinfo.\n"
    ".SH FILES\n"
    "These are under the prefix that bursar is installed in.\n"
    ".TP\n.I lib/bursar/bursar.so\nThe Lua 5.4 module with which busted tests a policy.\n"
    ".TP\n.I share/bursar/types\nAnnotations of the policy and of that module, for lua\\-language\\-server.\n"
    ".SH SEE ALSO\n"
    ".BR busted (1),\n.BR helm (1),\n.BR kubectl (1)\n";

/* Dashes and quotes stay ASCII, so that they can be searched for and pasted. No line becomes a request. */
static void put_text(const char *text) {
    for (const char *at = text; *at; at++) {
        const char *escape = *at == '\\'                                    ? "\\e"
                             : *at == '-'                                   ? "\\-"
                             : *at == '\''                                  ? "\\(aq"
                             : *at == '`'                                   ? "\\(ga"
                             : *at == '"'                                   ? "\\(dq"
                             : *at == '~'                                   ? "\\(ti"
                             : *at == '.' && (at == text || at[-1] == '\n') ? "\\&."
                                                                            : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*at);
    }
}

static void put(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    put_text(text);
    fputs(after, stdout);
}

static void put_flag(const struct flag *flag) {
    char name[64];
    snprintf(name, sizeof name, "--%.*s", flag_name_length(flag), flag->name);
    puts(".TP");
    if (flag_letter(flag))
        printf("\\fB\\-%c\\fR, ", flag_letter(flag));
    put("\\fB", name, "\\fR");
    if (flag->value_name)
        put(" \\fI", flag->value_name, "\\fR");
    put("\n", flag->help, "\n");
}

static void put_command(struct invocation *call, const struct command_help *help, const struct flag *flags) {
    put(".SS bursar ", call->name, "\n");
    put("\\fBbursar ", call->name, "\\fR");
    if (help->operands)
        put(" \\fI", help->operands, "\\fR");
    puts(flags->name ? " [\\fIFLAGS\\fR]" : "");
    put(".PP\n", help->about, "\n");
    if (help->examples)
        put(".PP\n.RS 4\n.EX\n", help->examples, ".EE\n.RE\n");
    struct flag_cursor cursor = {.next = flags};
    for (const struct flag *flag; (flag = flags_next(&cursor));)
        put_flag(flag);
}

void manual_print(const char *date) {
    printf(".TH BURSAR 1 \"%s\" \"bursar " BURSAR_VERSION "\" \"User Commands\"\n.nh\n.ad l\n", date);
    puts(".SH NAME\nbursar \\- GPU budgets for the teams that share a Kubernetes cluster\n"
         ".SH SYNOPSIS\n"
         "\\fBbursar\\fR \\fICOMMAND\\fR [\\fIFLAGS\\fR]\n.br\n"
         "\\fBkubectl bursar\\fR \\fICOMMAND\\fR [\\fIFLAGS\\fR]\n.br\n"
         "\\fBbursar help\\fR [\\fICOMMAND\\fR]\n.br\n"
         "\\fBbursar \\-\\-version\\fR");
    put(".SH DESCRIPTION\n", COMMANDS_ABOUT, "\n");
    for (const struct command *command = commands; command->name; command++) {
        put(".TP 15\n\\fB", command->name, "\\fR\n");
        put("", command->summary, ".\n");
    }
    puts(".SH COMMANDS");
    for (const struct command *command = commands; command->name; command++)
        command->run(&(struct invocation){command->name, .describe = put_command}, NULL);
    fputs(CLOSING, stdout);
}
