#include "lua/order.h"

#include <lauxlib.h>
#include <limits.h>

#include "base/util.h"
#include "lua/json_view.h"

/* Both indexes count from the bottom of the stack. */
typedef bool precedes(lua_State *L, int a, int b);

static int rank(int type) {
    return type == LUA_TNUMBER ? 0 : type == LUA_TSTRING ? 1 : type == LUA_TBOOLEAN ? 2 : 3;
}

static bool key_precedes(lua_State *L, int a, int b) {
    int type = lua_type(L, a), other = lua_type(L, b);
    if (rank(type) != rank(other))
        return rank(type) < rank(other);
    if (type == LUA_TNUMBER || type == LUA_TSTRING)
        return lua_compare(L, a, b, LUA_OPLT);
    if (type == LUA_TBOOLEAN)
        return lua_toboolean(L, a) < lua_toboolean(L, b);
    return (uintptr_t)lua_topointer(L, a) < (uintptr_t)lua_topointer(L, b);
}

/* A merge sort of list[low..high], with `spare` as room for the first half. */
static void sort(lua_State *L, int list, int spare, lua_Integer low, lua_Integer high, precedes *before) {
    if (low >= high)
        return;
    lua_Integer middle = low + (high - low) / 2, half = middle - low + 1;
    sort(L, list, spare, low, middle, before);
    sort(L, list, spare, middle + 1, high, before);
    for (lua_Integer i = 1; i <= half; i++) {
        lua_geti(L, list, low + i - 1);
        lua_rawseti(L, spare, i);
    }
    int top = lua_gettop(L);
    for (lua_Integer left = 1, right = middle + 1, to = low; left <= half; to++) {
        lua_rawgeti(L, spare, left);
        if (right <= high)
            lua_geti(L, list, right);
        if (right <= high && before(L, top + 2, top + 1)) {
            right++;
        } else {
            lua_settop(L, top + 1);
            left++;
        }
        lua_seti(L, list, to);
        lua_settop(L, top);
    }
}

lua_Integer order_push_keys(lua_State *L, int table) {
    table = lua_absindex(L, table);
    luaL_checkstack(L, 8, NULL);
    json_view_fill(L, table);
    lua_createtable(L, 8, 0);
    int keys = lua_gettop(L);
    lua_Integer count = 0;
    for (lua_pushnil(L); lua_next(L, table);) {
        lua_copy(L, -2, -1);
        lua_rawseti(L, keys, ++count);
    }
    lua_createtable(L, (int)(count / 2 + 1), 0);
    sort(L, keys, keys + 1, 1, count, key_precedes);
    lua_pop(L, 1);
    return count;
}

/* Upvalues: the table, its keys, and how many of them have been seen. */
static int pairs_step(lua_State *L) {
    lua_Integer seen = lua_tointeger(L, lua_upvalueindex(3));
    while (lua_rawgeti(L, lua_upvalueindex(2), ++seen) != LUA_TNIL) {
        lua_pushvalue(L, -1);
        if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL) {
            lua_pushinteger(L, seen);
            lua_replace(L, lua_upvalueindex(3));
            return 2;
        }
        lua_pop(L, 2); /* The loop has removed this key. */
    }
    return 1;
}

int order_pairs(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    if (luaL_getmetafield(L, 1, "__pairs") != LUA_TNIL) {
        lua_pushvalue(L, 1);
        lua_call(L, 1, 3);
        return 3;
    }
    lua_pushvalue(L, 1);
    order_push_keys(L, 1);
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, pairs_step, 3);
    lua_pushvalue(L, 1);
    lua_pushnil(L);
    return 3;
}

int order_next(lua_State *L) {
    enum { TABLE = 1, AFTER, BEST, KEY };
    luaL_checktype(L, TABLE, LUA_TTABLE);
    lua_settop(L, AFTER);
    json_view_fill(L, TABLE);
    lua_settop(L, KEY);
    while (lua_next(L, TABLE)) {
        lua_pop(L, 1);
        if ((lua_isnil(L, AFTER) || key_precedes(L, AFTER, KEY)) && (lua_isnil(L, BEST) || key_precedes(L, KEY, BEST)))
            lua_copy(L, KEY, BEST);
    }
    if (lua_isnil(L, BEST))
        return 1;
    lua_pushvalue(L, BEST);
    lua_rawget(L, TABLE);
    return 2;
}

/* The script's comparison, if it gave one, is argument 2. */
static bool item_precedes(lua_State *L, int a, int b) {
    if (lua_isnil(L, 2))
        return lua_compare(L, a, b, LUA_OPLT);
    lua_pushvalue(L, 2);
    lua_pushvalue(L, a);
    lua_pushvalue(L, b);
    lua_call(L, 2, 1);
    bool result = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return result;
}

static void copy_items(lua_State *L, int from, int to, lua_Integer count) {
    for (lua_Integer i = 1; i <= count; i++) {
        lua_geti(L, from, i);
        lua_seti(L, to, i);
    }
}

int order_sort(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 2);
    if (!lua_isnil(L, 2))
        luaL_checktype(L, 2, LUA_TFUNCTION);
    lua_Integer count = luaL_len(L, 1);
    luaL_argcheck(L, count < INT_MAX, 1, "the list is too long");
    /* On a copy: a comparison may fail in the middle of a merge, when some items are only in the spare list. */
    lua_newtable(L);
    lua_newtable(L);
    copy_items(L, 1, 3, count);
    sort(L, 3, 4, 1, count, item_precedes);
    copy_items(L, 3, 1, count);
    return 0;
}
