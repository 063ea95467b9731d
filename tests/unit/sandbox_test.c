#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "lua/policy.h"

#define TIME "stopped after more than 40 ms of CPU time"
#define MEMORY "stopped at the limit of 16 MiB of memory"
#define EITHER "stopped " /* Which cap comes first depends on the machine. */

#define SPIN "function() while true do end end"
#define BACKTRACK "('a'):rep(60), ('a*'):rep(40) .. 'b'"
#define ENDLESS "setmetatable({}, { __len = function() return 1 << 30 end, __index = rawlen, __newindex = rawequal })"

static const struct fault {
    const char *name, *code, *want;
} faults[] = {
    {"a loop", "while true do end", TIME},
    {"a loop by goto", "::again:: goto again", TIME},
    {"a long count", "for _ = 1, math.maxinteger do end", TIME},
    {"tail calls", "local function f() return f() end f()", TIME},
    {"a loop in pcall", "pcall(" SPIN ")", TIME},
    {"pcall in a loop", "while true do pcall(" SPIN ") end", TIME},
    {"a loop in xpcall's handler", "xpcall(error, " SPIN ")", TIME},
    {"a loop on both sides of xpcall", "while true do xpcall(" SPIN ", " SPIN ") end", TIME},
    {"a loop in __close", "local _ <close> = setmetatable({}, { __close = " SPIN " })", TIME},
    {"a loop in __index", "local _ = setmetatable({}, { __index = " SPIN " }).x", TIME},
    {"a loop in __tostring", "tostring(setmetatable({}, { __tostring = " SPIN " }))", TIME},
    {"a loop in __pairs", "pairs(setmetatable({}, { __pairs = " SPIN " }))", TIME},
    {"a loop in a comparison", "table.sort({ 1, 2 }, " SPIN ")", TIME},
    {"a loop in gsub's function", "string.gsub('a', 'a', " SPIN ")", TIME},
    {"ipairs with no end", "for _ in ipairs(" ENDLESS ") do end", TIME},
    {"a loop that makes garbage", "while true do local _ = { {}, {} } end", TIME},
    {"a loop of formats", "while true do local _ = ('%99.99f'):format(1e308) end", TIME},

    {"backtracking in find", "string.find(" BACKTRACK ")", TIME},
    {"backtracking in match", "string.match(" BACKTRACK ")", TIME},
    {"backtracking in gmatch", "string.gmatch(" BACKTRACK ")()", TIME},
    {"backtracking in gsub", "string.gsub(" BACKTRACK ", '')", TIME},
    {"backtracking in pcall", "while true do pcall(string.find, " BACKTRACK ") end", TIME},
    {"lazy backtracking", "('a'):rep(60):find(('a-'):rep(40) .. 'b')", TIME},
    {"balanced matching", "('('):rep(1 << 20):find('%b()')", TIME},
    {"a plain find", "('a'):rep(1 << 21):find(('a'):rep(1 << 20) .. 'b', 1, true)", TIME},
    {"repeating nothing", "string.rep('', math.maxinteger)", TIME},
    {"moving a huge range", "table.move({}, 1, 1 << 60, 2)", TIME},
    {"inserting into an endless list", "table.insert(" ENDLESS ", 1, 0)", TIME},
    {"removing from an endless list", "table.remove(" ENDLESS ", 1)", TIME},
    {"sorting an endless list", "table.sort(" ENDLESS ")", EITHER},
    {"joining an endless list", "table.concat(" ENDLESS ")", EITHER},
    {"unpacking a huge range", "table.unpack({}, 1, 1 << 40)", "too many results to unpack"},
    {"unpacking in a loop", "while true do table.unpack({}, 1, 1 << 17) end", EITHER},
    {"comparing long strings", "local a = ('a'):rep(1 << 21) local b = a .. 'b' while a < b do end", TIME},

    {"recursion", "local function f() return 1 + f() end f()", EITHER},
    {"recursion in pcall", "local function f() return 1 + f() end while true do pcall(f) end", EITHER},
    {"recursion through pcall", "local function f() pcall(f) pcall(f) end f()", EITHER},
    {"recursion in a handler", "local function f() xpcall(f, f) f() end f()", EITHER},
    {"recursion through gsub", "local function f() string.gsub('a', 'a', f) end f()", "C stack overflow"},
    {"recursion through __index", "local _ = setmetatable({}, { __index = function(t) return t.x + 1 end }).x",
     "C stack overflow"},
    {"a cycle of __index", "local t = {} t.__index = t setmetatable(t, t) local _ = t.x", "'__index' chain too long"},
    {"a deep pattern", "('a'):rep(1000):find(('a?'):rep(1000))", "pattern too complex"},

    {"one huge string", "local _ = ('x'):rep(1 << 30)", MEMORY},
    {"one huge string in pcall", "pcall(string.rep, 'x', 1 << 30)", MEMORY},
    {"one huge string in xpcall", "xpcall(string.rep, type, 'x', 1 << 30)", MEMORY},
    {"a doubling string", "local s = 'x' while true do s = s .. s end", EITHER},
    {"a growing list", "local t = {} for i = 1, 1 << 40 do t[i] = i end", EITHER},
    {"a chain of tables", "local t while true do t = { t } end", EITHER},
    {"a chain of closures", "local f while true do local g = f f = function() return g end end", EITHER},
    {"a swelling gsub", "('x'):rep(1 << 14):gsub('.', ('y'):rep(1 << 14))", EITHER},

    {"a finalizer", "setmetatable({}, { __gc = " SPIN " })", "a policy cannot use __gc"},
    {"a finalizer to be filled in", "setmetatable({}, { __gc = false })", "a policy cannot use __gc"},
    {"a weak table", "setmetatable({}, { __mode = 'k' })", "a policy cannot use __mode"},
    {"an address", "string.format('%-20p', {})", "a policy cannot use the format %p"},
    {"a coroutine", "coroutine.wrap(" SPIN ")()", "attempt to index a nil value (global 'coroutine')"},
    {"load", "load('return 1')", "attempt to call a nil value (global 'load')"},
    {"a library by require", "require('os')", "module 'os' not found: the policy has no file os.lua"},
    {"dump as a method", "('').dump(type)", "attempt to call a nil value (field 'dump')"},

    {"an error", "error('no such team')", "no such team"},
    {"an error with no place", "error('no such team', 0)", "no such team"},
    {"a failed assertion", "assert(false, 'no such team')", "no such team"},
    {"an error that is nil", "error()", "raised an error that is a nil value, not a string"},
    {"an error that loops when shown", "error(setmetatable({}, { __tostring = " SPIN " }))",
     "raised an error that is a table value"},
    {"an error with control characters", "error('a\\nb\\27[2J\\0c\\255')", "a b [2J c?"},
    {"a very long error", "error(('x'):rep(1024):rep(1024))", "xxxx"},
};

