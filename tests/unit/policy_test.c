#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "lua/policy.h"

#define FILES(...) ((struct labels){(struct label[]){__VA_ARGS__}, ARRAY_LEN(((struct label[]){__VA_ARGS__}))})

static struct policy *must_load(struct policy_source source) {
    struct error err;
    struct policy *policy = policy_load(&source, &err);
    if (!policy)
        fail_msg("%s", err.text);
    return policy;
}

static void expect_load_error(struct labels files, const char *want) {
    struct error err;
    assert_null(policy_load(&(struct policy_source){.files = files}, &err));
    assert_string_equal(err.text, want);
}

/* Each asks one function and writes its answer as text. */
typedef bool question(struct policy *policy, const struct value *argument, struct buf *out, struct error *err);

static bool ask_parent(struct policy *policy, const struct value *argument, struct buf *out, struct error *err) {
    char parent[SUBDOMAIN_MAX + 1];
    bool ok = policy_parent(policy, argument, parent, err);
    buf_puts(out, parent);
    return ok;
}

static bool ask_limits(struct policy *policy, const struct value *argument, struct buf *out, struct error *err) {
    struct arena arena = {0};
    struct allowance got;
    bool ok = policy_limits(policy, argument, NULL, &arena, &got, err);
    for (size_t i = 0; i < got.limits.count; i++)
        buf_printf(out, "%s=%" PRId64 " ", got.limits.items[i].key, got.limits.items[i].milli);
    buf_puts(out, str_or(enforcement_name(got.enforcement), "unset"));
    arena_free(&arena);
    return ok;
}

/* About a device's taint. */
static bool ask_tolerates(struct policy *policy, const struct value *argument, struct buf *out, struct error *err) {
    bool tolerated;
    bool ok =
        policy_tolerates(policy, NULL, argument, &VALUE_TABLE(NULL, VALUE_TEXT("kind", "device")), &tolerated, err);
    buf_puts(out, tolerated ? "yes" : "no");
    return ok;
}

static bool ask_message(struct policy *policy, const struct value *argument, struct buf *out, struct error *err) {
    return policy_message(policy, "over_budget", argument, out, err);
}

static bool ask_review(struct policy *policy, const struct value *argument, struct buf *out, struct error *err) {
    static const char *const names[] = {
        [POLICY_ADMITS] = "none", [POLICY_WARNS] = "/warn", [POLICY_REFUSES] = "/refuse"};
    enum policy_result said;
    bool ok = policy_review(policy, argument, &said, out, err);
    buf_puts(out, names[said]);
    return ok;
}

/* `want` is the whole answer, or the start of an error. */
static void expect_answer(struct policy *policy, question *ask, const struct value *argument, const char *want) {
    struct error err;
    struct buf out = {0};
    if (ask(policy, argument, &out, &err))
        assert_string_equal(buf_text(&out), want);
    else if (!strstr(want, ".lua:") || !str_starts(err.text, want))
        fail_msg("got \"%s\", want \"%s\"", err.text, want);
    buf_free(&out);
}

struct example {
    const char *code, *want;
};

/* The function is defined on line 2, its argument is `a`, and its body is on line 3. */
static void expect_answers(const char *file, const char *function, question *ask, const struct value *argument,
                           const struct example *examples) {
    for (const struct example *example = examples; example->code; example++) {
        char text[1024];
        snprintf(text, sizeof text, "return {\n%s = function(a)\n%s\nend }", function, example->code);
        struct policy *policy = must_load((struct policy_source){.files = FILES({file, text})});
        expect_answer(policy, ask, argument, example->want);
        policy_free(policy);
    }
}

static void parent_is_nil_or_a_name(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"return 'research'", "research"},
        {"", ""},
        {"return 'Research'", "budgets.lua:2: parent must return nil or a tenant's name"},
        {"return ''", "budgets.lua:2: parent must return"},
        {"return 'a\\0b'", "budgets.lua:2: parent must return"},
        {"return ('a'):rep(254)", "budgets.lua:2: parent must return"},
        {"return 7", "budgets.lua:2: parent must return"},
        {"return require('default.budgets').parent()", "default/budgets.lua:"},
        {0},
    };
    expect_answers("budgets.lua", "parent", ask_parent, NULL, examples);
}

