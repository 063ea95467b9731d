#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

#include "base/util.h"
#include "net/proxy.h"

static const char *proxy(bool https, const char *host) {
    return str_or(proxy_from_environment(https, host, "443"), "direct");
}

static void the_variable_follows_the_scheme_and_capitals_win(void **state) {
    (void)state;
    clearenv();
    setenv("ALL_PROXY", "all", 1);
    setenv("HTTP_PROXY", "plain", 1);
    assert_string_equal(proxy(true, "api.test"), "direct");
    assert_string_equal(proxy(false, "api.test"), "plain");
    setenv("https_proxy", "lower", 1);
    assert_string_equal(proxy(true, "api.test"), "lower");
    setenv("HTTPS_PROXY", "upper", 1);
    assert_string_equal(proxy(true, "api.test"), "upper");
}

static void loopback_and_no_proxy_go_direct(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"", "localhost", "direct"},
        {"", "127.9.0.1", "direct"},
        {"", "::1", "direct"},
        {"*", "a.test", "direct"},
        {"b.test, A.test", "a.test", "direct"},
        {"a.test", "x.a.test", "direct"},
        {"a.test", "xa.test", "p"},
        {".a.test", "a.test", "p"},
        {"*.a.test", "x.a.test", "direct"},
        {"a.test:443", "a.test", "direct"},
        {"a.test:8443", "a.test", "p"},
        {"192.0.2.0/25", "192.0.2.127", "direct"},
        {"192.0.2.0/25", "192.0.2.128", "p"},
        {"192.0.2.0/,192.0.2.0/99", "192.0.2.1", "p"},
        {"192.0.2.1", "192.0.2.1", "direct"},
        {"::/0", "192.0.2.1", "p"},
        {"", "::ffff:127.0.0.1", "direct"},
        {"2001:db8::/32", "2001:db8::1", "direct"},
        {"[2001:db8::1]:443", "2001:db8::1", "direct"},
        {"2001:db8::1", "2001:db8::2", "p"},
    };
    clearenv();
    setenv("HTTPS_PROXY", "p", 1);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        setenv("no_proxy", cases[i][0], 1);
        if (!str_eq(proxy(true, cases[i][1]), cases[i][2]))
            fail_msg("no_proxy=%s, host %s: want %s", cases[i][0], cases[i][1], cases[i][2]);
    }
}

static void libcurl_is_told_what_kubectl_assumes(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {NULL, ""},
        {"socks5://p.test:1081", "socks5h://p.test:1081"},
        {"socks5h://p.test", "socks5h://p.test"},
        {"p.test", "p.test:80"},
        {"http://p.test/", "http://p.test:80/"},
        {"http://ann:secret@p.test", "http://ann:secret@p.test:80"},
        {"http://[2001:db8::1]", "http://[2001:db8::1]:80"},
        {"http://[2001:db8::1]:3128", "http://[2001:db8::1]:3128"},
        {"p.test:3128", "p.test:3128"},
        {"https://p.test", "https://p.test"},
    };
    struct arena arena = {0};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_string_equal(proxy_for_curl(&arena, cases[i][0]), cases[i][1]);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_variable_follows_the_scheme_and_capitals_win),
        cmocka_unit_test(loopback_and_no_proxy_go_direct),
        cmocka_unit_test(libcurl_is_told_what_kubectl_assumes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
