/* loader.h: compiles a policy's files, runs them, and finds the functions that bursar calls.
 * Errors: raised in Lua, inside sandbox_run. */
#pragma once

#include <lua.h>

#include "lua/policy.h"

#define QUEUE_FILE "queue.lua"
#define WORKLOADS_FILE "workloads.lua"

/* Lua 5.4.4 can crash on far larger sources, and compiling counts against the cap on CPU time. */
enum { LOADER_FILE_KIB = 128, LOADER_TOTAL_KIB = 512 };

bool loader_is_script(const char *file_name);
const char *loader_skip_mark(const char *text); /* Past its byte order mark, if it has one. */

void loader_open(lua_State *L, const struct policy_source *source); /* Sets the globals. It comes first. */
void loader_load_shipped(lua_State *L);

/* Puts a policy's own files over the shipped ones, and keeps no pointer into `files`. Returns which of these two it
 * has, other than as a module that its other files require. */
struct optional_files {
    bool queue, workloads;
};
struct optional_files loader_load_own(lua_State *L, struct labels files);

/* In a state of their own, these push what the file returns. The second needs the first, with `for_own`. */
void loader_push_shipped_workloads(lua_State *L, bool for_own);
void loader_push_own_workloads(lua_State *L, struct labels files);

/* Pushes the policy's function, else the shipped one. `file` is such as "budgets.lua". */
void loader_push_function(lua_State *L, const char *file, const char *name);

/* Whether admission.lua's `review` is the shipped one, or the starter's, which only calls that. */
bool loader_review_is_shipped(lua_State *L, struct labels files);
