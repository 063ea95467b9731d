#include "lua/library.h"

#include <lauxlib.h>
#include <lualib.h>

#include "base/util.h"
#include "lua/json_view.h"
#include "lua/order.h"
#include "lua/print.h"

/* An allow-list, so that what a later Lua adds stays hidden. Left out on purpose: all that reads or writes the world
 * (io, os, warn, math.random), loads code (load, dofile, package, string.dump) or reaches the machinery of the
 * sandbox (debug, coroutine, collectgarbage). No function here needs a bound of its own: see S1 in sandbox.h. */
static const struct library {
    const char *name;
    lua_CFunction open;
    const char *allowed; /* Each name has a space on both sides. */
} libraries[] = {
    {LUA_GNAME, luaopen_base,
     " _G _VERSION assert error getmetatable ipairs next pairs pcall rawequal rawget rawlen rawset select"
     " setmetatable tonumber tostring type xpcall "},
    {LUA_STRLIBNAME, luaopen_string, " byte char find format gmatch gsub len lower match rep reverse sub upper "},
    {LUA_TABLIBNAME, luaopen_table, " concat insert move pack remove sort unpack "},
    {LUA_MATHLIBNAME, luaopen_math,
     " abs acos asin atan ceil cos deg exp floor fmod huge log max maxinteger min mininteger modf pi rad sin sqrt tan"
     " tointeger type ult "},
    {LUA_UTF8LIBNAME, luaopen_utf8, " char charpattern codepoint codes len offset "},
};

/* Each wrapper has Lua's own function as its upvalue, and runs it in its own frame, so errors keep their names. */
static int call_original(lua_State *L) {
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

static int fill_first(lua_State *L) {
    luaL_checkany(L, 1);
    json_view_fill(L, 1);
    return call_original(L);
}

/* A finalizer runs with hooks off, and a weak table shows when the collector ran. */
static int guarded_setmetatable(lua_State *L) {
    static const char *const forbidden[] = {"__gc", "__mode"};
    if (lua_istable(L, 2)) {
        json_view_fill(L, 2);
        for (size_t i = 0; i < ARRAY_LEN(forbidden); i++) {
            lua_pushstring(L, forbidden[i]);
            if (lua_rawget(L, 2) != LUA_TNIL)
                return luaL_error(L, "a policy cannot use %s", forbidden[i]);
            lua_pop(L, 1);
        }
    }
    return fill_first(L);
}

/* Replaces a value that would print as its address, which differs between replicas, with the name of its type. */
static void hide_address(lua_State *L, int index) {
    if (!lua_istable(L, index) && !lua_isfunction(L, index))
        return;
    if (luaL_getmetafield(L, index, "__tostring") != LUA_TNIL) {
        lua_pop(L, 1);
        return;
    }
    lua_pushstring(L, luaL_typename(L, index));
    lua_replace(L, index);
}

static int guarded_tostring(lua_State *L) {
    hide_address(L, 1);
    return call_original(L);
}

static int guarded_format(lua_State *L) {
    size_t length;
    const char *format = luaL_checklstring(L, 1, &length), *end = format + length;
    int argument = 1;
    for (const char *at = format; at < end && (at = memchr(at, '%', (size_t)(end - at))); at++) {
        at += 1 + strspn(at + 1, "-+ #.0123456789");
        if (*at == 'p')
            return luaL_error(L, "a policy cannot use the format %%p");
        if (*at != '%' && ++argument <= lua_gettop(L) && *at == 's')
            hide_address(L, argument);
    }
    return call_original(L);
}

static const struct replacement {
    const char *library, *name;
    lua_CFunction function;
} replacements[] = {
    {LUA_GNAME, "getmetatable", fill_first},
    {LUA_GNAME, "next", order_next},
    {LUA_GNAME, "pairs", order_pairs},
    {LUA_GNAME, "rawget", fill_first},
    {LUA_GNAME, "rawlen", fill_first},
    {LUA_GNAME, "rawset", fill_first},
    {LUA_GNAME, "setmetatable", guarded_setmetatable},
    {LUA_GNAME, "tostring", guarded_tostring},
    {LUA_STRLIBNAME, "format", guarded_format},
    {LUA_TABLIBNAME, "sort", order_sort},
};

static bool is_allowed(const struct library *library, const char *name) {
    size_t length = strlen(name);
    for (const char *at = library->allowed; (at = strstr(at + 1, name));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

void library_open(lua_State *L) {
    for (const struct library *library = libraries; library < libraries + ARRAY_LEN(libraries); library++) {
        luaL_requiref(L, library->name, library->open, true);
        for (lua_pushnil(L); lua_next(L, -2);) {
            lua_pop(L, 1);
            if (!is_allowed(library, lua_tostring(L, -1))) {
                lua_pushvalue(L, -1);
                lua_pushnil(L);
                lua_rawset(L, -4);
            }
        }
        lua_pop(L, 1);
    }
    for (size_t i = 0; i < ARRAY_LEN(replacements); i++) {
        lua_getglobal(L, replacements[i].library);
        lua_getfield(L, -1, replacements[i].name);
        lua_pushcclosure(L, replacements[i].function, 1);
        lua_setfield(L, -2, replacements[i].name);
        lua_pop(L, 1);
    }
    json_view_open(L);
    print_open(L);
}
