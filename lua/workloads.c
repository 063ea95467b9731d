#include "lua/workloads.h"

#include <inttypes.h>
#include <lauxlib.h>
#include <stdlib.h>

#include "base/text.h"
#include "lua/json_result.h"
#include "lua/json_view.h"
#include "lua/loader.h"
#include "lua/order.h"
#include "lua/sandbox.h"

enum { MAX_KINDS = 256, GANG_STEM_MAX = 50 };

/* Their addresses are keys in the registry: of the table of kinds, and of the set of those that are not shipped. */
static const char KINDS, ADDED;

struct workloads {
    struct sandbox *sandbox;
    struct arena arena;
    struct workload_kind *kinds; /* Of the script, by key, but those that are a `pod_group` last. */
    size_t count;
};

struct load {
    const struct policy_source *source;
    bool own;
    const cJSON *kinds, *added;
};

static bool is_function_or_nil(lua_State *L, int kind, const char *field, bool or_flag) {
    int type = lua_getfield(L, kind, field);
    bool ok =
        type == LUA_TNIL || (type == LUA_TFUNCTION && !lua_iscfunction(L, -1)) || (or_flag && type == LUA_TBOOLEAN);
    lua_pop(L, 1);
    return ok;
}

static void load_shipped(lua_State *L, void *context) {
    struct load *load = context;
    loader_open(L, load->source);
    loader_push_shipped_workloads(L, load->own);
    lua_newtable(L); /* A copy, which scripts cannot reach. */
    for (lua_pushnil(L); lua_next(L, -3);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, -4);
    }
    lua_rawsetp(L, LUA_REGISTRYINDEX, &KINDS);
    lua_newtable(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &ADDED);
    lua_gc(L, LUA_GCCOLLECT);
}

static void load_own(lua_State *L, void *context) {
    enum { ALL = 1, OWN, KEYS, KEY, KIND };
    struct load *load = context;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &KINDS);
    loader_push_own_workloads(L, load->source->files);
    if (!lua_istable(L, OWN))
        luaL_error(L, "the file must end by returning a table of kinds");
    lua_Integer count = order_push_keys(L, OWN);
    for (lua_Integer i = 1; i <= count; i++) {
        if (lua_rawgeti(L, KEYS, i) != LUA_TSTRING || lua_getfield(L, OWN, lua_tostring(L, KEY)) != LUA_TTABLE)
            luaL_error(L, "each entry must be a table under a name such as [\"Simulation.example.com\"]");
        if (!is_function_or_nil(L, KIND, "roles", false) || !is_function_or_nil(L, KIND, "gang", true))
            luaL_error(L, "%s: roles must be a function, and gang true or a function", lua_tostring(L, KEY));
        lua_rawgetp(L, LUA_REGISTRYINDEX, &ADDED);
        lua_pushboolean(L, lua_getfield(L, ALL, lua_tostring(L, KEY)) == LUA_TNIL);
        lua_setfield(L, KIND + 1, lua_tostring(L, KEY));
        lua_settop(L, KIND);
        lua_rawset(L, ALL);
    }
    lua_gc(L, LUA_GCCOLLECT);
}

static void read_kinds(lua_State *L, void *context) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &KINDS);
    ((struct load *)context)->kinds = json_result_read(L, -1);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &ADDED);
    ((struct load *)context)->added = json_result_read(L, -1);
}

static bool add_kinds(struct workloads *workloads, const cJSON *kinds, const cJSON *added, struct error *err) {
    if (json_count(kinds) > MAX_KINDS)
        return error_set(err, "there are more than %d kinds", MAX_KINDS);
    workloads->kinds = ARENA_NEW(&workloads->arena, struct workload_kind, json_count(kinds));
    for (int pod_groups = 0; workloads->kinds && pod_groups < 2; pod_groups++)
        for (const cJSON *each = kinds->child; each; each = each->next)
            if (json_true(each, "pod_group") == pod_groups &&
                !workload_kind_decode(each, &workloads->arena, &workloads->kinds[workloads->count++], err))
                return error_wrap(err, "%.128s", each->string);
    for (size_t i = 0; workloads->kinds && i < workloads->count && !workloads->arena.failed; i++)
        workloads->kinds[i].added = cJSON_IsTrue(json_get(added, workloads->kinds[i].key));
    return true;
}

struct workloads *workloads_load(const struct policy_source *source, bool own, struct error *err) {
    struct workloads *workloads = calloc(1, sizeof *workloads);
    struct load load = {source, .own = own};
    if (!workloads || !(workloads->sandbox = sandbox_new())) {
        free(workloads);
        error_no_memory(err);
        return NULL;
    }
    bool ok = sandbox_run_untimed(workloads->sandbox, load_shipped, &load, err) &&
              (!own || sandbox_run(workloads->sandbox, load_own, &load, err)) &&
              (sandbox_seal(workloads->sandbox) || error_no_memory(err));
    ok = ok && sandbox_run_untimed(workloads->sandbox, read_kinds, &load, err) &&
         (add_kinds(workloads, load.kinds, load.added, err) || error_wrap(err, WORKLOADS_FILE ":1"));
    if (ok && !workloads->arena.failed) {
        sandbox_reset(workloads->sandbox);
        return workloads;
    }
    if (workloads->arena.failed)
        error_no_memory(err);
    workloads_free(workloads);
    return NULL;
}

