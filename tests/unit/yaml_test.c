#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "codec/yaml.h"

/* Each document as LINE:JSON, or else the error. */
static void expect(const char *text, const char *want) {
    struct arena arena = {0};
    struct buf got = {0};
    struct error err;
    const struct yaml_document *document;
    if (!yaml_read(&arena, text, strlen(text), &document, &err))
        buf_puts(&got, err.text);
    for (; document; document = document->next) {
        buf_printf(&got, "%s%zu:", got.length ? " " : "", document->line);
        json_put_tree(&got, document->tree);
    }
    if (want)
        assert_string_equal(buf_text(&got), want);
    else
        assert_true(str_starts(buf_text(&got), "1:"));
    buf_free(&got);
    arena_free(&arena);
}

static void plain_scalars_are_typed_as_kubectl_types_them(void **state) {
    (void)state;
    expect("[yes, No, on, OFF, y, n, true, ~, null, tRUE]",
           "1:[true,false,true,false,true,false,true,null,null,\"tRUE\"]");
    expect("[8, -3, +4, 010, 0o17, 0x1F, 0b11, 1_000, 09, 1.5, .5, 1e3, 2.]",
           "1:[8,-3,4,8,15,31,3,1000,9,1.5,0.5,1000,2]");
    expect("[500m, 1.2.3, 0x, 1e, 1e999, --1, _1, 2027-03-01, 12:30, inf, .]",
           "1:[\"500m\",\"1.2.3\",\"0x\",\"1e\",\"1e999\",\"--1\",\"_1\",\"2027-03-01\",\"12:30\",\"inf\",\".\"]");
    expect("on: 1\n0x10: 2\nempty:", "1:{\"true\":1,\"16\":2,\"empty\":null}");
}

static void quotes_blocks_and_tags_override_the_type(void **state) {
    (void)state;
    expect("- '8'\n- \"yes\"\n- ''\n- !!str 8\n- !!int '8'\n- |\n  null\n",
           "1:[\"8\",\"yes\",\"\",\"8\",8,\"null\\n\"]");
    expect("\"a\\0b\"", "1:\"a\xef\xbf\xbd"
                        "b\"");
}

static void documents_carry_their_line_and_empty_ones_are_left_out(void **state) {
    (void)state;
    expect("", "");
    expect("# nothing\n---\n", "");
    expect("a: 1\n---\n# none\n---\n\nb: 2\n", "1:{\"a\":1} 6:{\"b\":2}");
}

static void a_bom_and_crlf_change_nothing(void **state) {
    (void)state;
    expect("\xef\xbb\xbf"
           "a: |\r\n  x\r\n  y\r\n---\r\nb: 2\r\n",
           "1:{\"a\":\"x\\ny\\n\"} 5:{\"b\":2}");
    expect("\xef\xbb\xbf\r\n{\r\n\t\"a\": \"\\ud83d\\ude00\"}\r\n", "2:{\"a\":\"\xf0\x9f\x98\x80\"}");
}

static void aliases_and_merges_expand(void **state) {
    (void)state;
    expect("a: &x [1]\nb: *x\nc: &x 2\nd: [*x, *x]", "1:{\"a\":[1],\"b\":[1],\"c\":2,\"d\":[2,2]}");
    expect("- &x {a: 1, b: 1}\n- {<<: *x, b: 2}\n- {<<: [{a: 3}, *x]}\n- {'<<': 4}\n- *x",
           "1:[{\"a\":1,\"b\":1},{\"a\":1,\"b\":2},{\"b\":1,\"a\":3},{\"<<\":4},{\"a\":1,\"b\":1}]");
}

static void the_last_of_equal_keys_wins_even_if_it_is_merged(void **state) {
    (void)state;
    expect("{a: 1, b: 2, a: 3}", "1:{\"b\":2,\"a\":3}");
    expect("{a: 1, <<: {a: 2}}", "1:{\"a\":2}");
}

static void errors_name_the_line(void **state) {
    (void)state;
    expect("a: 1\nb: c: d\n", "line 2: mapping values are not allowed in this context");
    expect("a: 1\nb: 'open\n\n",
           "line 4: found unexpected end of stream while scanning a quoted scalar that starts on line 2");
    expect("a: 1\n\nb: \xff\n", "line 3: invalid leading UTF-8 octet");
    expect("a: &x 1\n---\nb: *x", "line 3: the alias *x has no complete anchor before it");
    expect("a: &x [*x]", "line 1: the alias *x has no complete anchor before it");
    expect("a: .inf", "line 1: .inf is not a number that JSON has; put it in quotes");
    expect("a: !!int x", "line 1: cannot read this value as !!int");
    expect("[a]: 1", "line 1: a key must be a string, a number or a boolean");
    expect("<<: 1", "line 1: << wants a mapping or a list of mappings");
}

static void an_alias_bomb_is_refused(void **state) {
    (void)state;
    struct buf text = {0};
    buf_puts(&text, "- &a0 [lol]\n");
    for (int i = 1; i < 60; i++)
        buf_printf(&text, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
    expect(text.data, "line 19: aliases expand to more than 16 MiB");
    buf_free(&text);
}

static void nest(struct buf *text, int depth, const char *inner) {
    for (int i = 0; i < 2 * depth; i++)
        buf_printf(text, "%s%c", i == depth ? inner : "", i < depth ? '[' : ']');
}

static void nesting_is_limited_also_through_aliases(void **state) {
    (void)state;
    struct buf text = {0};
    nest(&text, 128, "1");
    expect(text.data, NULL);
    buf_clear(&text);
    nest(&text, 129, "1");
    expect(text.data, "line 1: nested more than 128 deep");
    buf_clear(&text);
    nest(&text, 100000, "1");
    expect(text.data, "line 1: nested more than 128 deep");
    buf_clear(&text);
    buf_puts(&text, "- &x ");
    nest(&text, 64, "1");
    buf_puts(&text, "\n- ");
    nest(&text, 64, "*x");
    expect(text.data, "line 2: nested more than 128 deep");
    buf_free(&text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_scalars_are_typed_as_kubectl_types_them),
        cmocka_unit_test(quotes_blocks_and_tags_override_the_type),
        cmocka_unit_test(documents_carry_their_line_and_empty_ones_are_left_out),
        cmocka_unit_test(a_bom_and_crlf_change_nothing),
        cmocka_unit_test(aliases_and_merges_expand),
        cmocka_unit_test(the_last_of_equal_keys_wins_even_if_it_is_merged),
        cmocka_unit_test(errors_name_the_line),
        cmocka_unit_test(an_alias_bomb_is_refused),
        cmocka_unit_test(nesting_is_limited_also_through_aliases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
