/* order.h: traversal and sorting that give one result in every process. Lua's own depend on a hash seed and on pivots
 * that it draws from addresses and the clock. Keys go numbers, strings, booleans, then the rest by address.
 * Errors: raised in Lua. */
#pragma once

#include <lua.h>

/* Pushes a list of the table's keys, in order, and returns its length. */
lua_Integer order_push_keys(lua_State *L, int table);

int order_pairs(lua_State *L);
int order_next(lua_State *L);
int order_sort(lua_State *L); /* table.sort, but stable. */
