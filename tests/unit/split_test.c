#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "sync/split.h"

typedef enum split_result splitter(struct split *, struct span *, struct span *, struct error *);

/* Each piece in <>, then the envelope or the error. Inputs are exact copies, so that reading past one is caught. */
static void cut_up(splitter *next, const char *text, size_t first, size_t rest, struct buf *out) {
    struct split split = {0};
    struct error err;
    enum split_result result = SPLIT_NEED_MORE;
    buf_clear(out);
    for (size_t left = strlen(text), size = first; left && result != SPLIT_FAILED; size = rest) {
        size = size < left ? size : left;
        char *copy = memcpy(malloc(size), text, size);
        struct span input = {copy, size}, piece;
        while ((result = next(&split, &input, &piece, &err)) == SPLIT_PIECE)
            buf_printf(out, "<%.*s>", (int)piece.length, piece.bytes);
        free(copy);
        text += size;
        left -= size;
    }
    buf_puts(out, result == SPLIT_FAILED ? err.text : split_inside_piece(&split) ? "cut" : buf_text(&split.envelope));
    split_free(&split);
}

static void expect_at_every_cut(splitter *next, const char *text, const char *want) {
    struct buf got = {0};
    for (size_t first = 1; first <= strlen(text); first++) {
        for (size_t rest = 1; rest <= strlen(text); rest++) {
            cut_up(next, text, first, rest, &got);
            assert_string_equal(buf_text(&got), want);
        }
    }
    buf_free(&got);
}

static void items_are_found_whatever_the_order_of_keys(void **state) {
    (void)state;
    expect_at_every_cut(split_item, "{\"metadata\":{\"a\":1},\"items\":[{\"b\":[{}]},{}]}\n",
                        "<{\"b\":[{}]}><{}>{\"metadata\":{\"a\":1},\"items\":[]}\n");
    expect_at_every_cut(split_item, "{ \"items\" :\r\n[ {\"b\":2} ,\t{} ],\"metadata\":{}}",
                        "<{\"b\":2}><{}>{ \"items\" :\r\n[],\"metadata\":{}}");
    expect_at_every_cut(split_item, "{\"items\":[]}", "{\"items\":[]}");
}

static void brackets_and_escapes_in_strings_are_text(void **state) {
    (void)state;
    expect_at_every_cut(split_item, "{\"a\":\"\\\"[\\\\\",\"items\":[{\"}\":\"\\\"}]\"},{\"\\\\\":\"\\\\\\\"{\"}]}",
                        "<{\"}\":\"\\\"}]\"}><{\"\\\\\":\"\\\\\\\"{\"}>{\"a\":\"\\\"[\\\\\",\"items\":[]}");
}

static void only_the_top_level_items_are_cut(void **state) {
    (void)state;
    const char *text = "{\"a\":{\"items\":[{}]},\"b\\\"items\":[{}],\"myitems\":[{}]}";
    expect_at_every_cut(split_item, text, text);
}

static void items_must_be_objects_with_commas(void **state) {
    (void)state;
    expect_at_every_cut(split_item, "{\"items\":[1]}",
                        "not a list: its items are not objects with commas between them");
    expect_at_every_cut(split_item, "{\"items\":[{}{}]}",
                        "<{}>not a list: its items are not objects with commas between them");
    expect_at_every_cut(split_item, "{\"items\":[{},{\"a\"", "<{}>cut");
}

static void lines_are_whole_and_blank_ones_are_skipped(void **state) {
    (void)state;
    expect_at_every_cut(split_line, "{\"a\": 1}\n\r\n{}\r\n\n", "<{\"a\": 1}\n><{}\r\n>");
    expect_at_every_cut(split_line, "{}\n{\"a", "<{}\n>cut");
}

static void sizes_are_capped(void **state) {
    (void)state;
    struct buf text = {0}, got = {0};
    buf_printf(&text, "{\"items\":[{%*s}]}", SPLIT_MAX_PIECE - 2, "");
    cut_up(split_item, text.data, 65536, 65536, &got);
    assert_true(str_ends(got.data, " }>{\"items\":[]}"));
    buf_clear(&text);
    buf_printf(&text, "{\"items\":[{%*s}]}", SPLIT_MAX_PIECE - 1, "");
    cut_up(split_item, text.data, 65536, 65536, &got);
    assert_string_equal(got.data, "an object is larger than 24 MiB");
    cut_up(split_line, text.data, 65536, 65536, &got);
    assert_string_equal(got.data, "an object is larger than 24 MiB");
    text.data[2] = 'x';
    cut_up(split_item, text.data, 65536, 65536, &got);
    assert_string_equal(got.data, "not a list: it has more than 64 KiB beside its items");
    buf_free(&text);
    buf_free(&got);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_are_found_whatever_the_order_of_keys),
        cmocka_unit_test(brackets_and_escapes_in_strings_are_text),
        cmocka_unit_test(only_the_top_level_items_are_cut),
        cmocka_unit_test(items_must_be_objects_with_commas),
        cmocka_unit_test(lines_are_whole_and_blank_ones_are_skipped),
        cmocka_unit_test(sizes_are_capped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