static void limits_are_sorted_checked_and_rounded_down(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"return {}", "unset"},
        {"return { total = 0.29, h100 = 8, a100 = '500m', b200 = 0 }", "a100=500 b200=0 h100=8000 total=290 unset"},
        {"return { a = 2 / 3, b = '0.0019', c = 1e-9, d = -0.0 }", "a=666 b=1 c=0 d=0 unset"},
        {"return { h100 = 1 }, { enforcement = 'Warn' }", "h100=1000 Warn"},
        {"return {}, {}", "unset"},
        {"", "budgets.lua:2: limits must return a table ({} for no limits), not nil"},
        {"return { h100 = -1 }", "budgets.lua:2: limits returned a bad limit for h100: -1 is negative"},
        {"return { h100 = 0 / 0 }", "budgets.lua:2: limits returned a bad limit for h100: want a finite number"},
        {"return { h100 = math.huge }", "budgets.lua:2: limits returned a bad limit for h100: want a finite number"},
        {"return { h100 = math.maxinteger }", "budgets.lua:2: limits returned a bad limit for h100: 92233"},
        {"return { h100 = 'two' }", "budgets.lua:2: limits returned a bad limit for h100: want a quantity"},
        {"return { h100 = false }", "budgets.lua:2: limits returned a bad limit for h100: want a number or a"},
        {"return { 8 }", "budgets.lua:2: limits returned a key that is not a name: 1"},
        {"return { ['h100\\0'] = 1 }", "budgets.lua:2: limits returned a key that is not a name"},
        {"return { ['H 100'] = 1 }", "budgets.lua:2: limits returned a bad key: "},
        {"return setmetatable({}, { __index = { h100 = 1 } })", "budgets.lua:2: limits must return a plain table"},
        {"local t = {} for i = 1, 257 do t['c' .. i] = 1 end return t",
         "budgets.lua:2: limits returned 257 keys, and the most is 256"},
        {"return {}, 'Warn'", "budgets.lua:2: the second result of limits must be nil or a table, not \"Warn\""},
        {"return {}, { days = {} }", "budgets.lua:2: the second result of limits takes only enforcement, hours, "
                                     "whenFull, guaranteed, preemptible, maxRuntime, perUser and spend, "
                                     "not \"days\""},
        {"return {}, { enforcement = 'warn' }", "budgets.lua:2: enforcement must be \"Deny\", \"Warn\" or \"Audit\""},
        {0},
    };
    expect_answers("budgets.lua", "limits", ask_limits, NULL, examples);
}

static void tolerates_is_a_boolean(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"return a == nil", "yes"},
        {"return false", "no"},
        {"return a and a.name == 'h100'", "no"},
        {"return 'no'", "taints.lua:2: tolerates must return true or false, not \"no\""},
        {0},
    };
    expect_answers("taints.lua", "tolerates", ask_tolerates, NULL, examples);
}

static void review_is_nothing_or_a_word_with_a_text(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"", "none"},
        {"return 'warn', 'large'", "large/warn"},
        {"return 'refuse', 'too large'", "too large/refuse"},
        {"return 'deny', 'x'", "admission.lua:2: review must return nothing, \"warn\" or \"refuse\", not \"deny\""},
        {"return false", "admission.lua:2: review must return"},
        {"return nil, 'too large'", "admission.lua:2: review returned a text without"},
        {"return 'refuse'", "admission.lua:2: the second result of review must be a string that is not empty, not nil"},
        {0},
    };
    expect_answers("admission.lua", "review", ask_review, NULL, examples);
}

static void a_text_is_made_printable_and_cut_between_characters(void **state) {
    (void)state;
    char long_text[POLICY_TEXT_MAX] = {0};
    memset(long_text, 'x', POLICY_TEXT_MAX - 1);
    const struct example examples[] = {
        {"return 'a\\r\\nb\\t\\0\\27\\127\\u{9b}c\\255\\u{e9}'", "a \nb     c?\xc3\xa9"},
        {"return ('x'):rep(2047) .. '\\u{e9}'", long_text},
        {"return ''", "messages.lua:2: a message must be a string that is not empty"},
        {"return {}", "messages.lua:2: a message must be a string that is not empty, not a table"},
        {0},
    };
    expect_answers("messages.lua", "over_budget", ask_message, NULL, examples);
}

