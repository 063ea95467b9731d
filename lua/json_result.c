#include "lua/json_result.h"

#include <lauxlib.h>

#include "base/json.h"
#include "lua/json_view.h"
#include "lua/order.h"

// NOLINTBEGIN(misc-no-recursion): JSON_MAX_DEPTH limits it.

static cJSON *read_value(lua_State *L, int index, int depth);

static void read_table(lua_State *L, int table, int depth, cJSON *node) {
    const cJSON *untouched = json_view_unfilled(L, table, &node->type);
    if (untouched) {
        *node = (cJSON){.type = untouched->type | cJSON_IsReference, .child = untouched->child};
        return;
    }
    if (depth == JSON_MAX_DEPTH)
        luaL_error(L, "the result is nested more than %d deep, or contains itself", JSON_MAX_DEPTH);
    lua_Integer count = order_push_keys(L, table);
    bool is_list = lua_rawlen(L, table) > 0;
    if (count)
        node->type = is_list ? cJSON_Array : cJSON_Object;
    cJSON **link = &node->child;
    for (lua_Integer i = 1; i <= count; i++, link = &(*link)->next) {
        if (lua_rawgeti(L, -1, i) != (is_list ? LUA_TNUMBER : LUA_TSTRING))
            luaL_error(L, "the result has a table that is neither a list nor a map with names");
        const char *key = is_list ? NULL : lua_tostring(L, -1);
        lua_rawget(L, table);
        *link = read_value(L, lua_gettop(L), depth + 1);
        (*link)->string = (char *)key;
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

static cJSON *read_value(lua_State *L, int index, int depth) {
    luaL_checkstack(L, 8, NULL);
    cJSON *node = lua_newuserdatauv(L, sizeof *node, 0);
    lua_pop(L, 1);
    *node = (cJSON){.type = cJSON_NULL};
    if (lua_istable(L, index))
        read_table(L, index, depth, node);
    else if (lua_type(L, index) == LUA_TSTRING)
        *node = (cJSON){.type = cJSON_String, .valuestring = (char *)lua_tostring(L, index)};
    else if (lua_type(L, index) == LUA_TNUMBER)
        *node = (cJSON){.type = cJSON_Number, .valuedouble = lua_tonumber(L, index)};
    else if (!lua_isnil(L, index))
        node->type = lua_toboolean(L, index) ? cJSON_True : cJSON_False;
    return node;
}

/* With the collector stopped, the nodes need nothing to hold them. The sandbox's reset starts it again. */
const cJSON *json_result_read(lua_State *L, int index) {
    lua_gc(L, LUA_GCSTOP);
    return read_value(L, lua_absindex(L, index), 0);
}

const cJSON *json_result_keep(const cJSON *tree, struct arena *arena) {
    cJSON *copy = ARENA_NEW(arena, cJSON, 1);
    if (!copy)
        return NULL;
    *copy = (cJSON){.type = tree->type & ~cJSON_IsReference,
                    .child = tree->type & cJSON_IsReference ? tree->child : NULL,
                    .string = arena_strdup(arena, tree->string),
                    .valuestring = arena_strdup(arena, tree->valuestring),
                    .valuedouble = tree->valuedouble};
    cJSON **link = &copy->child;
    for (const cJSON *item = copy->child ? NULL : tree->child; item && !arena->failed; item = item->next)
        if ((*link = (cJSON *)json_result_keep(item, arena)))
            link = &(*link)->next;
    return copy;
}

// NOLINTEND(misc-no-recursion)