void workloads_free(struct workloads *workloads) {
    if (!workloads)
        return;
    sandbox_free(workloads->sandbox);
    arena_free(&workloads->arena);
    free(workloads);
}

const struct workload_kind *workloads_kind_at(const struct workloads *workloads, size_t index) {
    return index < workload_kind_count()                      ? workload_kind_at(index)
           : index - workload_kind_count() < workloads->count ? &workloads->kinds[index - workload_kind_count()]
                                                              : NULL;
}

const struct workload_kind *workloads_kind_of(const struct workloads *workloads, const cJSON *object) {
    const struct workload_kind *kind;
    for (size_t i = 0; (kind = workloads_kind_at(workloads, i)); i++)
        if (kind->read && workload_kind_is(kind, object))
            return kind;
    return NULL;
}

struct call {
    const struct workloads *workloads;
    struct workload_question *question;
    const struct workload_kind *kind; /* Whose function is called; or that claims the pod. */
    const cJSON *object;
    const cJSON *results[2];
    const struct workload_kind *wanted;
    char wanted_name[SUBDOMAIN_MAX + 1];
};

static const struct related *find_related(const struct workload_question *question, const char *kind,
                                          const char *name) {
    for (size_t i = 0; i < question->related_count; i++)
        if (str_eq(question->related[i].kind, kind) && str_eq(question->related[i].name, name))
            return &question->related[i];
    return NULL;
}

static void want(struct workload_question *question, const struct workload_kind *kind, const char *name,
                 struct arena *arena) {
    question->wanted = kind;
    question->related[question->related_count++] =
        (struct related){.kind = arena_strdup(arena, kind->key), arena_strdup(arena, name)};
}

/* A script cannot wait. So the call is given up, and made again once the object has been read. */
static int get(lua_State *L) {
    struct call *call = lua_touserdata(L, lua_upvalueindex(1));
    const char *key = luaL_checkstring(L, 1), *name = luaL_checkstring(L, 2);
    const struct related *known = find_related(call->question, key, name);
    const struct workload_kind *kind = call->workloads->kinds, *end = kind + call->workloads->count;
    while (kind != end && !str_eq(kind->key, key))
        kind++;
    if (kind == end)
        return luaL_error(L, "get: " WORKLOADS_FILE " has no kind %s", key);
    if (known || !name_is_subdomain(name)) {
        json_view_push(L, known ? known->object : NULL);
        return 1;
    }
    if (call->question->related_count == WORKLOADS_MAX_RELATED)
        return luaL_error(L, "get: no more than %d objects are read", WORKLOADS_MAX_RELATED);
    call->wanted = kind;
    memcpy(call->wanted_name, name, strlen(name) + 1);
    return luaL_error(L, "get: not read yet");
}

static int push_field(lua_State *L, const struct workload_kind *kind, const char *field) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &KINDS);
    lua_getfield(L, -1, kind->key);
    int type = lua_getfield(L, -1, field);
    lua_replace(L, -3);
    lua_pop(L, 1);
    if (type == LUA_TFUNCTION)
        sandbox_blame_function(L, -1);
    return type;
}

static void call_roles(lua_State *L, void *context) {
    struct call *call = context;
    sandbox_blame(L, WORKLOADS_FILE, 1);
    if (push_field(L, call->kind, "roles") != LUA_TFUNCTION)
        luaL_error(L, "%s has no roles, so its gang must give a size", call->kind->key);
    json_view_push(L, call->object);
    lua_createtable(L, 0, 3);
    json_view_push(L, call->question->old);
    lua_setfield(L, -2, "old");
    json_view_push(L, call->question->pod);
    lua_setfield(L, -2, "pod");
    lua_pushlightuserdata(L, call);
    lua_pushcclosure(L, get, 1);
    lua_setfield(L, -2, "get");
    lua_call(L, 2, 2);
    if (!lua_istable(L, 1) || !(lua_isnil(L, 2) || lua_istable(L, 2)))
        luaL_error(L, "roles must return a list of roles, and perhaps a table");
    if (lua_istable(L, 2) && lua_getfield(L, 2, "gang_of") == LUA_TTABLE) { /* Only its name and uid are needed. */
        lua_getfield(L, -1, "metadata");
        lua_setfield(L, 2, "gang_of");
    }
    call->results[0] = json_result_read(L, 1);
    call->results[1] = json_result_read(L, 2);
}

