/* cluster.h: core/engine/offline.h for Lua, in the interpreter that runs busted. Objects cross as JSON text.
 * Ownership: a cluster is a userdata that owns all its memory, so no function owns any when it raises an error. */
#pragma once

#include <lua.h>

/* (settings as JSON, {[file name] = text}) -> a cluster, or nil and why not.
 * Each of its methods returns a text, or nil and why not. */
int cluster_open(lua_State *L);
