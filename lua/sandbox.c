#include "lua/sandbox.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#include "lua/heap.h"
#include "lua/printable.h"
#include "lua/watchdog.h"

enum breach { BREACH_NONE, BREACH_TIME, BREACH_MEMORY };

enum { RUNAWAY_DEPTH = 10000 }; /* With this many calls open, it is recursion that filled the heap. */

struct sandbox {
    struct heap *heap;
    lua_State *thread; /* A coroutine, because one that fails keeps its stack, and so its file and line. */

    sandbox_body *body;
    void *context;
    const char *blamed_file;
    int blamed_line;
    volatile sig_atomic_t breach, is_overdue, is_allocating;
    sigjmp_buf escape;
};

static struct sandbox *sandbox_of(lua_State *L) {
    void *sandbox;
    lua_getallocf(L, &sandbox);
    return sandbox;
}

static void escape_hook(lua_State *L, lua_Debug *event) {
    (void)event;
    siglongjmp(sandbox_of(L)->escape, 1);
}

/* Ends the run at Lua's next step, where its stack is whole. lua_sethook is made to be called from a signal handler. */
static void stop_soon(struct sandbox *sandbox, enum breach breach) {
    if (sandbox->breach == BREACH_NONE)
        sandbox->breach = breach;
    lua_sethook(sandbox->thread, escape_hook, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

static void on_overdue(void *context) {
    struct sandbox *sandbox = context;
    /* No step, call or return since last time: one C function is looping, and leaves the stack alone meanwhile.
     * An allocation always ends, and may be moving the stack, which then cannot be read. */
    if (sandbox->is_overdue && !sandbox->is_allocating)
        siglongjmp(sandbox->escape, 1);
    sandbox->is_overdue = !sandbox->is_allocating;
    stop_soon(sandbox, BREACH_TIME);
}

static void *allocate(void *context, void *block, size_t old_size, size_t new_size) {
    struct sandbox *sandbox = context;
    sandbox->is_allocating = true;
    void *result = heap_resize(sandbox->heap, block, old_size, new_size);
    sandbox->is_allocating = false;
    if (!result && new_size > 0)
        stop_soon(sandbox, BREACH_MEMORY);
    return result;
}

struct sandbox *sandbox_new(void) {
    struct sandbox *sandbox = calloc(1, sizeof *sandbox);
    if (!sandbox || !(sandbox->heap = heap_new())) {
        free(sandbox);
        return NULL;
    }
    /* Neither can fail in an empty heap. The main thread's stack keeps the coroutine alive. */
    sandbox->thread = lua_newthread(lua_newstate(allocate, sandbox));
    return sandbox;
}

void sandbox_free(struct sandbox *sandbox) {
    if (!sandbox)
        return;
    heap_free(sandbox->heap); /* By S2 there is nothing for lua_close to do. */
    free(sandbox);
}

void sandbox_blame(lua_State *L, const char *file, int line) {
    struct sandbox *sandbox = sandbox_of(L);
    sandbox->blamed_file = file;
    sandbox->blamed_line = line;
}

void sandbox_blame_function(lua_State *L, int index) {
    lua_Debug function;
    lua_pushvalue(L, index);
    lua_getinfo(L, ">S", &function);
    sandbox_blame(L, function.source + 1, function.linedefined);
}

static bool starts_with_place(const char *message) {
    const char *colon = message + strcspn(message, ": \n");
    if (*colon != ':' || colon - message < 4 || strncmp(colon - 4, ".lua", 4) != 0)
        return false;
    size_t digits = strspn(colon + 1, "0123456789");
    return digits > 0 && str_starts(colon + 1 + digits, ": ");
}

/* Puts the innermost line of Lua in front of the error. */
static bool add_place(const struct sandbox *sandbox, struct error *err) {
    lua_Debug frame;
    for (int level = 0; lua_getstack(sandbox->thread, level, &frame); level++)
        if (lua_getinfo(sandbox->thread, "Sl", &frame) && frame.source[0] == '@')
            return error_wrap(err, "%s:%d", frame.source + 1, frame.currentline > 0 ? frame.currentline : 1);
    return error_wrap(err, "%s:%d", sandbox->blamed_file, sandbox->blamed_line);
}

/* Only reads the state, which may have been abandoned. */
static bool explain(const struct sandbox *sandbox, struct error *err) {
    lua_State *L = sandbox->thread;
    lua_Debug frame;
    if (sandbox->breach == BREACH_TIME) {
        error_set(err, "stopped after more than %d" SANDBOX_OVERDUE_ENDING, WATCHDOG_ALLOWANCE_MS);
    } else if (sandbox->breach == BREACH_MEMORY) {
        error_set(err, "stopped at the limit of %d MiB of memory%s", HEAP_MIB,
                  lua_getstack(L, RUNAWAY_DEPTH, &frame) ? " (stack overflow)" : "");
    } else if (lua_type(L, -1) != LUA_TSTRING) {
        error_set(err, "raised an error that is a %s value, not a string", lua_typename(L, lua_type(L, -1)));
    } else {
        char message[sizeof err->text];
        size_t length;
        const char *raw = lua_tolstring(L, -1, &length);
        printable_copy(message, sizeof message, raw, length, ' ');
        error_set(err, "%s", message);
        if (starts_with_place(message))
            return false;
    }
    return add_place(sandbox, err);
}

static int enter(lua_State *L) {
    struct sandbox *sandbox = sandbox_of(L);
    sandbox->body(L, sandbox->context);
    return 0;
}

/* False if the body raised an error. */
static bool resume(struct sandbox *sandbox) {
    int results;
    lua_pushcfunction(sandbox->thread, enter);
    return lua_resume(sandbox->thread, NULL, 0, &results) == LUA_OK;
}

static bool run(struct sandbox *sandbox, sandbox_body *body, void *context, bool timed, struct error *err) {
    sandbox->body = body;
    sandbox->context = context;
    sandbox->breach = BREACH_NONE;
    sandbox->is_overdue = false;
    sandbox_blame(sandbox->thread, "policy", 0);

    if (sigsetjmp(sandbox->escape, 0) != 0) {
        watchdog_stop();
        return explain(sandbox, err);
    }
    if (timed && !watchdog_start(on_overdue, sandbox, err))
        return false;
    bool ok = resume(sandbox);
    watchdog_stop();
    return (ok && sandbox->breach == BREACH_NONE) || explain(sandbox, err);
}

bool sandbox_run(struct sandbox *sandbox, sandbox_body *body, void *context, struct error *err) {
    return run(sandbox, body, context, true, err);
}

bool sandbox_run_untimed(struct sandbox *sandbox, sandbox_body *body, void *context, struct error *err) {
    return run(sandbox, body, context, false, err);
}

bool sandbox_seal(struct sandbox *sandbox) {
    return heap_save(sandbox->heap);
}

void sandbox_reset(struct sandbox *sandbox) {
    heap_restore(sandbox->heap);
}
