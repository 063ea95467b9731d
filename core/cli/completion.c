/* completion.c: a shell's script only passes the words so far to `bursar __complete`, which answers from the tables of
 * commands and flags: one "word<TAB>description" a line, and then what else the shell should offer. The answer has the
 * form that kubectl expects of a plugin. */
#include "base/text.h"
#include "cli/commands.h"

enum also { ALSO_FILES = 0, ALSO_NOTHING = 4, ALSO_FOLDERS = 16 };

static const char BASH[] = "_bursar() {\n"
                           "  local line also words\n"
                           "  read -ra words <<<\"${COMP_LINE:0:COMP_POINT}\"\n"
                           "  [[ ${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')\n"
                           "  COMPREPLY=()\n"
                           "  while IFS=$'\\t' read -r line _; do\n"
                           "    if [[ $line == :* ]]; then also=$line; else COMPREPLY+=(\"${line#*=}\"); fi\n"
                           "  done < <(\"$1\" __complete \"${words[@]:1}\" 2>/dev/null)\n"
                           "  case $also in\n"
                           "    :0) compopt -o default 2>/dev/null ;;\n"
                           "    :16) compopt -o dirnames 2>/dev/null ;;\n"
                           "  esac\n"
                           "}\n"
                           "complete -F _bursar bursar kubectl-bursar\n";

static const char ZSH[] =
    "#compdef bursar kubectl-bursar\n"
    "_bursar() {\n"
    "  local -a lines found\n"
    "  lines=(\"${(@f)$($words[1] __complete \"${(@)words[2,CURRENT]}\" 2>/dev/null)}\")\n"
    "  found=(${lines[1,-2]/$'\\t'/:})\n"
    "  _describe bursar found && return\n"
    "  compset -P '--*='\n"
    "  case $lines[-1] in\n"
    "    :0) _files ;;\n"
    "    :16) _files -/ ;;\n"
    "  esac\n"
    "}\n"
    "if [[ $funcstack[1] == _bursar ]]; then _bursar; else compdef _bursar bursar kubectl-bursar; fi\n";

static const char FISH[] = "function __bursar_complete\n"
                           "    set -l words (commandline -opc)\n"
                           "    set -l word (commandline -ct)\n"
                           "    for line in ($words[1] __complete $words[2..] \"$word\" 2>/dev/null)\n"
                           "        switch $line\n"
                           "            case :0\n"
                           "                __fish_complete_path \"$word\"\n"
                           "            case :16\n"
                           "                __fish_complete_directories \"$word\"\n"
                           "            case :4\n"
                           "            case '*'\n"
                           "                echo $line\n"
                           "        end\n"
                           "    end\n"
                           "end\n"
                           "complete -c bursar -f -a '(__bursar_complete)'\n"
                           "complete -c kubectl-bursar -f -a '(__bursar_complete)'\n";

static const struct command_help HELP = {
    "Prints the script that completes commands, flags and their values in a shell.",
    "bash|zsh|fish",
    1,
    1,
    "source <(bursar completion bash)\n"
    "bursar completion zsh > \"${fpath[1]}/_bursar\"\n"
    "bursar completion fish > ~/.config/fish/completions/bursar.fish\n",
};

int command_completion(struct invocation *call, struct error *err) {
    if (!command_parse(call, &HELP, (const struct flag[]){{0}}, err))
        return call->status;
    const char *shell = call->operand;
    const char *script = str_eq(shell, "bash")   ? BASH
                         : str_eq(shell, "zsh")  ? ZSH
                         : str_eq(shell, "fish") ? FISH
                                                 : NULL;
    if (script)
        fputs(script, stdout);
    else
        error_set(err, "want %s, got \"%.64s\"", HELP.operands, shell);
    return script ? EXIT_YES : EXIT_USAGE;
}

