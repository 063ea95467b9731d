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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_variable_follows_the_scheme_and_capitals_win),
        cmocka_unit_test(loopback_and_no_proxy_go_direct),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