static int64_t cpu_ms(void) {
    struct timespec now;
    assert_int_equal(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now), 0);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static struct policy *load_messages(struct error *err, const char *format, ...) PRINTF_LIKE(2);
static struct policy *load_messages(struct error *err, const char *format, ...) {
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    struct label file = {"messages.lua", buf_text(&text)};
    struct policy *policy = policy_load(&(struct policy_source){.files = {&file, 1}}, err);
    buf_free(&text);
    return policy;
}

/* A function that runs `code` on line 3 if it is given true, and returns "fine". */
static struct policy *load_fault(const char *code) {
    struct error err;
    struct policy *policy =
        load_messages(&err, "return { over_budget = function(go)\nif go then\n%s end return 'fine' end }", code);
    if (!policy)
        fail_msg("%s", err.text);
    return policy;
}

static void expect_text(struct policy *policy, const char *want) {
    struct error err;
    struct buf text = {0};
    if (!policy_message(policy, "over_budget", &VALUE_FLAG(NULL, false), &text, &err))
        fail_msg("%s", err.text);
    assert_string_equal(buf_text(&text), want);
    buf_free(&text);
}

static bool trip(struct policy *policy, struct error *err) {
    struct buf text = {0};
    bool ok = policy_message(policy, "over_budget", &VALUE_FLAG(NULL, true), &text, err);
    buf_free(&text);
    return ok;
}

/* Each provokes the fault, and returns the CPU time that this took. */
typedef int64_t provocation(const struct fault *fault, struct error *err);

static int64_t provoke_in_a_call(const struct fault *fault, struct error *err) {
    struct policy *policy = load_fault(fault->code);
    int64_t started_ms = cpu_ms();
    if (trip(policy, err))
        fail_msg("%s: succeeded", fault->name);
    int64_t spent_ms = cpu_ms() - started_ms;
    expect_text(policy, "fine");
    policy_free(policy);
    return spent_ms;
}