static void values_arrive_as_lua_values(void **state) {
    (void)state;
    struct limit limit = {"h100", 2500};
    struct value value = VALUE_TABLE(
        NULL, VALUE_AMOUNT("whole", 8000), VALUE_AMOUNT("part", 290), VALUE_TEXT("absent", NULL),
        VALUE_INTEGER("twice", 1), VALUE_INTEGER("twice", 2), VALUE_LIMITS("limits", ((struct limits){&limit, 1})),
        VALUE_TABLE("list", VALUE_TEXT(NULL, "x"), VALUE_TEXT(NULL, "y")), VALUE_JSON("json", NULL),
        VALUE_OVERLAY("labels", FILES({"a", "1"}, {"b", "2"}), FILES({"b", "3"})));
    static const struct example examples[] = {
        {"return a.whole .. ' ' .. a.part .. ' ' .. a.twice .. ' ' .. a.limits.h100", "8 0.29 2 2.5"},
        {"return type(a.absent) .. type(a.json)", "nilnil"},
        {"return table.concat(a.list) .. a.labels.a .. a.labels.b", "xy13"},
        {0},
    };
    expect_answers("messages.lua", "over_budget", ask_message, &value, examples);
}

static void json_reads_as_plain_tables(void **state) {
    (void)state;
    static const char text[] = "{\"list\":[\"b\",\"a\"],\"map\":{\"z\":1,\"y\":2.5,\"z\":9},\"no\":false,"
                               "\"o\":{},\"l\":[],\"n\":null,\"gaps\":[null,1],\"big\":1e300}";
    struct arena arena = {0};
    const cJSON *json = json_parse(&arena, text, strlen(text), NULL);
    static const struct example examples[] = {
        {"return type(a) .. #a.list .. #a.gaps .. #a.l", "table220"},
        {"local s = '' for k, v in pairs(a.map) do s = s .. k .. v end return s", "y2.5z1"},
        {"local s = '' for i, v in ipairs(a.list) do s = s .. i .. v end return s", "1b2a"},
        {"return next(a.map) .. rawget(a, 'list')[1] .. rawlen(a.gaps) .. tostring(getmetatable(a.o))", "yb2nil"},
        {"table.sort(a.list) return table.concat(a.list)", "ab"},
        {"a.map.x = 0 table.insert(a.list, 'c') return a.map.x .. a.map.z .. table.concat(a.list)", "01bac"},
        {"return json.type(a.o) .. json.type(a.l) .. json.type(a.n) .. json.type(a.absent) .. json.type({})",
         "objectarraynullniltable"},
        {"return tostring(a.n == json.null and a.o == a.o and a.no == false and a.n.deeper == nil)", "true"},
        {"return tostring(a.big)", "1e+300"},
        {0},
    };
    expect_answers("messages.lua", "over_budget", ask_message, &VALUE_JSON(NULL, json), examples);
    arena_free(&arena);
}

static void json_that_is_not_read_costs_nothing(void **state) {
    (void)state;
    struct buf text = {0};
    buf_puts(&text, "{\"name\":\"small\",\"huge\":[\"");
    while (text.length < 17 << 20)
        buf_puts(&text, "more than the sandbox can hold, more than the sandbox can hold, ");
    buf_puts(&text, "\"]}");
    struct arena arena = {0};
    const cJSON *json = json_parse(&arena, text.data, text.length, NULL);
    static const struct example examples[] = {
        {"return a.name", "small"},
        {"return a.huge[1]", "messages.lua:3: stopped at the limit of 16 MiB of memory"},
        {0},
    };
    expect_answers("messages.lua", "over_budget", ask_message, &VALUE_JSON(NULL, json), examples);
    arena_free(&arena);
    buf_free(&text);
}

static void settings_outlive_their_json(void **state) {
    (void)state;
    static const char text[] = "{\"lab\":{\"limits\":{\"total\":2}},\"cozystack\":\"no\"}";
    struct arena arena = {0};
    struct policy *policy = must_load((struct policy_source){
        .files = FILES({"budgets.lua", "return { limits = function() assert(settings.cozystack == true) "
                                       "return settings.lab.limits end }"}),
        .settings = json_parse(&arena, text, strlen(text), NULL),
        .cozystack = true,
    });
    arena_free(&arena);
    expect_answer(policy, ask_limits, NULL, "total=2000 unset");
    policy_free(policy);
}

static void the_shipped_parent_follows_cozystack_names(void **state) {
    (void)state;
    static const struct label cases[] = {
        {"tenant-a-b-c", "tenant-a-b"},
        {"tenant-a-b", "tenant-a"},
        {"tenant-a", "tenant-root"},
        {"tenant-root", ""},
        {"tenant", ""},
        {"my-tenant-a", ""},
        {"tenant-a--b", "tenant-a"},
    };
    struct policy *policy = must_load((struct policy_source){.cozystack = true});
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_answer(policy, ask_parent,
                      &VALUE_TABLE(NULL, VALUE_TEXT("name", cases[i].key), VALUE_ITEMS("labels", NULL, 0)),
                      cases[i].value);
    policy_free(policy);
}