static bool ask_roles(struct workloads *workloads, struct workload_question *question, const struct workload_kind *kind,
                      const cJSON *object, struct arena *arena, struct workload *workload) {
    struct call call = {workloads, question, kind, .object = object};
    struct error err;
    bool ok = sandbox_run(workloads->sandbox, call_roles, &call, &err);
    workload_begin(kind, object, workload);
    workload->user = decode_user(object, arena);
    if (call.wanted)
        want(question, call.wanted, call.wanted_name, arena);
    else if (ok)
        workload_read_roles(workload, json_result_keep(call.results[0], arena),
                            json_result_keep(call.results[1], arena), arena);
    else
        workload->flaw = arena_strdup(arena, err.text);
    sandbox_reset(workloads->sandbox);
    return !arena->failed;
}

bool workloads_decode(struct workloads *workloads, struct workload_question *question, struct arena *arena,
                      struct workload *workload) {
    const struct workload_kind *kind = workloads_kind_of(workloads, question->object);
    question->wanted = NULL;
    return kind && kind->key ? ask_roles(workloads, question, kind, question->object, arena, workload)
                             : workload_decode(question->object, arena, workload);
}

/* Leaves the first kind that claims the pod, and which of its objects that is. An owner reference has the same fields.
 */
static void call_gangs(lua_State *L, void *context) {
    enum { POD = 1, RESULT };
    struct call *call = context;
    const cJSON *owner = decode_owner(call->question->pod);
    json_view_push(L, call->question->pod);
    for (size_t i = 0; i < call->workloads->count; i++) {
        call->kind = &call->workloads->kinds[i];
        lua_settop(L, POD);
        if (!call->kind->gang)
            continue;
        if (push_field(L, call->kind, "gang") == LUA_TFUNCTION) {
            lua_pushvalue(L, POD);
            lua_call(L, 1, 1);
        } else {
            lua_settop(L, POD);
            json_view_push(L, json_true(owner, "controller") && workload_kind_is(call->kind, owner) ? owner : NULL);
        }
        if (lua_toboolean(L, RESULT) && !lua_istable(L, RESULT))
            luaL_error(L, "gang must return nil or a table with a name");
        if (lua_toboolean(L, RESULT) && lua_getfield(L, RESULT, "name") != LUA_TNIL) {
            call->results[0] = json_result_read(L, RESULT);
            return;
        }
    }
    call->kind = NULL;
}

static const char *name_gang(const char *name, const char *uid, const char *part, struct arena *arena) {
    const char *run = str_or(arena_printf(arena, "%s/%s/%s", name, uid, part), "");
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    uint64_t digest = text_digest(run, strlen(run));
    return arena_printf(arena, "%.*s-%012" PRIx64, (int)min64((int64_t)length, GANG_STEM_MAX), name,
                        random_next(&digest) >> 16);
}

/* Sets the owner's kind and name. Returns what the script said of it; NULL if no kind claims the pod, or it failed. */
static const cJSON *find_owner(struct workloads *workloads, struct workload_question *question, struct arena *arena,
                               struct workload *owner) {
    struct call call = {workloads, .question = question};
    struct error err;
    bool ok = sandbox_run(workloads->sandbox, call_gangs, &call, &err);
    const cJSON *said = ok && call.kind ? json_result_keep(call.results[0], arena) : NULL;
    sandbox_reset(workloads->sandbox);
    *owner = (struct workload){call.kind, "", .name = str_or(json_text(said, "name"), "")};
    owner->flaw = ok ? NULL : arena_strdup(arena, err.text);
    return said;
}

bool workloads_gang(struct workloads *workloads, struct workload_question *question, struct arena *arena,
                    struct gang_source *gang) {
    struct workload *owner = &gang->owner;
    *gang = (struct gang_source){0};
    question->wanted = NULL;
    const cJSON *said = find_owner(workloads, question, arena, owner);
    question->wanted_uid = NULL;
    if (!said)
        return !arena->failed;
    const struct related *known = find_related(question, owner->kind->key, owner->name);
    if (json_get(said, "size")) {
        owner->size = min64(json_integer(said, "size", 0), INT32_MAX);
        gang->name = name_gang(owner->name, str_or(json_text(said, "uid"), ""), "", arena);
    } else if (!known && name_is_subdomain(owner->name)) {
        want(question, owner->kind, owner->name, arena);
        question->wanted_uid = json_text(said, "uid");
    } else if (!known || !known->object) {
        owner->flaw = "it was not found";
    } else if (ask_roles(workloads, question, owner->kind, known->object, arena, owner) && !question->wanted &&
               !owner->flaw && !owner->alone) {
        const cJSON *of = owner->gang_of ? owner->gang_of : json_get(known->object, "metadata");
        gang->name = name_gang(str_or(json_text(of, "name"), ""), str_or(json_text(of, "uid"), ""),
                               str_or(owner->part, ""), arena);
    }
    return !arena->failed;
}
