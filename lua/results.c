#include "lua/results.h"

#include <lauxlib.h>

#include "base/quantity.h"
#include "lua/order.h"
#include "lua/printable.h"
#include "model/key.h"

/* NULL unless the value is a string that C can read to its end. */
static const char *plain_string(lua_State *L, int index) {
    size_t length;
    const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tolstring(L, index, &length) : NULL;
    return text && strlen(text) == length ? text : NULL;
}

/* Pushes the value as an error message shows it. */
static const char *describe(lua_State *L, int index) {
    if (plain_string(L, index))
        return lua_pushfstring(L, "\"%s\"", lua_tostring(L, index));
    if (lua_type(L, index) == LUA_TSTRING)
        return lua_pushliteral(L, "a string with a NUL byte");
    if (lua_istable(L, index) || lua_isfunction(L, index))
        return lua_pushfstring(L, "a %s", luaL_typename(L, index));
    return luaL_tolstring(L, index, NULL);
}

void results_parent(lua_State *L, void *out) {
    const char *name = lua_isnil(L, 1) ? "" : plain_string(L, 1);
    if (name && (lua_isnil(L, 1) || name_is_subdomain(name)))
        memcpy(out, name, strlen(name) + 1);
    else
        luaL_error(L, "parent must return nil or a tenant's name (lower case, digits, '-' and '.'), not %s",
                   describe(L, 1));
}

static int64_t read_amount(lua_State *L, int index, const char *key) {
    struct error err;
    int64_t milli = 0;
    bool ok;
    if (lua_isinteger(L, index) || plain_string(L, index))
        ok = quantity_parse(lua_tostring(L, index), ROUND_DOWN, &milli, &err);
    else if (lua_type(L, index) == LUA_TNUMBER)
        ok = quantity_from_double(lua_tonumber(L, index), ROUND_DOWN, &milli, &err);
    else
        ok = error_set(&err, "want a number or a quantity, got %s", describe(L, index));
    if (!ok)
        luaL_error(L, "limits returned a bad limit for %s: %s", key, err.text);
    return milli;
}

static enum enforcement read_options(lua_State *L, int options) {
    enum enforcement enforcement = ENFORCE_UNSET;
    if (lua_isnil(L, options))
        return enforcement;
    if (!lua_istable(L, options))
        luaL_error(L, "the second result of limits must be nil or a table, not %s", describe(L, options));
    lua_Integer count = order_push_keys(L, options);
    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(L, -1, i);
        if (!str_eq(plain_string(L, -1), "enforcement"))
            luaL_error(L, "the second result of limits takes only enforcement, not %s", describe(L, lua_gettop(L)));
        lua_rawget(L, options);
        if (!enforcement_parse(plain_string(L, -1), &enforcement))
            luaL_error(L, "enforcement must be \"Deny\", \"Warn\" or \"Audit\", not %s", describe(L, lua_gettop(L)));
        lua_pop(L, 1);
    }
    return enforcement;
}

void results_limits(lua_State *L, void *out) {
    enum { LIMITS = 1, OPTIONS, KEYS, KEY, AMOUNT };
    struct limits_result *result = out;
    /* Not even nil: a forgotten `return` must not lift every limit. */
    if (!lua_istable(L, LIMITS))
        luaL_error(L, "limits must return a table ({} for no limits), not %s", describe(L, LIMITS));
    if (luaL_getmetafield(L, LIMITS, "__index") == LUA_TTABLE)
        luaL_error(L, "limits must return a plain table: keys that it inherits through __index would limit nothing");
    lua_settop(L, OPTIONS);
    lua_Integer count = order_push_keys(L, LIMITS);
    if (count > LIMITS_MAX)
        luaL_error(L, "limits returned %I keys, and the most is %d", count, LIMITS_MAX);

    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(L, KEYS, i);
        const char *spelling = plain_string(L, KEY);
        struct key key;
        struct error err;
        if (!spelling)
            luaL_error(L, "limits returned a key that is not a name: %s", describe(L, KEY));
        if (!key_parse(spelling, &key, &err))
            luaL_error(L, "limits returned a bad key: %s", err.text);
        lua_pushvalue(L, KEY);
        lua_rawget(L, LIMITS);
        result->items[i - 1] = (struct limit){spelling, read_amount(L, AMOUNT, spelling)};
        lua_settop(L, KEYS);
    }
    result->count = (size_t)count;
    result->enforcement = read_options(L, OPTIONS);
}

void results_tolerates(lua_State *L, void *out) {
    /* Nil is what `class and class.name == "h100"` gives for a device. */
    if (!lua_isboolean(L, 1) && !lua_isnil(L, 1))
        luaL_error(L, "tolerates must return true or false, not %s", describe(L, 1));
    *(bool *)out = lua_toboolean(L, 1);
}

static void read_text(lua_State *L, int index, const char *what, struct text_result *result) {
    if (lua_type(L, index) != LUA_TSTRING || lua_rawlen(L, index) == 0)
        luaL_error(L, "%s must be a string that is not empty, not %s", what, describe(L, index));
    printable_copy(result->text, sizeof result->text, lua_tostring(L, index), lua_rawlen(L, index), '\n');
}

void results_message(lua_State *L, void *out) {
    read_text(L, 1, "a message", out);
}

void results_review(lua_State *L, void *out) {
    struct text_result *result = out;
    const char *word = plain_string(L, 1);
    result->opinion = str_eq(word, "warn") ? OPINION_WARN : str_eq(word, "refuse") ? OPINION_REFUSE : OPINION_NONE;
    result->text[0] = '\0';
    if (result->opinion != OPINION_NONE)
        read_text(L, 2, "the second result of review", result);
    else if (!lua_isnil(L, 1))
        luaL_error(L, "review must return nothing, \"warn\" or \"refuse\", not %s", describe(L, 1));
    else if (!lua_isnil(L, 2)) /* Lua's `return nil, "why"` surely did not mean yes. */
        luaL_error(L, "review returned a text without \"warn\" or \"refuse\" before it");
}
