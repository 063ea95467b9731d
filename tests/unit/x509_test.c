#include "net/x509.h"

#include <setjmp.h>

#include <cmocka.h>

#include "net/base64.h"

#define MADE_MS INT64_C(1800000000000)

static struct arena arena;

static int tear_down(void **state) {
    (void)state;
    arena_free(&arena);
    return 0;
}

static struct x509_issued issue(int64_t lifetime_ms) {
    struct x509_issued issued;
    assert_true(x509_issue(&arena, (struct strings){(const char *[]){"a.ns.svc", "b.ns.svc"}, 2}, MADE_MS, lifetime_ms,
                           &issued, NULL));
    return issued;
}

static void a_certificate_is_backdated_and_good_for_its_names_only(void **state) {
    (void)state;
    struct x509_issued issued = issue(20000);
    struct x509_facts facts;
    assert_true(x509_inspect(&arena, issued.certificate, issued.key, "b.ns.svc", &facts, NULL));
    assert_int_equal(facts.not_before_ms, MADE_MS - 3600000);
    assert_int_equal(facts.not_after_ms, MADE_MS + 20000);
    assert_string_equal(facts.first_name, "a.ns.svc");
    assert_true(facts.has_name);
    assert_true(x509_inspect(&arena, issued.certificate, issued.key, "c.ns.svc", &facts, NULL));
    assert_false(facts.has_name);
}

static void a_damaged_pair_says_what_is_wrong(void **state) {
    (void)state;
    struct x509_issued one = issue(20000), other = issue(20000);
    const struct {
        const char *certificate, *key, *want;
    } cases[] = {
        {"", one.key, "the certificate is not valid PEM"},
        {arena_strndup(&arena, one.certificate, 200), one.key, "the certificate is not valid PEM"},
        {one.certificate, one.certificate, "the key is not valid PEM, or has a passphrase"},
        {one.certificate, other.key, "the key does not belong to the certificate"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct x509_facts facts;
        struct error err;
        assert_false(x509_inspect(&arena, cases[i].certificate, cases[i].key, "a.ns.svc", &facts, &err));
        assert_string_equal(err.text, cases[i].want);
    }
}

static void the_issuer_is_picked_out_of_a_bundle(void **state) {
    (void)state;
    struct x509_issued one = issue(20000), other = issue(30000);
    int64_t expires_ms = NEVER;
    const char *bundle = arena_printf(&arena, "%sa remark\n%s", other.ca, one.ca);
    assert_string_equal(x509_find_issuer(&arena, one.certificate, bundle, &expires_ms), one.ca);
    assert_int_equal(expires_ms, MADE_MS + 20000);
    assert_null(x509_find_issuer(&arena, one.certificate, other.ca, NULL));
    assert_null(x509_find_issuer(&arena, one.certificate, "", NULL));
}

static void merging_skips_the_expired_the_repeated_and_the_surplus(void **state) {
    (void)state;
    const char *expired = issue(1000).ca, *a = issue(2000).ca, *b = issue(2000).ca, *c = issue(2000).ca;
    struct buf merged = {0};
    buf_puts(&merged, a);
    x509_merge(&merged, arena_printf(&arena, "%s%s%s%s", expired, a, b, c), MADE_MS + 1000, 2);
    assert_string_equal(merged.data, arena_printf(&arena, "%s%s", a, b));
    buf_free(&merged);
}

static void base64_keeps_text_of_every_length(void **state) {
    (void)state;
    assert_string_equal(base64_text(&arena, "YQ=="), "a");
    assert_string_equal(base64_text(&arena, "Y*=="), "");
    assert_string_equal(base64_text(&arena, NULL), "");
    char text[1600] = {0};
    for (size_t length = 0; length < sizeof text - 1; text[length++] = 'z') {
        struct buf encoded = {0};
        base64_encode(&encoded, text, length);
        assert_string_equal(base64_text(&arena, buf_text(&encoded)), text);
        buf_free(&encoded);
    }
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_certificate_is_backdated_and_good_for_its_names_only),
        TEST(a_damaged_pair_says_what_is_wrong),
        TEST(the_issuer_is_picked_out_of_a_bundle),
        TEST(merging_skips_the_expired_the_repeated_and_the_surplus),
        TEST(base64_keeps_text_of_every_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