static void offer(const char *typed, const char *prefix, const char *word, size_t length, const char *description) {
    char whole[128];
    snprintf(whole, sizeof whole, "%s%.*s", prefix, (int)length, word);
    if (str_starts(whole, typed))
        printf("%s%s%.*s\n", whole, *description ? "\t" : "", (int)text_first_sentence(description), description);
}

/* `values` is a flag's value_name or a command's operands. */
static enum also offer_values(const char *typed, const char *prefix, const char *values) {
    if (strstr(values, "FILE") || strstr(values, "DIR"))
        return strstr(values, "FILE") ? ALSO_FILES : ALSO_FOLDERS;
    for (const char *at = strchr(values, '|') ? values : "", *end; *at; at = end + (*end == '|')) {
        end = strchrnul(at, '|');
        offer(typed, prefix, at, (size_t)(end - at), "");
    }
    return ALSO_NOTHING;
}

/* Whether a word before the last is neither a flag nor, going by the word before it, a flag's value. */
static bool has_operand(struct strings words) {
    for (size_t i = 0; i + 1 < words.count; i++)
        if (*words.items[i] != '-' && (i == 0 || *words.items[i - 1] != '-' || strchr(words.items[i - 1], '=')))
            return true;
    return false;
}

static void offer_arguments(struct invocation *call, const struct command_help *help, const struct flag *flags) {
    size_t count = call->arguments.count;
    const char *typed = call->arguments.items[count - 1], *before = count > 1 ? call->arguments.items[count - 2] : "";
    struct flag_cursor cursor = {.next = flags};
    for (const struct flag *flag; (flag = flags_next(&cursor));) {
        char name[64], joined[sizeof name + 1];
        snprintf(name, sizeof name, "--%.*s", flag_name_length(flag), flag->name);
        snprintf(joined, sizeof joined, "%s=", name);
        bool follows =
            str_eq(before, name) || (flag_letter(flag) && str_eq(before, (char[]){'-', flag_letter(flag), 0}));
        if (flag->value_name && (follows || str_starts(typed, joined))) {
            call->status = (int)offer_values(typed, follows ? "" : joined, flag->value_name);
            return;
        }
    }
    cursor = (struct flag_cursor){.next = flags};
    for (const struct flag *flag; *typed == '-' && (flag = flags_next(&cursor));)
        offer(typed, "--", flag->name, (size_t)flag_name_length(flag), flag->help);
    const char *operands = str_or(help->operands, "");
    if (str_eq(operands, "KIND/NAME") && !has_operand(call->arguments))
        operands = "cronjob|deployment|gpuclaim|gpudevice|job|pod|replicaset|resourceclaim|statefulset|vm|vmi";
    call->status = (int)(*typed == '-' ? ALSO_NOTHING : offer_values(typed, "", operands));
}

void completion_answer(struct strings words) {
    bool helping = words.count > 1 && str_eq(words.items[0], "help");
    words = (struct strings){words.items + helping, words.count - helping};
    int also = ALSO_NOTHING;
    const char *previous = "";
    if (words.count == 1 && !helping)
        offer(words.items[0], "", "help", strlen("help"), "A command's flags and examples");
    for (const struct command *command = commands; words.count && command->name; command++) {
        const char *name = command->name, *space = strchrnul(name, ' ');
        size_t length = (size_t)(space - name), own = *space ? 2 : 1;
        bool named = strlen(words.items[0]) == length && strncmp(name, words.items[0], length) == 0;
        if (words.count == 1 && strncmp(name, previous, length + 1) != 0) {
            offer(words.items[0], "", name, length, *space ? "" : command->summary);
        } else if (named && words.count == 2 && *space) {
            offer(words.items[1], "", space + 1, strlen(space + 1), command->summary);
        } else if (named && words.count > own && !helping && (!*space || str_eq(space + 1, words.items[1]))) {
            struct invocation asked = {name, {words.items + own, words.count - own}, .describe = offer_arguments};
            command->run(&asked, NULL);
            also = asked.status;
        }
        previous = name;
    }
    printf(":%d\n", also);
}
