#include "base/json.h"
#include "tests/support/cluster.h"

#define REPLACEMENT "\xef\xbf\xbd"

static const cJSON *parse(const char *text, struct error *err) {
    return json_parse(test_arena(), text, strlen(text), err);
}

static void only_one_whole_value_is_read(void **state) {
    (void)state;
    static const struct {
        const char *text, *cause;
    } cases[] = {
        {"", "empty"},         {"  ", "not JSON"},    {"{\"a\":", "cut short"},  {"\"open", "cut short"},
        {"\"\\", "cut short"}, {"[1,]", "malformed"}, {"{} {}", "text follows"}, {"[]x", "text follows"},
    };
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        expect_number(cases[i].text, parse(cases[i].text, &err) != NULL, false);
        expect_part(cases[i].text, err.text, cases[i].cause);
    }
    assert_null(json_parse(test_arena(), "{}\0{}", 5, &err));
    assert_non_null(json_parse(test_arena(), (const char[]){'{', '}'}, 2, &err));
    assert_string_equal(json_shown(parse("\xef\xbb\xbf{\r\n\"a\": 1\r\n}\r\n", NULL)), "{'a':1}");
}

static const char *nested(size_t depth) {
    struct buf text = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        buf_putc(&text, i < depth ? '[' : ']');
    return text_taken(&text);
}

static void nesting_stops_at_128(void **state) {
    (void)state;
    struct error err;
    assert_non_null(parse(nested(128), &err));
    assert_non_null(parse(text_of("%.128s1%s", nested(128), nested(128) + 128), &err));
    assert_null(parse(text_of("%.129s1%s", nested(129), nested(129) + 129), &err));
    expect_part("129", err.text, "128 deep");
    assert_null(parse(nested(129), &err));
    assert_null(parse(nested(100000), &err));
    assert_non_null(parse(text_of("[\"\\\"%s\"]", nested(200)), &err));
}

static void a_stored_object_loses_only_what_is_too_deep(void **state) {
    (void)state;
    const char *text = requoted(text_of("{'deep':%s,'after':'kept'}", nested(2000)));
    const cJSON *tree = json_parse_pruned(test_arena(), text, strlen(text), NULL);
    expect_text("after", json_text(tree, "after"), "kept");
    expect_text("deep", json_shown(json_get(tree, "deep")), text_of("%.127snull%s", nested(127), nested(127) + 127));
}

static void an_escaped_nul_cuts_no_string_short(void **state) {
    (void)state;
    const cJSON *tree = json_of("{'name\\u0000x':'a','nul':'a\\u0000b','backslash':'a\\\\u0000b'}");
    assert_null(json_get(tree, "name"));
    assert_string_equal(json_text(tree, "nul"), "a" REPLACEMENT "b");
    assert_string_equal(json_text(tree, "backslash"), "a\\u0000b");
}

