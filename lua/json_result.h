/* json_result.h: a script's result as JSON. An empty table that did not come from JSON is null, and a function is true.
 * Ownership: parts of an argument that the script returned untouched stay borrowed from that argument. */
#pragma once

#include <cJSON.h>
#include <lua.h>

#include "base/arena.h"

/* The tree is in the sandbox, until its reset. Errors are raised in Lua. */
const cJSON *json_result_read(lua_State *L, int index);

/* Outside the sandbox: copies such a tree. The caller checks the arena. */
const cJSON *json_result_keep(const cJSON *tree, struct arena *arena);