static int64_t provoke_in_a_load(const struct fault *fault, struct error *err) {
    struct policy *other = load_fault("");
    int64_t started_ms = cpu_ms();
    if (load_messages(err, "\n\n%s return {}", fault->code))
        fail_msg("%s: loaded", fault->name);
    int64_t spent_ms = cpu_ms() - started_ms;
    expect_text(other, "fine");
    policy_free(other);
    return spent_ms;
}

static void expect_every_fault_stopped(provocation *provoke) {
    static const char place[] = "messages.lua:3: ";
    for (const struct fault *fault = faults; fault < faults + ARRAY_LEN(faults); fault++) {
        /* The best of three: a virtual machine's CPU clock may run on while its host has paused it. */
        int64_t spent_ms = INT64_MAX;
        for (int attempt = 0; attempt < 3 && spent_ms > 100; attempt++) {
            struct error err;
            spent_ms = provoke(fault, &err);
            if (!str_starts(err.text, place) || !str_starts(err.text + strlen(place), fault->want))
                fail_msg("%s: got \"%s\", want \"%s%s\"", fault->name, err.text, place, fault->want);
        }
        if (spent_ms > 100)
            fail_msg("%s: took %d ms of CPU time", fault->name, (int)spent_ms);
    }
}

static void a_faulty_call_is_stopped_and_the_policy_lives_on(void **state) {
    (void)state;
    expect_every_fault_stopped(provoke_in_a_call);
}

static void a_faulty_load_is_stopped_and_other_policies_live_on(void **state) {
    (void)state;
    expect_every_fault_stopped(provoke_in_a_load);
}

static void deeply_nested_source_is_an_error(void **state) {
    (void)state;
    static const char *const openings[] = {"(", "{", "-", "not ", "function() return ", "1 .. ", "f("};
    for (size_t i = 0; i < ARRAY_LEN(openings); i++) {
        struct buf code = {0};
        while (code.length < 100000)
            buf_printf(&code, "%s ", openings[i]);
        struct error err;
        assert_null(load_messages(&err, "return %s", buf_text(&code)));
        if (!str_starts(err.text, "messages.lua:1: "))
            fail_msg("%s: got \"%s\"", openings[i], err.text);
        buf_free(&code);
    }
}

static void expect_result(const char *code, const char *want) {
    struct error err;
    struct policy *policy = load_messages(&err, "return { over_budget = function() %s end }", code);
    if (!policy)
        fail_msg("%s", err.text);
    expect_text(policy, want);
    policy_free(policy);
}

#define KEYS                                                                                \
    "local function keys(t) local l = {} for k in pairs(t) do l[#l + 1] = tostring(k) end " \
    "return table.concat(l, ' ') end "

static void only_listed_names_exist(void **state) {
    (void)state;
    expect_result(KEYS "return keys(_G)",
                  "_G _VERSION assert error getmetatable ipairs json math next pairs pcall print rawequal rawget "
                  "rawlen rawset require select setmetatable settings string table tonumber tostring type utf8 xpcall");
    expect_result(KEYS "return keys(getmetatable('').__index)",
                  "byte char find format gmatch gsub len lower match rep reverse sub upper");
    expect_result("return type(math.random) .. type(math.randomseed) .. type(math.floor)", "nilnilfunction");
}

static void print_does_not_look_at_its_arguments(void **state) {
    (void)state;
    expect_result("return tostring(select('#', print(setmetatable({}, { __tostring = error }))))", "0");
}

static void results_do_not_depend_on_the_process(void **state) {
    (void)state;
    expect_result(KEYS "return keys({ 'x', 'y', b = 1, a = 1, ab = 1, [true] = 1, [false] = 1, [-1] = 1, [1.5] = 1 })",
                  "-1 1 1.5 2 a ab b false true");
    expect_result("local s = '' for k, v in next, { c = 3, a = 1, b = 2 } do s = s .. k .. v end return s", "a1b2c3");
    expect_result("return tostring(next({}))", "nil");
    expect_result("local t, s = { a = 1, b = 2, c = 3 }, '' for k in pairs(t) do t.b = nil s = s .. k end return s",
                  "ac");
    expect_result("return tostring({}) .. ' ' .. ('%d%% %s %9s'):format(1, {}, type)", "table 1% table  function");
    expect_result("return tostring(setmetatable({}, { __tostring = function() return 'mine' end }))", "mine");
    expect_result("local t = { 'b1', 'a1', 'b2', 'c1', 'a2', 'b3', 'a3' } "
                  "table.sort(t, function(x, y) return x:byte() < y:byte() end) return table.concat(t)",
                  "a1a2a3b1b2b3c1");
    expect_result("local t = {} for i = 1, 1000 do t[i] = i * 7 % 1000 end table.sort(t) "
                  "for i = 1, 1000 do assert(t[i] == i - 1) end return 'sorted'",
                  "sorted");
}

