#include <stdlib.h>

#include "base/json_scan.h"
#include "tests/support/cluster.h"

static const char *printed(const cJSON *tree) {
    struct buf out = {0};
    json_put_tree(&out, tree);
    const char *text = text_of("%s", buf_text(&out));
    buf_free(&out);
    return text;
}

static const char SAMPLE[] = "{\r\n\t\"plain\": \"a text of more than one word\",\n            \"es\\\"c\": "
                             "\"\\u00e9\\u20ac\\b\\f\\n\\r\\t\\/\\\\\","
                             "\"n\": [0, 12, -3, 1.5e3, 12345678901, true, false, null, {}, [ ], [{\"\": \"]\"}]]\n}";

/* NULL if cJSON refuses it. */
static const char *as_cjson_reads(const char *text, size_t length) {
    cJSON *tree = cJSON_ParseWithLength(text, length);
    const char *shown = tree ? printed(tree) : NULL;
    cJSON_Delete(tree);
    return shown;
}

static void the_tree_is_the_one_that_cjson_builds(void **state) {
    (void)state;
    struct json_scan scan = {SAMPLE, SAMPLE + strlen(SAMPLE), .line = 1}, skipping = scan;
    const cJSON *tree = json_scan_tree(&scan, test_arena());
    expect_text("tree", printed(tree), as_cjson_reads(SAMPLE, strlen(SAMPLE)));
    json_scan_pass(&skipping, json_value_length(&skipping));
    assert_ptr_equal(scan.at, scan.end);
    assert_ptr_equal(skipping.at, scan.end);
    assert_int_equal(scan.line, 4);
    assert_int_equal(skipping.line, 4);
    assert_int_equal(json_line(tree), 1);
    assert_int_equal(json_line(cJSON_GetArrayItem(json_get(tree, "n"), 8)), 3);
}

/* Each text is on the heap with no terminator, so that reading past it is caught. */
static void damaged_text_is_read_as_cjson_reads_it(void **state) {
    (void)state;
    static const char damage[] = "{}[]\",:\\ \n0-e.tx\0\x80";
    uint64_t random = 1;
    for (int round = 0; round < 20000; round++) {
        size_t length = round % 2 ? sizeof SAMPLE - 1 : (size_t)random_between(&random, 1, sizeof SAMPLE - 1);
        char *text = malloc(length);
        assert_non_null(text);
        memcpy(text, SAMPLE, length);
        text[random_next(&random) % length] = damage[random_next(&random) % sizeof damage];
        struct arena arena = {0};
        struct json_scan scan = {text, text + length, .line = 1}, skipping = scan;
        const cJSON *tree = json_scan_tree(&scan, &arena);
        /* cJSON takes a NUL for white space, and a \u with other than four hexadecimal digits for a NUL. */
        if (tree || !(memchr(text, 0, length) || (scan.fault < scan.end && *scan.fault == '\\')))
            expect_text("tree", tree ? printed(tree) : NULL, as_cjson_reads(text, length));
        json_scan_space(&skipping);
        json_scan_pass(&skipping, json_value_length(&skipping));
        if (cJSON_IsObject(tree))
            assert_true(skipping.at == scan.at && skipping.line == scan.line);
        arena_free(&arena);
        free(text);
    }
}

static void a_value_that_may_be_cut_short_has_no_length(void **state) {
    (void)state;
    static const struct {
        const char *text;
        size_t length;
    } cases[] = {{"12", 0},     {"12,", 2}, {"\"a\\\"", 0}, {"\"a\\\"\":", 5}, {"[[]", 0}, {"[[]]]", 4},
                 {"{\"}\"", 0}, {"]", 0},   {"", 0}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct json_scan scan = {cases[i].text, .end = strchr(cases[i].text, 0)};
        expect_number(cases[i].text, (int64_t)json_value_length(&scan), (int64_t)cases[i].length);
    }
}

static void a_byte_order_mark_is_passed_only_at_the_start(void **state) {
    (void)state;
    static const char first[] = "\xef\xbb\xbf[true]", inside[] = "[\xef\xbb\xbftrue]";
    expect_text("tree", printed(json_parse(test_arena(), first, strlen(first), NULL)), "[true]");
    assert_null(json_parse(test_arena(), inside, strlen(inside), NULL));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CLUSTER_TEST(the_tree_is_the_one_that_cjson_builds),
        CLUSTER_TEST(damaged_text_is_read_as_cjson_reads_it),
        CLUSTER_TEST(a_value_that_may_be_cut_short_has_no_length),
        CLUSTER_TEST(a_byte_order_mark_is_passed_only_at_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
