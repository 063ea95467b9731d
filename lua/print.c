#include "lua/print.h"

#include <lauxlib.h>
#include <unistd.h>

#include "lua/order.h"
#include "lua/printable.h"

enum { LINE_BYTES = 8 << 10, MAX_DEPTH = 8 };

static bool enabled;

/* On the stack, and written without stdio, since a call can be abandoned anywhere (S2 in sandbox.h). */
struct line {
    char text[LINE_BYTES];
    size_t length;
    bool full;
};

static void put_bytes(struct line *line, const char *bytes, size_t length) {
    if (line->full)
        return;
    size_t room = sizeof line->text - sizeof "...\n" - line->length;
    printable_copy(line->text + line->length, room + 1, bytes, length, '\n');
    line->length += strlen(line->text + line->length);
    line->full = length > room;
}

static void put(struct line *line, const char *text) {
    put_bytes(line, text, strlen(text));
}

static void put_value(lua_State *L, struct line *line, int value, int depth);

static void put_table(lua_State *L, struct line *line, int table, int depth) {
    lua_Integer count = order_push_keys(L, table);
    int keys = lua_gettop(L);
    put(line, "{");
    for (lua_Integer i = 1; i <= count && !line->full; i++) {
        put(line, i > 1 ? ", " : "");
        lua_rawgeti(L, keys, i);
        if (!lua_isinteger(L, keys + 1) || lua_tointeger(L, keys + 1) != i) {
            put_value(L, line, keys + 1, lua_isstring(L, keys + 1) ? 0 : depth + 1);
            put(line, " = ");
        }
        lua_rawget(L, table);
        put_value(L, line, keys + 1, depth + 1);
        lua_settop(L, keys);
    }
    put(line, "}");
}

/* Below the top, strings are in quotes. */
static void put_value(lua_State *L, struct line *line, int value, int depth) {
    int top = lua_gettop(L);
    luaL_checkstack(L, 4, NULL);
    if (lua_isfunction(L, value)) {
        put(line, "function");
    } else if (!lua_istable(L, value) || luaL_getmetafield(L, value, "__tostring") != LUA_TNIL) {
        const char *quote = depth && lua_type(L, value) == LUA_TSTRING ? "\"" : "";
        size_t length;
        const char *text = luaL_tolstring(L, value, &length);
        put(line, quote);
        put_bytes(line, text, length);
        put(line, quote);
    } else if (depth < MAX_DEPTH) {
        put_table(L, line, value, depth);
    } else {
        put(line, "{...}");
    }
    lua_settop(L, top);
}

static int print(lua_State *L) {
    if (!enabled)
        return 0;
    struct line line = {.length = 0};
    int count = lua_gettop(L);
    luaL_where(L, 1);
    put(&line, lua_tostring(L, -1));
    for (int i = 1; i <= count; i++) {
        put(&line, i > 1 ? " " : "");
        put_value(L, &line, i, 0);
    }
    const char *end = stpcpy(line.text + line.length, line.full ? "...\n" : "\n");
    (void)!write(STDERR_FILENO, line.text, (size_t)(end - line.text));
    return 0;
}

void print_open(lua_State *L) {
    lua_register(L, "print", print);
}

void print_enable(void) {
    enabled = true;
}