static void a_sort_that_fails_loses_no_item(void **state) {
    (void)state;
    expect_result("local t = { 3, 4, 1, 2 } "
                  "assert(not pcall(table.sort, t, function(a, b) assert(a + b ~= 5) return a < b end)) "
                  "table.sort(t) return table.concat(t)",
                  "1234");
}

static void a_call_leaves_nothing_behind(void **state) {
    (void)state;
    struct error err;
    struct policy *policy =
        load_messages(&err, "local count, cache, shipped = 0, {}, require('default.budgets')\n"
                            "return { over_budget = function(fail)\n"
                            "  count, cache[#cache + 1] = count + 1, true\n"
                            "  for _, t in ipairs({ _G, string, settings, shipped, json.null, getmetatable('') }) do\n"
                            "    t.calls = (t.calls or 0) + 1\n"
                            "    count = count + t.calls\n"
                            "  end\n"
                            "  while fail do end\n"
                            "  return count .. ' ' .. #cache\n"
                            "end }");
    assert_non_null(policy);
    expect_text(policy, "7 1");
    expect_text(policy, "7 1");
    assert_false(trip(policy, &err));
    expect_text(policy, "7 1");
    policy_free(policy);
}

static void garbage_does_not_count_against_the_cap(void **state) {
    (void)state;
    expect_result("local s = ('x'):rep(1 << 16) for i = 1, 512 do local _ = s .. i end return 'fine'", "fine");
}

static void what_a_load_keeps_among_its_garbage_survives_calls(void **state) {
    (void)state;
    struct error err;
    struct policy *policy =
        load_messages(&err, "local kept, junk = {}, {}\n"
                            "for i = 1, 300 do kept[i], junk[i] = { i }, ('x'):rep(20):rep(i) end\n"
                            "junk = nil\n"
                            "return { over_budget = function()\n"
                            "  local sum = 0\n"
                            "  for i = 1, 300 do sum, kept[i] = sum + kept[i][1], ('y'):rep(20):rep(i) end\n"
                            "  return tostring(sum)\n"
                            "end }");
    assert_non_null(policy);
    for (int i = 0; i < 3; i++)
        expect_text(policy, "45150");
    policy_free(policy);
}

static void each_call_has_its_own_allowance(void **state) {
    (void)state;
    struct policy *policy = load_fault("");
    for (int64_t until_ms = cpu_ms() + 150; cpu_ms() < until_ms;)
        expect_text(policy, "fine");
    assert_true(policy_spent_us(policy) > 0);
    policy_free(policy);
}

static void a_forked_process_is_guarded_too(void **state) {
    (void)state;
    struct policy *policy = load_fault("while true do end");
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        struct error err;
        alarm(60);
        _exit(!trip(policy, &err) && strstr(err.text, TIME) ? 0 : 1);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    policy_free(policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_faulty_call_is_stopped_and_the_policy_lives_on),
        cmocka_unit_test(a_faulty_load_is_stopped_and_other_policies_live_on),
        cmocka_unit_test(deeply_nested_source_is_an_error),
        cmocka_unit_test(only_listed_names_exist),
        cmocka_unit_test(print_does_not_look_at_its_arguments),
        cmocka_unit_test(results_do_not_depend_on_the_process),
        cmocka_unit_test(a_sort_that_fails_loses_no_item),
        cmocka_unit_test(a_call_leaves_nothing_behind),
        cmocka_unit_test(garbage_does_not_count_against_the_cap),
        cmocka_unit_test(what_a_load_keeps_among_its_garbage_survives_calls),
        cmocka_unit_test(each_call_has_its_own_allowance),
        cmocka_unit_test(a_forked_process_is_guarded_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
