#include "lua/loader.h"

#include <lauxlib.h>

#include "base/text.h"
#include "lua/embedded.h"
#include "lua/json_view.h"
#include "lua/library.h"
#include "lua/order.h"
#include "lua/sandbox.h"

#define SUFFIX ".lua"
#define SHIPPED_PREFIX "default."
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Their addresses are keys in the registry. By module name: CHUNKS has compiled files, or false once one has been
 * started, and MODULES has what they returned. By file name and then by function name: FUNCTIONS. */
static const char CHUNKS, MODULES, FUNCTIONS;

bool loader_is_script(const char *file_name) {
    return str_ends(file_name, SUFFIX);
}

const char *loader_skip_mark(const char *text) {
    return text + (str_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
}

static const char *push_module_name(lua_State *L, const char *prefix, const char *file) {
    lua_pushstring(L, prefix);
    lua_pushlstring(L, file, strlen(file) - strlen(SUFFIX));
    lua_concat(L, 2);
    return lua_tostring(L, -1);
}

/* Pushes "; did you mean X?" or "", going by the string keys of a table. */
static const char *push_suggestion(lua_State *L, int table, const char *wanted) {
    struct nearest nearest = {.wanted = wanted};
    lua_Integer count = order_push_keys(L, table);
    for (lua_Integer i = 1; i <= count; i++) {
        if (lua_rawgeti(L, -1, i) == LUA_TSTRING)
            nearest_offer(&nearest, lua_tostring(L, -1));
        lua_pop(L, 1);
    }
    return nearest.best ? lua_pushfstring(L, "; did you mean %s?", nearest.best) : lua_pushliteral(L, "");
}

static int require(lua_State *L) {
    enum { NAME = 1, LOADED, COMPILED };
    const char *name = luaL_checkstring(L, NAME);
    lua_settop(L, NAME);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULES);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &CHUNKS);
    if (lua_getfield(L, LOADED, name) != LUA_TNIL)
        return 1;
    int type = lua_getfield(L, COMPILED, name);
    if (type == LUA_TNIL)
        return luaL_error(L, "module '%s' not found: the policy has no file %s" SUFFIX "%s", name, name,
                          push_suggestion(L, COMPILED, name));
    if (type == LUA_TBOOLEAN)
        return luaL_error(L, "module '%s' has not finished loading: it requires itself, or failed before", name);
    lua_pushboolean(L, false);
    lua_setfield(L, COMPILED, name);

    lua_pushvalue(L, NAME);
    lua_call(L, 1, 1);
    if (lua_isnil(L, -1))
        lua_pushboolean(L, true);
    lua_pushvalue(L, -1);
    lua_setfield(L, LOADED, name);
    return 1;
}

static void compile(lua_State *L, const struct label *file, bool is_shipped) {
    int top = lua_gettop(L);
    const char *text = loader_skip_mark(file->value);
    const char *chunk_name = lua_pushfstring(L, "@%s%s", is_shipped ? "default/" : "", file->key);
    const char *module = push_module_name(L, is_shipped ? SHIPPED_PREFIX : "", file->key);
    sandbox_blame(L, file->key, 1);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &CHUNKS);
    if (luaL_loadbufferx(L, text, strlen(text), chunk_name, "t") != LUA_OK)
        lua_error(L);
    lua_setfield(L, -2, module);
    lua_settop(L, top);
}

static void compile_own_files(lua_State *L, struct labels files) {
    size_t total = 0;
    for (const struct label *file = files.items; file != NULL && file < files.items + files.count; file++) {
        if (!loader_is_script(file->key))
            continue;
        size_t size = strlen(file->value);
        total += size;
        sandbox_blame(L, file->key, 1);
        if (size > (size_t)LOADER_FILE_KIB * 1024)
            luaL_error(L, "the file has %I bytes, and the limit is %d KiB", (lua_Integer)size, LOADER_FILE_KIB);
        if (total > (size_t)LOADER_TOTAL_KIB * 1024)
            luaL_error(L, "with this file the policy is over its limit of %d KiB", LOADER_TOTAL_KIB);
        if (str_starts(file->key, SHIPPED_PREFIX))
            luaL_error(L, "names that start with '" SHIPPED_PREFIX "' are kept for the shipped rules");
        compile(L, file, false);
    }
}

/* Pushes what the file returns. */
static void run_file(lua_State *L, const char *prefix, const char *file) {
    lua_pushcfunction(L, require);
    push_module_name(L, prefix, file);
    lua_call(L, 1, 1);
}

