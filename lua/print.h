/* print.h: a policy's `print`. It does not even look at its arguments unless print_enable was called, so a line that
 * was left in a rule costs the operator nothing and cannot fail there. */
#pragma once

#include <lua.h>

void print_open(lua_State *L); /* Once a state: sets the global. */
void print_enable(void);       /* From now on, every policy of this process prints to standard error. */
