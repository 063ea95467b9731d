#include "lua/push.h"

#include <lauxlib.h>

#include "base/quantity.h"
#include "lua/json_view.h"

static void push_amount(lua_State *L, int64_t milli) {
    if (milli % MILLI == 0)
        lua_pushinteger(L, milli / MILLI);
    else
        lua_pushnumber(L, (double)milli / MILLI);
}

static void push_table(lua_State *L, const struct value *items, size_t count) {
    bool is_list = count > 0 && !items[0].key;
    lua_createtable(L, is_list ? (int)count : 0, is_list ? 0 : (int)count);
    lua_Integer length = 0;
    for (size_t i = 0; i < count; i++) {
        push_value(L, &items[i]);
        if (items[i].key)
            lua_setfield(L, -2, items[i].key);
        else
            lua_rawseti(L, -2, ++length);
    }
}

static void set_labels(lua_State *L, struct labels labels) {
    for (size_t i = 0; i < labels.count; i++) {
        lua_pushstring(L, labels.items[i].value);
        lua_setfield(L, -2, labels.items[i].key);
    }
}

static void push_limits(lua_State *L, struct limits limits) {
    lua_createtable(L, 0, (int)limits.count);
    for (size_t i = 0; i < limits.count; i++) {
        push_amount(L, limits.items[i].milli);
        lua_setfield(L, -2, limits.items[i].key);
    }
}

void push_value(lua_State *L, const struct value *value) {
    luaL_checkstack(L, 3, NULL);
    switch (value ? value->type : VALUE_IS_NIL) {
    case VALUE_IS_NIL:
        lua_pushnil(L);
        break;
    case VALUE_IS_TEXT:
        lua_pushstring(L, value->text);
        break;
    case VALUE_IS_FLAG:
        lua_pushboolean(L, value->flag);
        break;
    case VALUE_IS_INTEGER:
        lua_pushinteger(L, value->number);
        break;
    case VALUE_IS_AMOUNT:
        push_amount(L, value->number);
        break;
    case VALUE_IS_TABLE:
        push_table(L, value->table.items, value->table.count);
        break;
    case VALUE_IS_LABELS:
        lua_createtable(L, 0, (int)(value->labels.base.count + value->labels.over.count));
        set_labels(L, value->labels.base);
        set_labels(L, value->labels.over);
        break;
    case VALUE_IS_LIMITS:
        push_limits(L, value->limits);
        break;
    case VALUE_IS_JSON:
        json_view_push(L, value->json);
        break;
    }
}
