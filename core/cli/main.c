#include <stdio.h>

#include "base/text.h"
#include "cli/commands.h"

static const struct command {
    const char *name, *summary;
    int (*run)(int count, char **arguments, struct error *err);
} commands[] = {
    {"serve", "Run the operator", command_serve},
    {"cleanup", "After an uninstall, remove bursar's finalizers and scheduling gates", command_cleanup},
};

static void print_help(FILE *out) {
    fputs("bursar gives the teams that share a Kubernetes cluster GPU budgets that hold.\n\n"
          "Usage: bursar COMMAND [FLAGS]\n\nCommands:\n",
          out);
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`bursar COMMAND --help` lists a command's flags, and `bursar --version` prints the version.\n", out);
}

/* An error may quote an argument or a file, and neither may steer the terminal. */
static void print_error(const char *text) {
    fputs("bursar: ", stderr);
    for (size_t length; *text; text += length ? length : 1) {
        length = text_char_length(text);
        unsigned char first = (unsigned char)text[0];
        bool control = first < ' ' || first == 0x7f || (first == 0xc2 && (unsigned char)text[1] < 0xa0);
        if (length && !control)
            fwrite(text, 1, length, stderr);
        else
            fputc('?', stderr);
    }
    fputc('\n', stderr);
}

static int dispatch(int count, char **arguments, struct error *err) {
    const char *name = count > 1 ? arguments[1] : NULL;
    if (!name || str_eq(name, "--help") || str_eq(name, "-h") || str_eq(name, "help")) {
        print_help(name ? stdout : stderr);
        return name ? EXIT_YES : EXIT_USAGE;
    }
    if (str_eq(name, "--version") || str_eq(name, "version")) {
        puts("bursar " BURSAR_VERSION);
        return EXIT_YES;
    }
    for (size_t i = 0; i < ARRAY_LEN(commands); i++)
        if (str_eq(name, commands[i].name))
            return commands[i].run(count - 2, arguments + 2, err);
    error_set(err, "unknown command \"%.64s\"; see bursar --help", name);
    return EXIT_USAGE;
}

int main(int count, char **arguments) {
    struct error err = {""};
    int status = dispatch(count, arguments, &err);
    if (status != EXIT_YES && *err.text)
        print_error(err.text);
    return status;
}
