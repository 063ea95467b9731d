/* main.c: the entry point, and the only file that is not in libbursar.a. */
#include "cli/commands.h"

int main(int count, char **arguments) {
    return commands_run((struct strings){(const char **)arguments + 1, count > 0 ? (size_t)count - 1 : 0});
}
