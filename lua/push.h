/* push.h: turns a value into Lua. Errors: raised in Lua. */
#pragma once

#include <lua.h>

#include "lua/value.h"

void push_value(lua_State *L, const struct value *value); /* NULL is nil. */
