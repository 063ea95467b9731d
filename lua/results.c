#include "lua/results.h"

#include <lauxlib.h>
#include <math.h>

#include "base/quantity.h"
#include "lua/order.h"
#include "lua/printable.h"
#include "model/key.h"
#include "model/money.h"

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
    if (plain_string(L, index) && str_ends(lua_tostring(L, index), "%"))
        ok = error_set(&err, "want a number: " ONLY_PERCENTAGES);
    else if (lua_isinteger(L, index) || plain_string(L, index))
        ok = quantity_parse(lua_tostring(L, index), ROUND_DOWN, &milli, &err);
    else if (lua_type(L, index) == LUA_TNUMBER)
        ok = quantity_from_double(lua_tonumber(L, index), ROUND_DOWN, &milli, &err);
    else
        ok = error_set(&err, "want a number or a quantity, got %s", describe(L, index));
    if (!ok)
        luaL_error(L, "limits returned a bad limit for %s: %s", key, err.text);
    return milli;
}

/* Not even nil: a forgotten `return` must not lift every limit. */
static struct limits read_limits(lua_State *L, int table, const char *must, struct limit *items) {
    if (!lua_istable(L, table))
        luaL_error(L, "%s a table ({} for no limits), not %s", must, describe(L, table));
    int top = lua_gettop(L), keys = top + 1, key_index = top + 2, amount = top + 3;
    if (luaL_getmetafield(L, table, "__index") == LUA_TTABLE)
        luaL_error(L, "%s a plain table: keys that it inherits through __index would limit nothing", must);
    lua_settop(L, top);
    lua_Integer count = order_push_keys(L, table);
    if (count > LIMITS_MAX)
        luaL_error(L, "limits returned %I keys, and the most is %d", count, LIMITS_MAX);

    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(L, keys, i);
        const char *spelling = plain_string(L, key_index);
        struct key key;
        struct error err;
        if (!spelling)
            luaL_error(L, "limits returned a key that is not a name: %s", describe(L, key_index));
        if (!key_parse(spelling, &key, &err))
            luaL_error(L, "limits returned a bad key: %s", err.text);
        lua_pushvalue(L, key_index);
        lua_rawget(L, table);
        items[i - 1] = (struct limit){spelling, read_amount(L, amount, spelling)};
        lua_settop(L, keys);
    }
    lua_settop(L, top);
    return (struct limits){items, (size_t)count};
}

/* A misspelt field would be ignored in silence. `fields` is as the error lists them. */
static void check_fields(lua_State *L, int table, const char *what, struct strings names, const char *fields) {
    if (!lua_istable(L, table))
        luaL_error(L, "%s must be nil or a table, not %s", what, describe(L, table));
    lua_Integer count = order_push_keys(L, table);
    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(L, -1, i);
        if (!strings_have(names, plain_string(L, -1)))
            luaL_error(L, "%s takes only %s, not %s", what, fields, describe(L, lua_gettop(L)));
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
}

/* Pushes the field, and returns whether it is set. */
static bool push_field(lua_State *L, int table, const char *name) {
    lua_pushstring(L, name);
    return lua_rawget(L, table) != LUA_TNIL;
}

static enum enforcement read_enforcement(lua_State *L, int table) {
    enum enforcement enforcement = ENFORCE_UNSET;
    if (push_field(L, table, "enforcement") && !enforcement_parse(plain_string(L, -1), &enforcement))
        luaL_error(L, "enforcement must be \"Deny\", \"Warn\" or \"Audit\", not %s", describe(L, lua_gettop(L)));
    return enforcement;
}

/* NULL if it is unset. It stays on the stack. */
static const char *read_word(lua_State *L, int table, const char *what, const char *name) {
    if (push_field(L, table, name) && !plain_string(L, -1))
        luaL_error(L, "%s.%s must be a string, not %s", what, name, describe(L, lua_gettop(L)));
    return plain_string(L, -1);
}

static enum period read_period(lua_State *L, int table, const char *what) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    const char *name = read_word(L, table, what, "period"), *from = read_word(L, table, what, "from"),
               *until = read_word(L, table, what, "until");
    enum period period = PERIOD_MONTH;
    struct error err;
    if (!period_parse(name, from, until, &period, &err))
        luaL_error(L, "%s.%s", what, err.text);
    lua_pop(L, 3);
    return period;
}

static struct hours read_hours(lua_State *L, int table, const char *what, bool may_evict, struct limit *items) {
    check_fields(L, table, what,
                 (struct strings){(const char *[]){"period", "from", "until", "limits", "enforcement", "whenSpent"},
                                  5U + may_evict},
                 may_evict ? "period, from, until, limits, enforcement and whenSpent"
                           : "period, from, until, limits and enforcement");
    struct hours hours = {true, read_period(L, table, what), .enforcement = read_enforcement(L, table)};
    if (push_field(L, table, "whenSpent") && !when_spent_parse(plain_string(L, -1), &hours.evicts))
        luaL_error(L, "hours.whenSpent must be \"Finish\" or \"Evict\", not %s", describe(L, lua_gettop(L)));
    const char *must = lua_pushfstring(L, "%s.limits must be", what);
    push_field(L, table, "limits");
    hours.limits = read_limits(L, lua_gettop(L), must, items);
    return hours;
}

static struct per_user read_per_user(lua_State *L, int table, struct limits_result *result) {
    check_fields(L, table, "perUser", (struct strings){(const char *[]){"limits", "hours"}, 2}, "limits and hours");
    struct per_user per_user = {.given = true};
    if (push_field(L, table, "limits"))
        per_user.limits = read_limits(L, lua_gettop(L), "perUser.limits must be", result->user_units);
    if (push_field(L, table, "hours"))
        per_user.hours = read_hours(L, lua_gettop(L), "hours", false, result->user_hours);
    return per_user;
}

