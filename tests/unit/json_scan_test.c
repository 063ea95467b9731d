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

static const char SAMPLE[] =
    "{\r\n\t\"plain\": \"a text of more than one word\",\n            \"es\\\"c\": \"\\u00e9\\u0000\\\\\","
    "\"n\": [0, 12, -3, 1.5e3, 12345678901, true, false, null, {}, [ ], [{\"\": \"]\"}]]\n}";

static void the_tree_is_the_parsers(void **state) {
    (void)state;
    struct json_scan scan = {SAMPLE, SAMPLE + strlen(SAMPLE), 1}, skipping = scan;
    expect_text("tree", printed(json_scan_tree(&scan, test_arena())),
                printed(json_parse_general(test_arena(), SAMPLE, strlen(SAMPLE), NULL)));
    assert_true(json_scan_value(&skipping, NULL));
    assert_ptr_equal(scan.at, scan.end);
    assert_ptr_equal(skipping.at, scan.end);
    assert_int_equal(scan.line, 4);
    assert_int_equal(skipping.line, 4);
}

/* Each text is on the heap with no terminator, so that reading past it is caught. */
static void damaged_text_is_read_as_the_parser_does_or_not_at_all(void **state) {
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
        struct json_scan scan = {text, text + length, 1}, skipping = scan;
        const cJSON *tree = json_scan_tree(&scan, &arena);
        bool skipped = json_scan_value(&skipping, NULL);
        if (tree && cJSON_IsObject(tree)) {
            expect_text("tree", printed(tree),
                        printed(json_parse_general(&arena, text, (size_t)(scan.at - text), NULL)));
            assert_true(skipped && skipping.at == scan.at);
        }
        arena_free(&arena);
        free(text);
    }
}

static void long_numbers_and_deep_nesting_are_left_to_the_parser(void **state) {
    (void)state;
    char deep[2 * (JSON_MAX_DEPTH + 1) + 1] = "";
    memset(deep, '[', JSON_MAX_DEPTH + 1);
    memset(deep + JSON_MAX_DEPTH + 1, ']', JSON_MAX_DEPTH + 1);
    const char *texts[] = {"[9007199254740993]", deep};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct json_scan scan = {texts[i], texts[i] + strlen(texts[i]), 1};
        assert_null(json_scan_tree(&scan, test_arena()));
        assert_ptr_equal(scan.at, texts[i]);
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
        CLUSTER_TEST(the_tree_is_the_parsers),
        CLUSTER_TEST(damaged_text_is_read_as_the_parser_does_or_not_at_all),
        CLUSTER_TEST(long_numbers_and_deep_nesting_are_left_to_the_parser),
        CLUSTER_TEST(a_byte_order_mark_is_passed_only_at_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
