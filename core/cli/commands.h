/* commands.h: one function a command. Each gets the arguments after its name, and returns the exit status. */
#pragma once

#include "base/error.h"

enum { EXIT_YES = 0, EXIT_NO = 1, EXIT_USAGE = 2 };

/* With any other status than EXIT_YES, a text in *err is printed. */
int command_serve(int count, char **arguments, struct error *err);
int command_cleanup(int count, char **arguments, struct error *err);