static int64_t read_max_runtime(lua_State *L, int index) {
    int whole = 0;
    lua_Integer number = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
    const char *text = whole ? lua_pushfstring(L, "%Is", number) : plain_string(L, index);
    int64_t seconds = 0;
    if (!text || !max_runtime_parse(text, &seconds, NULL))
        luaL_error(L, "maxRuntime must be whole seconds above 0, or a duration such as \"48h\", not %s",
                   describe(L, index));
    return seconds;
}

void results_limits(lua_State *L, void *out) {
    enum { LIMITS = 1, OPTIONS };
    struct limits_result *result = out;
    result->allowance = (struct allowance){.limits = read_limits(L, LIMITS, "limits must return", result->units)};
    if (lua_isnil(L, OPTIONS))
        return;
    check_fields(L, OPTIONS, "the second result of limits",
                 (struct strings){(const char *[]){"enforcement", "hours", "whenFull", "guaranteed", "preemptible",
                                                   "maxRuntime", "perUser", "spend"},
                                  8},
                 "enforcement, hours, whenFull, guaranteed, preemptible, maxRuntime, perUser and spend");
    if (push_field(L, OPTIONS, "perUser"))
        result->allowance.per_user = read_per_user(L, lua_gettop(L), result);
    lua_settop(L, OPTIONS);
    if (push_field(L, OPTIONS, "maxRuntime"))
        result->allowance.max_runtime_s = read_max_runtime(L, lua_gettop(L));
    struct error err;
    if (push_field(L, OPTIONS, "spend"))
        result->allowance.spend = read_hours(L, lua_gettop(L), "spend", false, result->spend);
    if (!spend_check_keys(result->allowance.spend.limits, &err))
        luaL_error(L, "spend.limits: %s", err.text);
    lua_settop(L, OPTIONS);
    result->allowance.has_guaranteed = push_field(L, OPTIONS, "guaranteed");
    if (result->allowance.has_guaranteed)
        result->allowance.guaranteed = read_limits(L, lua_gettop(L), "guaranteed must be", result->guaranteed);
    if (push_field(L, OPTIONS, "preemptible") && !lua_isboolean(L, -1))
        luaL_error(L, "preemptible must be true or false, not %s", describe(L, lua_gettop(L)));
    result->allowance.preemptible = lua_isnil(L, -1) ? CHOICE_UNSET : lua_toboolean(L, -1) ? CHOICE_YES : CHOICE_NO;
    if (push_field(L, OPTIONS, "whenFull") && !when_full_parse(plain_string(L, -1), &result->allowance.when_full))
        luaL_error(L, "whenFull must be \"Refuse\" or \"Wait\", not %s", describe(L, lua_gettop(L)));
    result->allowance.enforcement = read_enforcement(L, OPTIONS);
    if (push_field(L, OPTIONS, "hours"))
        result->allowance.hours = read_hours(L, lua_gettop(L), "hours", true, result->hours);
}

void results_share(lua_State *L, void *out) {
    if (!lua_isnil(L, 1) && (lua_type(L, 1) != LUA_TNUMBER || !isfinite(lua_tonumber(L, 1)) || lua_tonumber(L, 1) < 0))
        luaL_error(L, "share must return nil or a number that is not negative, not %s", describe(L, 1));
    *(double *)out = lua_isnil(L, 1) ? -1 : lua_tonumber(L, 1);
}

void results_priority(lua_State *L, void *out) {
    if (lua_type(L, 1) != LUA_TNUMBER || !isfinite(lua_tonumber(L, 1)))
        luaL_error(L, "priority must return a number, not %s", describe(L, 1));
    *(double *)out = lua_tonumber(L, 1);
}

/* Nil is what `class and class.name == "h100"` gives for a device. */
static bool read_answer(lua_State *L, const char *function) {
    if (!lua_isboolean(L, 1) && !lua_isnil(L, 1))
        luaL_error(L, "%s must return true or false, not %s", function, describe(L, 1));
    return lua_toboolean(L, 1);
}

void results_tolerates(lua_State *L, void *out) {
    *(bool *)out = read_answer(L, "tolerates");
}

void results_is_controller(lua_State *L, void *out) {
    *(bool *)out = read_answer(L, "is_controller");
}

static void read_text(lua_State *L, int index, const char *what, struct text_result *result) {
    if (lua_type(L, index) != LUA_TSTRING || lua_rawlen(L, index) == 0)
        luaL_error(L, "%s must be a string that is not empty, not %s", what, describe(L, index));
    printable_copy(result->text, sizeof result->text, lua_tostring(L, index), lua_rawlen(L, index), '\n');
}

void results_message(lua_State *L, void *out) {
    read_text(L, 1, "a message", out);
}

void results_user(lua_State *L, void *out) {
    read_text(L, 1, "the result of user", out);
}

void results_review(lua_State *L, void *out) {
    struct text_result *result = out;
    const char *word = plain_string(L, 1);
    result->said = str_eq(word, "warn") ? POLICY_WARNS : str_eq(word, "refuse") ? POLICY_REFUSES : POLICY_ADMITS;
    result->text[0] = '\0';
    if (result->said != POLICY_ADMITS)
        read_text(L, 2, "the second result of review", result);
    else if (!lua_isnil(L, 1))
        luaL_error(L, "review must return nothing, \"warn\" or \"refuse\", not %s", describe(L, 1));
    else if (!lua_isnil(L, 2)) /* Lua's `return nil, "why"` surely did not mean yes. */
        luaL_error(L, "review returned a text without \"warn\" or \"refuse\" before it");
}
