#include "lua/json_view.h"

#include <lauxlib.h>
#include <math.h>

#include "base/util.h"

/* Their addresses are keys in the registry. ORIGINS maps each table made here to its cJSON node until it is filled,
 * and from then on to whether it is an array. */
static const char ORIGINS, UNFILLED_METATABLE, NULL_VALUE;

static void push_number(lua_State *L, double number) {
    if (number == floor(number) && fabs(number) < 0x1p63)
        lua_pushinteger(L, (lua_Integer)number);
    else
        lua_pushnumber(L, number);
}

/* Pops the origin. */
static void set_origin(lua_State *L, int table) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &ORIGINS);
    lua_pushvalue(L, table);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 2);
}

static int push_origin(lua_State *L, int table) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &ORIGINS);
    lua_pushvalue(L, table);
    int type = lua_rawget(L, -2);
    lua_remove(L, -2);
    return type;
}

void json_view_push(lua_State *L, const cJSON *json) {
    luaL_checkstack(L, 6, NULL);
    if (!json) {
        lua_pushnil(L);
    } else if (cJSON_IsString(json)) {
        lua_pushstring(L, json->valuestring);
    } else if (cJSON_IsNumber(json)) {
        push_number(L, json->valuedouble);
    } else if (cJSON_IsBool(json)) {
        lua_pushboolean(L, cJSON_IsTrue(json));
    } else if (cJSON_IsNull(json)) {
        lua_rawgetp(L, LUA_REGISTRYINDEX, &NULL_VALUE);
    } else {
        lua_newtable(L);
        lua_rawgetp(L, LUA_REGISTRYINDEX, &UNFILLED_METATABLE);
        lua_setmetatable(L, -2);
        lua_pushlightuserdata(L, (void *)json);
        set_origin(L, lua_gettop(L) - 1);
    }
}

static void fill(lua_State *L, int table, const cJSON *json, void (*push)(lua_State *, const cJSON *)) {
    lua_pushnil(L);
    lua_setmetatable(L, table);
    lua_pushboolean(L, cJSON_IsArray(json));
    set_origin(L, table);

    lua_Integer count = 0;
    for (const cJSON *item = json->child; item; item = item->next) {
        if (cJSON_IsArray(json)) {
            push(L, item);
            lua_rawseti(L, table, ++count);
            continue;
        }
        /* Of two members with one name the first holds, as it does for json_get. */
        if (lua_getfield(L, table, item->string) == LUA_TNIL) {
            push(L, item);
            lua_setfield(L, table, item->string);
        }
        lua_pop(L, 1);
    }
}

void json_view_push_whole(lua_State *L, const cJSON *json) {
    json_view_push(L, json);
    if (cJSON_IsArray(json) || cJSON_IsObject(json))
        fill(L, lua_gettop(L), json, json_view_push_whole);
}

void json_view_fill(lua_State *L, int index) {
    int table = lua_absindex(L, index);
    push_origin(L, table);
    const cJSON *json = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (json)
        fill(L, table, json, json_view_push);
}

const cJSON *json_view_unfilled(lua_State *L, int table, int *type) {
    if (push_origin(L, table) == LUA_TBOOLEAN)
        *type = lua_toboolean(L, -1) ? cJSON_Array : cJSON_Object;
    const cJSON *json = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return json;
}

static int unfilled_index(lua_State *L) {
    json_view_fill(L, 1);
    lua_rawget(L, 1);
    return 1;
}

static int unfilled_newindex(lua_State *L) {
    json_view_fill(L, 1);
    lua_rawset(L, 1);
    return 0;
}

static int unfilled_len(lua_State *L) {
    json_view_fill(L, 1);
    lua_pushinteger(L, (lua_Integer)lua_rawlen(L, 1));
    return 1;
}

static int json_type(lua_State *L) {
    luaL_checkany(L, 1);
    json_view_fill(L, 1);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &NULL_VALUE);
    if (lua_rawequal(L, 1, -1))
        lua_pushliteral(L, "null");
    else if (push_origin(L, 1) == LUA_TBOOLEAN)
        lua_pushstring(L, lua_toboolean(L, -1) ? "array" : "object");
    else
        lua_pushstring(L, luaL_typename(L, 1));
    return 1;
}

void json_view_open(lua_State *L) {
    static const luaL_Reg unfilled[] = {
        {"__index", unfilled_index}, {"__newindex", unfilled_newindex}, {"__len", unfilled_len}, {0}};
    luaL_newlib(L, unfilled);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &UNFILLED_METATABLE);
    lua_newtable(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &ORIGINS);

    static const luaL_Reg functions[] = {{"type", json_type}, {0}};
    luaL_newlib(L, functions);
    lua_newtable(L); /* Null is an empty table, so that `(labels or {}).team` is nil for `labels: null` too. */
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &NULL_VALUE);
    lua_setfield(L, -2, "null");
    lua_setglobal(L, "json");
}
