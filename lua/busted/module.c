/* module.c: `require("bursar")`. The module's Lua files are built in, so that one shared object is all a user needs. */
#include <lauxlib.h>

#include "base/util.h"
#include "lua/busted/cluster.h"
#include "lua/embedded.h"
#include "lua/print.h"

EMBED_FILE(busted_assertions, "lua/busted/bursar/assertions.lua");
EMBED_FILE(busted_claims, "lua/busted/bursar/claims.lua");
EMBED_FILE(busted_cluster, "lua/busted/bursar/cluster.lua");
EMBED_FILE(busted_dra, "lua/busted/bursar/dra.lua");
EMBED_FILE(busted_init, "lua/busted/bursar/init.lua");
EMBED_FILE(busted_objects, "lua/busted/bursar/objects.lua");
EMBED_FILE(busted_options, "lua/busted/bursar/options.lua");

static void push_chunk(lua_State *L, const char *name, const char *text) {
    if (luaL_loadbufferx(L, text, strlen(text), lua_pushfstring(L, "=%s", name), "t") != LUA_OK)
        lua_error(L);
    lua_remove(L, -2);
}

static int open_engine(lua_State *L) {
    static const luaL_Reg functions[] = {{"open", cluster_open}, {0}};
    luaL_newlib(L, functions);
    return 1;
}

__attribute__((visibility("default"))) int luaopen_bursar(lua_State *L);

int luaopen_bursar(lua_State *L) {
    static const struct label parts[] = {
        {"bursar.assertions", busted_assertions}, {"bursar.claims", busted_claims},
        {"bursar.cluster", busted_cluster},       {"bursar.dra", busted_dra},
        {"bursar.objects", busted_objects},       {"bursar.options", busted_options},
    };
    print_enable();
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_engine);
    lua_setfield(L, -2, "bursar.engine");
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        push_chunk(L, parts[i].key, parts[i].value);
        lua_setfield(L, -2, parts[i].key);
    }
    push_chunk(L, "bursar", busted_init);
    lua_call(L, 0, 1);
    return 1;
}