/* The API server passes a ResourceClaim's opaque parameters on as they were written. */
static void what_the_api_server_stores_is_read(void **state) {
    (void)state;
    static const struct {
        const char *text, *want;
    } cases[] = {
        {"'\\ud800'", REPLACEMENT},
        {"'\\uDC00x'", REPLACEMENT "x"},
        {"'\\ud83d\\u0041'", REPLACEMENT "A"},
        {"'\\ud83d\\ud83d\\ude00\\ude00'", REPLACEMENT "😀" REPLACEMENT},
        {"'\\\\ud800\\ud800'", "\\ud800" REPLACEMENT},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        expect_text(cases[i].text, cJSON_GetStringValue(parse(requoted(cases[i].text), NULL)), cases[i].want);

    const char *zeros = text_of("%070d", 0);
    const cJSON *tree =
        parse(requoted(text_of("{'half':'\\ud800','big':-1%s,'fine':0.5%s,'text':'1%s','n':9007199254740993}", zeros,
                               zeros, zeros)),
              NULL);
    expect_text("fine", json_shown(json_get(tree, "fine")), "0.5");
    assert_true(cJSON_GetNumberValue(json_get(tree, "big")) == -1e70);
    assert_string_equal(json_text(tree, "text"), text_of("1%s", zeros));
    assert_int_equal(json_integer(tree, "n", 0), 9007199254740993);
    assert_null(parse(text_of("[1%s-]", zeros), NULL));
    assert_null(parse("\"\\ud80", NULL));
}

static void getters_want_the_exact_key_and_type(void **state) {
    (void)state;
    const cJSON *tree = json_of("{'a':{'bc':'text','n':5000000000,'yes':true,'word':'true','list':[1,2]},'x.y':1}");
    assert_string_equal(json_text(tree, "a.bc"), "text");
    assert_null(json_text(tree, "a.b"));
    assert_null(json_text(tree, "a.BC"));
    assert_null(json_text(tree, "a.n"));
    assert_null(json_at(tree, "a.list.x"));
    assert_null(json_get(json_at(tree, "a.list"), "x"));
    assert_null(json_at(NULL, "a"));
    assert_non_null(json_get(tree, "x.y"));
    assert_true(json_true(tree, "a.yes"));
    assert_false(json_true(tree, "a.word"));
    assert_null(json_map(tree, "a.list"));
    assert_null(json_list(tree, "a"));
    assert_int_equal(json_count(json_list(tree, "a.list")), 2);
    assert_int_equal(json_integer(tree, "a.n", -1), 5000000000);
    assert_int_equal(json_integer(tree, "a.bc", -1), -1);
    assert_int_equal(json_integer(json_of("{'n':1e300}"), "n", -1), -1);
}

static void written_text_reads_back_as_valid_text(void **state) {
    (void)state;
    static const struct {
        const char *name, *text, *want;
    } cases[] = {
        {"none", NULL, ""},
        {"quotes", "\",\"x\":\"\\", "\",\"x\":\"\\"},
        {"controls", "\n\r\t\x01\x1b[2J", "\n\r\t\x01\x1b[2J"},
        {"UTF-8", "é€😀", "é€😀"},
        {"Latin-1", "caf\xe9!", "caf" REPLACEMENT "!"},
        {"cut short", "x\xe2", "x" REPLACEMENT},
        {"overlong", "\xc0\xaf", REPLACEMENT REPLACEMENT},
        {"a surrogate", "\xed\xa0\x80", REPLACEMENT REPLACEMENT REPLACEMENT},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct buf out = {0};
        json_put_text(&out, cases[i].text);
        const char *written = text_taken(&out);
        expect_text(cases[i].name, strpbrk(written, "\n\r\t\x01\x1b"), NULL);
        expect_text(cases[i].name, cJSON_GetStringValue(parse(written, NULL)), cases[i].want);
    }
}

static void members_get_commas_only_between_them(void **state) {
    (void)state;
    struct buf out = {0};
    buf_putc(&out, '{');
    json_put_member(&out, "absent", NULL);
    json_put_member(&out, "a", "{");
    json_put_integer(&out, "b", INT64_MIN);
    json_put_key(&out, "c");
    json_put_tree(&out, json_of("[ null, true, 0.5, 7E900, -1e400, {}, [] ]"));
    assert_string_equal(text_taken(&out),
                        requoted("{'a':'{','b':-9223372036854775808,'c':[null,true,0.5,1e999,-1e999,{},[]]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(only_one_whole_value_is_read),
        CLUSTER_TEST(nesting_stops_at_128),
        CLUSTER_TEST(a_stored_object_loses_only_what_is_too_deep),
        CLUSTER_TEST(an_escaped_nul_cuts_no_string_short),
        CLUSTER_TEST(what_the_api_server_stores_is_read),
        CLUSTER_TEST(getters_want_the_exact_key_and_type),
        CLUSTER_TEST(written_text_reads_back_as_valid_text),
        CLUSTER_TEST(members_get_commas_only_between_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