/* Where a file's `return` most likely is. */
static int last_line(const char *text) {
    int line = 1, last = 1;
    for (; *text; text++) {
        if (*text == '\n')
            line++;
        else if (!strchr(" \t\r", *text))
            last = line;
    }
    return last;
}

static bool is_lua_function(lua_State *L, int index) {
    return lua_isfunction(L, index) && !lua_iscfunction(L, index);
}

static void refuse_unknown_entries(lua_State *L, int own, int known) {
    lua_Integer count = order_push_keys(L, own);
    for (lua_Integer i = 1; i <= count; i++) {
        if (lua_rawgeti(L, -1, i) != LUA_TSTRING)
            luaL_error(L, "the returned table has an entry without a name; write { NAME = function }");
        const char *name = lua_tostring(L, -1);
        if (lua_getfield(L, known, name) == LUA_TNIL) {
            lua_getfield(L, own, name);
            if (is_lua_function(L, -1))
                sandbox_blame_function(L, -1);
            luaL_error(L, "the returned table has '%s', which bursar never calls%s", name,
                       push_suggestion(L, known, name));
        }
        lua_pop(L, 2);
    }
    lua_pop(L, 1);
}

/* Runs one of the policy's files and puts its functions over the shipped ones. */
static void overlay(lua_State *L, struct labels files, const char *file) {
    int top = lua_gettop(L);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &FUNCTIONS);
    lua_getfield(L, -1, file);
    int functions = lua_gettop(L);
    sandbox_blame(L, file, last_line(labels_get(files, file)));
    run_file(L, "", file);
    int own = lua_gettop(L);
    if (!lua_istable(L, own))
        luaL_error(L, "the file must end by returning a table of functions");
    refuse_unknown_entries(L, own, functions);

    lua_Integer count = order_push_keys(L, functions);
    for (lua_Integer i = 1; i <= count; i++) {
        lua_rawgeti(L, own + 1, i);
        const char *name = lua_tostring(L, -1);
        if (lua_getfield(L, own, name) != LUA_TNIL) {
            if (!is_lua_function(L, -1))
                luaL_error(L, "'%s' must be a function written in Lua, not a %s", name,
                           lua_iscfunction(L, -1) ? "built-in one" : luaL_typename(L, -1));
            lua_rawset(L, functions);
        }
        lua_settop(L, own + 1);
    }
    lua_settop(L, top);
}

/* Pushes a copy of what a shipped file returns, which scripts cannot reach. */
static void push_shipped_functions(lua_State *L, const char *file) {
    lua_newtable(L);
    run_file(L, SHIPPED_PREFIX, file);
    for (lua_pushnil(L); lua_next(L, -2);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -5);
    }
    lua_pop(L, 1);
}

/* Whether the text has require("MODULE") on a line that does not comment it out. */
static bool spells_require(const char *text, const char *module) {
    size_t length = strlen(module);
    for (const char *at = text; *at; at++) {
        if (str_starts(at, "--")) {
            at = strchrnul(at, '\n') - 1;
        } else if (str_starts(at, "require")) {
            const char *quote = at + strlen("require") + strspn(at + strlen("require"), " \t\r\n(");
            if ((*quote == '"' || *quote == '\'') && str_starts(quote + 1, module) && quote[1 + length] == *quote)
                return true;
        }
    }
    return false;
}

/* Whether a file has been run, or another requires it inside a function, where that has not happened yet. */
static bool is_required(lua_State *L, struct labels files, const char *file) {
    int top = lua_gettop(L);
    const char *module = push_module_name(L, "", file);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &MODULES);
    bool required = lua_getfield(L, -1, module) != LUA_TNIL;
    for (size_t i = 0; !required && i < files.count; i++)
        required = loader_is_script(files.items[i].key) && !str_eq(files.items[i].key, file) &&
                   spells_require(files.items[i].value, module);
    lua_settop(L, top);
    return required;
}

/* A file such as budget.lua, which nothing has required, would silently do nothing. */
static void refuse_misnamed_file(lua_State *L, struct labels files, const char *file) {
    struct labels shipped = embedded_shipped_files();
    int top = lua_gettop(L);
    struct nearest nearest = {.wanted = push_module_name(L, "", file)};
    if (!labels_get(shipped, file) && !str_eq(file, WORKLOADS_FILE)) {
        for (size_t i = 0; i <= shipped.count; i++) {
            const char *called = i < shipped.count ? shipped.items[i].key : WORKLOADS_FILE;
            if (!labels_get(files, called))
                nearest_offer(&nearest, push_module_name(L, "", called));
        }
    }
    if (nearest.best && !is_required(L, files, file)) {
        sandbox_blame(L, file, 1);
        luaL_error(L, "bursar never calls this file, and no other requires it; did you mean %s" SUFFIX "?",
                   nearest.best);
    }
    lua_settop(L, top);
}

