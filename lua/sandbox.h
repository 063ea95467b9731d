/* sandbox.h: a Lua state that runs code under caps on CPU time and memory, and then forgets that it did.
 * Invariants: (S1) the whole state is in one heap, so code that passes a cap is abandoned where it stands, even inside
 *                  a C function, and never sees an error that it could catch;
 *             (S2) hence a C function that runs in the sandbox owns nothing outside it, and never calls malloc.
 * Errors:     false means *err has the cause, starting with "FILE:LINE: ". */
#pragma once

#include <lua.h>

#include "base/error.h"

#define SANDBOX_OVERDUE_ENDING " ms of CPU time"

struct sandbox;
struct sandbox *sandbox_new(void);          /* A state with no libraries. NULL when out of memory. */
void sandbox_free(struct sandbox *sandbox); /* Accepts NULL. */

/* Runs `body`, which may raise errors. Strings that it leaves on its stack stay valid until sandbox_reset. After a
 * failure the sandbox is fit only for sandbox_reset or sandbox_free. */
typedef void sandbox_body(lua_State *L, void *context);
bool sandbox_run(struct sandbox *sandbox, sandbox_body *body, void *context, struct error *err);
/* The same with no cap on time, for a body that runs only bursar's own code. */
bool sandbox_run_untimed(struct sandbox *sandbox, sandbox_body *body, void *context, struct error *err);

/* Names the place to report for an error that is raised while no Lua function runs. `file` is borrowed for the run. */
void sandbox_blame(lua_State *L, const char *file, int line);
void sandbox_blame_function(lua_State *L, int index); /* Where this Lua function is defined. */

bool sandbox_seal(struct sandbox *sandbox);  /* Once. False when out of memory. */
void sandbox_reset(struct sandbox *sandbox); /* Back to the state at sandbox_seal. */
