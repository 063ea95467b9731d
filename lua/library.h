/* library.h: the part of Lua's standard library that a policy may use. Errors: raised in Lua. */
#pragma once

#include <lua.h>

void library_open(lua_State *L);