void loader_open(lua_State *L, const struct policy_source *source) {
    library_open(L);
    if (cJSON_IsObject(source->settings))
        json_view_push_whole(L, source->settings);
    else
        lua_newtable(L);
    lua_pushboolean(L, source->cozystack);
    lua_setfield(L, -2, "cozystack");
    lua_setglobal(L, "settings");

    const char *const tables[] = {&CHUNKS, &MODULES, &FUNCTIONS};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        lua_newtable(L);
        lua_rawsetp(L, LUA_REGISTRYINDEX, tables[i]);
    }
    lua_register(L, "require", require);
}

void loader_load_shipped(lua_State *L) {
    struct labels shipped = embedded_shipped_files();
    lua_rawgetp(L, LUA_REGISTRYINDEX, &FUNCTIONS);
    for (size_t i = 0; i < shipped.count; i++) {
        compile(L, &shipped.items[i], true);
        push_shipped_functions(L, shipped.items[i].key);
        lua_setfield(L, -2, shipped.items[i].key);
    }
    lua_pop(L, 1);
}

/* A policy may have a module of its own under the name of a file that bursar calls. */
static bool has_optional_file(lua_State *L, struct labels files, const char *file) {
    return labels_get(files, file) && !is_required(L, files, file);
}

struct optional_files loader_load_own(lua_State *L, struct labels files) {
    struct labels shipped = embedded_shipped_files();
    compile_own_files(L, files);
    for (size_t i = 0; i < shipped.count; i++)
        if (labels_get(files, shipped.items[i].key) && !str_eq(shipped.items[i].key, QUEUE_FILE))
            overlay(L, files, shipped.items[i].key);
    struct optional_files has = {.queue = has_optional_file(L, files, QUEUE_FILE)};
    if (has.queue)
        overlay(L, files, QUEUE_FILE);
    has.workloads = has_optional_file(L, files, WORKLOADS_FILE);
    for (size_t i = 0; i < files.count; i++)
        if (loader_is_script(files.items[i].key))
            refuse_misnamed_file(L, files, files.items[i].key);
    return has;
}

void loader_push_shipped_workloads(lua_State *L, bool for_own) {
    struct labels shipped = embedded_shipped_files();
    for (size_t i = 0; for_own && i < shipped.count; i++) /* A module that it shares may require them. */
        compile(L, &shipped.items[i], true);
    compile(L, &(struct label){WORKLOADS_FILE, embedded_shipped_workloads()}, true);
    run_file(L, SHIPPED_PREFIX, WORKLOADS_FILE);
}

void loader_push_own_workloads(lua_State *L, struct labels files) {
    compile_own_files(L, files);
    sandbox_blame(L, WORKLOADS_FILE, last_line(labels_get(files, WORKLOADS_FILE)));
    run_file(L, "", WORKLOADS_FILE);
}

void loader_push_function(lua_State *L, const char *file, const char *name) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &FUNCTIONS);
    lua_getfield(L, -1, file);
    if (lua_getfield(L, -1, name) != LUA_TFUNCTION) {
        sandbox_blame(L, file, 1);
        luaL_error(L, "there is no function '%s'", name);
    }
    lua_replace(L, -3);
    lua_pop(L, 1);
}

static bool is_from_chunk(lua_State *L, const char *chunk_name) {
    lua_Debug function;
    if (!is_lua_function(L, -1))
        return false;
    lua_pushvalue(L, -1);
    return lua_getinfo(L, ">S", &function) && str_eq(function.source, chunk_name);
}

/* The starter's one function has one upvalue, a module that other files may have changed. */
bool loader_review_is_shipped(lua_State *L, struct labels files) {
    static const char file[] = "admission.lua";
    int top = lua_gettop(L);
    loader_push_function(L, file, "review");
    if (is_from_chunk(L, "@admission.lua") &&
        str_eq(labels_get(files, file), labels_get(policy_starter_files(), file)) && lua_getupvalue(L, -1, 1) &&
        lua_istable(L, -1)) {
        lua_pushliteral(L, "review");
        lua_rawget(L, -2);
    }
    bool shipped = is_from_chunk(L, "@default/admission.lua");
    lua_settop(L, top);
    return shipped;
}
