/* json_view.h: JSON as Lua tables that are filled, one level at a time, when a script first touches them.
 * Ownership: the tree must outlive every table that is not filled yet. Errors: raised in Lua. */
#pragma once

#include <cJSON.h>
#include <lua.h>

void json_view_open(lua_State *L); /* Once a state: sets the global `json`. */

void json_view_push(lua_State *L, const cJSON *json);       /* NULL is nil. */
void json_view_push_whole(lua_State *L, const cJSON *json); /* Keeps no pointer into the tree. */

/* The JSON of a table that no script has touched. Otherwise NULL, and if it did come from JSON, *type is its type. */
const cJSON *json_view_unfilled(lua_State *L, int table, int *type);

/* To be called before any raw access to a table from a script. Does nothing to other values. */
void json_view_fill(lua_State *L, int index);