static void the_shipped_rule_blocks_a_device_on_two_effects(void **state) {
    (void)state;
    static const struct label cases[] = {{"NoSchedule", "no"}, {"NoExecute", "no"}, {"None", "yes"}, {"Later", "yes"}};
    struct policy *policy = must_load((struct policy_source){.files = policy_starter_files()});
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_answer(
            policy, ask_tolerates,
            &VALUE_TABLE(NULL, VALUE_TEXT("key", "node.kubernetes.io/not-ready"), VALUE_TEXT("effect", cases[i].key)),
            cases[i].value);
    policy_free(policy);
}

static void a_missing_file_or_function_is_the_shipped_one(void **state) {
    (void)state;
    struct policy *policy = must_load((struct policy_source){
        .files = FILES({"README.md", "not Lua"}, {"budgets.lua", "return { parent = function() return 'mine' end }"})});
    struct value tenant = VALUE_TABLE(NULL, VALUE_TABLE("release", VALUE_AMOUNT("h100", 2000)));
    expect_answer(policy, ask_parent, &tenant, "mine");
    expect_answer(policy, ask_limits, &tenant, "h100=2000 unset");
    expect_answer(policy, ask_review, NULL, "none");

    struct error err;
    assert_false(policy_message(policy, "absent", NULL, &(struct buf){0}, &err));
    assert_string_equal(err.text, "messages.lua:1: there is no function 'absent'");
    policy_free(policy);
}

static void further_files_can_be_required_at_load_and_in_a_call(void **state) {
    (void)state;
    struct policy *policy = must_load((struct policy_source){
        .files = FILES({"a.lua", "return { name = 'x' }"}, {"b.lua", "runs = (runs or 0) + 1 return runs"},
                       {"budgets.lua", "local a = require('a') assert(a == require('a'))\n"
                                       "return { parent = function() return a.name .. require('b') end }"})});
    expect_answer(policy, ask_parent, NULL, "x1");
    expect_answer(policy, ask_parent, NULL, "x1");
    policy_free(policy);
}

static void a_byte_order_mark_and_crlf_change_nothing(void **state) {
    (void)state;
    struct policy *policy = must_load((struct policy_source){
        .files = FILES({"messages.lua", "\xef\xbb\xbf-- a comment\r\nreturn { over_budget = function(a)\r\n"
                                        "assert(a, 'none')\r\nreturn [[x\r\ny]] end }\r\n"})});
    expect_answer(policy, ask_message, &VALUE_FLAG(NULL, true), "x\ny");
    expect_answer(policy, ask_message, NULL, "messages.lua:3: none");
    policy_free(policy);
}

static void a_mistake_in_a_file_is_a_load_error(void **state) {
    (void)state;
    static const struct example examples[] = {
        {"\nreturn {", "budgets.lua:2: unexpected symbol near <eof>"},
        {"\x1bLuaT", "budgets.lua:1: attempt to load a binary chunk (mode is 't')"},
        {"", "budgets.lua:1: the file must end by returning a table of functions"},
        {"function limits()\nend\n\n", "budgets.lua:2: the file must end by returning a table of functions"},
        {"return {\nlimit = function() end\n}",
         "budgets.lua:2: the returned table has 'limit', which bursar never calls; did you mean limits?"},
        {"return { review = function() end }",
         "budgets.lua:1: the returned table has 'review', which bursar never calls"},
        {"return { function() end }",
         "budgets.lua:1: the returned table has an entry without a name; write { NAME = function }"},
        {"return { limits = { h100 = 8 } }", "budgets.lua:1: 'limits' must be a function written in Lua, not a table"},
        {"return { parent = type }", "budgets.lua:1: 'parent' must be a function written in Lua, not a built-in one"},
        {"return require('default.budget')", "budgets.lua:1: module 'default.budget' not found: the policy has no "
                                             "file default.budget.lua; did you mean default.budgets?"},
        {"return require('budgets')",
         "budgets.lua:1: module 'budgets' has not finished loading: it requires itself, or failed before"},
        {0},
    };
    for (const struct example *example = examples; example->code; example++)
        expect_load_error(FILES({"budgets.lua", example->code}), example->want);

    expect_load_error(FILES({"unused.lua", "\n\n)"}), "unused.lua:3: unexpected symbol near ')'");
    expect_load_error(
        FILES({"budget.lua", "return {}"}),
        "budget.lua:1: bursar never calls this file, and no other requires it; did you mean budgets.lua?");
    expect_load_error(FILES({"default.budgets.lua", "return {}"}),
                      "default.budgets.lua:1: names that start with 'default.' are kept for the shipped rules");
}

