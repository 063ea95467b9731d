/* results.h: checks what a policy function returned, and turns it into C.
 * Each reader is a sandbox_body that finds two results at stack indexes 1 and 2, and fills in the type it names.
 * Errors: raised in Lua. */
#pragma once

#include <lua.h>

#include "lua/policy.h"

struct limits_result {
    struct allowance allowance; /* Its lists are those below. The keys are Lua's strings. */
    struct limit units[LIMITS_MAX], hours[LIMITS_MAX], guaranteed[LIMITS_MAX];
    struct limit user_units[LIMITS_MAX], user_hours[LIMITS_MAX], spend[LIMITS_MAX];
};

struct text_result {
    enum policy_result said; /* Only from results_review. */
    char text[POLICY_TEXT_MAX + 1];
};

void results_parent(lua_State *L, void *out);        /* char[SUBDOMAIN_MAX + 1] */
void results_limits(lua_State *L, void *out);        /* struct limits_result */
void results_share(lua_State *L, void *out);         /* double */
void results_priority(lua_State *L, void *out);      /* double */
void results_tolerates(lua_State *L, void *out);     /* bool */
void results_message(lua_State *L, void *out);       /* struct text_result */
void results_review(lua_State *L, void *out);        /* struct text_result */
void results_user(lua_State *L, void *out);          /* struct text_result */
void results_is_controller(lua_State *L, void *out); /* bool */