static void size_is_capped_by_file_and_in_all(void **state) {
    (void)state;
    static char over[128 * 1024 + 2];
    memset(over, ' ', sizeof over - 1);
    const char *full = over + 1;
    policy_free(must_load(
        (struct policy_source){.files = FILES({"a.lua", full}, {"b.lua", full}, {"c.lua", full}, {"d.lua", full})}));
    expect_load_error(FILES({"a.lua", over}), "a.lua:1: the file has 131073 bytes, and the limit is 128 KiB");
    expect_load_error(FILES({"a.lua", full}, {"b.lua", full}, {"c.lua", full}, {"d.lua", full}, {"e.lua", " "}),
                      "e.lua:1: with this file the policy is over its limit of 512 KiB");
}

static void the_hash_follows_only_lua_names_and_texts(void **state) {
    (void)state;
    struct policy_hash hash = policy_hash_files(FILES({"a.lua", "x"}, {"b.lua", "y"}));
    assert_int_equal(strspn(hash.text, "0123456789abcdef"), 16);
    assert_string_equal(hash.text, policy_hash_files(FILES({"README", "z"}, {"a.lua", "x"}, {"b.lua", "y"})).text);
    assert_string_not_equal(hash.text, policy_hash_files(FILES({"a.lua", "y"}, {"b.lua", "x"})).text);
    assert_string_not_equal(hash.text, policy_hash_files(FILES({"a.lua", "x"}, {"c.lua", "y"})).text);
    hash = policy_hash_files(FILES({"a.lua", "x\ny\n"}));
    assert_string_equal(hash.text, policy_hash_files(FILES({"a.lua", "\xef\xbb\xbfx\r\ny\r\n"})).text);
    assert_string_not_equal(hash.text, policy_hash_files(FILES({"a.lua", "x\n\ny\n"})).text);
}

static void expect_review(struct labels files, bool has_review, const char *answer) {
    struct policy *policy = must_load((struct policy_source){.files = files});
    assert_int_equal(policy_has_review(policy), has_review);
    expect_answer(policy, ask_review, NULL, answer);
    policy_free(policy);
}

static void only_the_shipped_review_and_the_starters_need_no_asking(void **state) {
    (void)state;
    struct label starter = {"admission.lua", labels_get(policy_starter_files(), "admission.lua")};
    expect_review((struct labels){0}, false, "none");
    expect_review(policy_starter_files(), false, "none");
    expect_review(FILES({"admission.lua", "local default = require('default.admission')\n"
                                          "return { review = function() return default and 'warn', 'a' end }"}),
                  true, "a/warn");
    expect_review(FILES(starter, {"budgets.lua", "require('default.admission').review = function()\n"
                                                 "return 'refuse', 'b' end return {}"}),
                  true, "b/refuse");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parent_is_nil_or_a_name),
        cmocka_unit_test(only_the_shipped_review_and_the_starters_need_no_asking),
        cmocka_unit_test(limits_are_sorted_checked_and_rounded_down),
        cmocka_unit_test(tolerates_is_a_boolean),
        cmocka_unit_test(review_is_nothing_or_a_word_with_a_text),
        cmocka_unit_test(a_text_is_made_printable_and_cut_between_characters),
        cmocka_unit_test(values_arrive_as_lua_values),
        cmocka_unit_test(json_reads_as_plain_tables),
        cmocka_unit_test(json_that_is_not_read_costs_nothing),
        cmocka_unit_test(settings_outlive_their_json),
        cmocka_unit_test(the_shipped_parent_follows_cozystack_names),
        cmocka_unit_test(the_shipped_rule_blocks_a_device_on_two_effects),
        cmocka_unit_test(a_missing_file_or_function_is_the_shipped_one),
        cmocka_unit_test(further_files_can_be_required_at_load_and_in_a_call),
        cmocka_unit_test(a_byte_order_mark_and_crlf_change_nothing),
        cmocka_unit_test(a_mistake_in_a_file_is_a_load_error),
        cmocka_unit_test(size_is_capped_by_file_and_in_all),
        cmocka_unit_test(the_hash_follows_only_lua_names_and_texts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
