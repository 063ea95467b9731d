#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "net/credentials.h"
#include "net/x509.h"
#include "tests/support/scratch_folder.h"

#define CONFIG(cluster, user)                                                                            \
    "current-context: main\ncontexts: [{name: main, context: {cluster: c, user: u, namespace: team}}]\n" \
    "clusters: [{name: c, cluster: {" cluster "}}]\nusers: [{name: u, user: {" user "}}]\n"
#define SERVER "server: 'https://api.test'"
#define EXEC(more) "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin, " more "}"
#define REPLY(status)                                                                                                 \
    "echo '{\"kind\":\"ExecCredential\",\"apiVersion\":\"client.authentication.k8s.io/v1\",\"status\":{" status "}}'" \
    "\n"

static struct kubeconfig config;
static struct credentials credentials;
static struct error err;

static int set_up(void **state) {
    (void)state;
    clearenv();
    setenv("HOME", ".", 1);
    scratch_folder_enter();
    return 0;
}

static void forget(void) {
    credentials_free(&credentials);
    kubeconfig_free(&config);
}

static int tear_down(void **state) {
    (void)state;
    forget();
    scratch_folder_leave();
    return 0;
}

/* The server, or else the error. */
static const char *load(struct kubeconfig_options options) {
    forget();
    credentials.config = &config;
    options.service_account = "account";
    return kubeconfig_load(&config, &options, &err) ? config.server : err.text;
}

static const char *load_text(const char *text) {
    scratch_folder_write("d/config", text);
    return load((struct kubeconfig_options){.path = "d/config"});
}

/* The token, or else the error. */
static const char *token_at(int64_t ms) {
    return credentials_refresh(&credentials, (struct instant){ms, ms}, &err) ? credentials.token : err.text;
}

static void sources_are_tried_in_order(void **state) {
    (void)state;
    struct kubeconfig_options none = {0}, files_first = {.files_first = true};
    assert_string_equal(load(none), "no kubeconfig at ~/.kube/config; name one with --kubeconfig or KUBECONFIG");
    setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
    setenv("KUBERNETES_SERVICE_PORT", "443", 1);
    scratch_folder_write("account/token", "secret");
    assert_string_equal(load(none), "service account: account/ca.crt: No such file or directory");
    scratch_folder_write("account/ca.crt", "CA");
    scratch_folder_write("account/namespace", "ops\n");
    assert_string_equal(load(files_first), "https://[::1]:443");
    assert_true(config.in_cluster);
    assert_string_equal(config.namespace, "ops");
    assert_string_equal(config.ca, "CA");
    assert_string_equal(config.ca_file, "account/ca.crt");
    assert_string_equal(token_at(1), "secret");
    scratch_folder_write(".kube/config", CONFIG("server: 'https://home.test/'", ""));
    assert_string_equal(load(none), "https://[::1]:443");
    assert_string_equal(load(files_first), "https://home.test");
    assert_string_equal(load((struct kubeconfig_options){.context = "main"}), "https://home.test");
    scratch_folder_write("listed", CONFIG("server: 'https://listed.test'", ""));
    setenv("KUBECONFIG", "listed", 1);
    assert_string_equal(load(files_first), "https://listed.test");
    assert_string_equal(load_text(CONFIG(SERVER, "")), "https://api.test");
    assert_string_equal(load((struct kubeconfig_options){.path = "gone"}),
                        "kubeconfig: gone: No such file or directory");
}

static void the_first_file_wins_a_merge_and_paths_follow_their_file(void **state) {
    (void)state;
    scratch_folder_write("empty", "");
    scratch_folder_write("a/config", "users: [{name: u, user: {tokenFile: token}}]");
    scratch_folder_write("b/config", CONFIG(SERVER ", certificate-authority: ca.pem", "token: loser"));
    scratch_folder_write("b/ca.pem", "-----BEGIN CA");
    scratch_folder_write("c/config", "current-context: other\ncontexts: [{name: other, context: {cluster: c}}]");
    setenv("KUBECONFIG", "missing::empty:a/config:b/config:c/config", 1);
    assert_string_equal(load((struct kubeconfig_options){0}), "https://api.test");
    assert_string_equal(config.context, "main");
    assert_string_equal(config.namespace, "team");
    assert_string_equal(config.ca, "-----BEGIN CA");
    assert_string_equal(config.token_file, "a/token");
    assert_null(config.token);
    assert_string_equal(load((struct kubeconfig_options){.context = "other"}), "https://api.test");
    assert_null(config.namespace);
    assert_null(config.token_file);
    assert_string_equal(load((struct kubeconfig_options){.context = "otter"}),
                        "kubeconfig: no context \"otter\"; did you mean \"other\"?");
}

static void settings_are_read(void **state) {
    (void)state;
    load_text(
        CONFIG("server: 'api.test:6443', insecure-skip-tls-verify: true, tls-server-name: name, proxy-url: url",
               "client-certificate-data: LS0tLS1CRUdJTiBD, client-key-data: \"LS0tLS1C\\nRUdJTiBLSw==\", token: t, "
               "as: ann, as-groups: [a, b]"));
    assert_string_equal(config.server, "https://api.test:6443");
    assert_true(config.insecure);
    assert_string_equal(config.tls_server_name, "name");
    assert_string_equal(config.proxy_url, "url");
    assert_string_equal(config.certificate, "-----BEGIN C");
    assert_string_equal(config.key, "-----BEGIN KK");
    assert_string_equal(config.token, "t");
    assert_string_equal(config.as_user, "ann");
    assert_string_equal(config.as_groups.items[1], "b");
}

static void credentials_never_go_over_plain_http(void **state) {
    (void)state;
    assert_string_equal(load_text(CONFIG("server: 'http://api.test'", "token: t")), "http://api.test");
    assert_null(config.token);
}

static void mistakes_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"a: b: c", "d/config: line 1: mapping values are not allowed in this context"},
        {"text", "d/config: want a mapping with clusters, users and contexts"},
        {"", "no current-context is set; choose one with --context"},
        {CONFIG("", ""), "d/config: cluster c: it has no server"},
        {CONFIG("server: 'file:///x'", ""), "server: want an https or http URL, got \"file:///x\""},
        {CONFIG(SERVER ", certificate-authority-data: '*'", ""), "certificate-authority-data: not base64"},
        {CONFIG(SERVER ", certificate-authority: config", ""), "certificate-authority: not PEM"},
        {CONFIG(SERVER ", certificate-authority-data: LS0tLS1CRUdJTiBD, insecure-skip-tls-verify: true", ""),
         "a certificate authority and insecure-skip-tls-verify are both set"},
        {CONFIG(SERVER, "client-key: k, client-key-data: k"), "user u: client-key and client-key-data are both set"},
        {CONFIG(SERVER, "client-certificate-data: LS0tLS1CRUdJTiBD"), "it has a client certificate and no client key"},
        {CONFIG(SERVER, "auth-provider: {name: oidc}"), "use a token, a certificate or an exec plugin"},
        {CONFIG(SERVER, "exec: {command: x}"), "want client.authentication.k8s.io/v1 or v1beta1, got \"\""},
        {CONFIG(SERVER, EXEC("args: [1]")), "exec: args: want strings; put numbers and booleans in quotes"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *got = load_text(cases[i][0]);
        if (!str_ends(got, cases[i][1]))
            fail_msg("got \"%s\", want \"...%s\"", got, cases[i][1]);
    }
}

static void a_token_file_is_read_each_minute_and_after_a_401(void **state) {
    (void)state;
    load_text(CONFIG(SERVER, "tokenFile: token"));
    assert_string_equal(token_at(1), "token file: d/token: No such file or directory");
    scratch_folder_write("d/token", "\xef\xbb\xbfone\r\n");
    assert_string_equal(token_at(10000), "one");
    scratch_folder_write("d/token", "two");
    assert_string_equal(token_at(69999), "one");
    assert_string_equal(token_at(70000), "two");
    scratch_folder_write("d/token", "three");
    credentials_rejected(&credentials, credentials.generation - 1);
    assert_string_equal(token_at(70001), "two");
    credentials_rejected(&credentials, credentials.generation);
    assert_string_equal(token_at(70002), "three");
    scratch_folder_write("d/token", "");
    assert_string_equal(token_at(200000), "three");
}

static void assert_pems_at(int64_t ms, struct x509_issued wanted) {
    assert_null(token_at(ms));
    assert_string_equal(credentials.ca, wanted.ca);
    assert_string_equal(credentials.certificate, wanted.certificate);
    assert_string_equal(credentials.key, wanted.key);
}

static void certificate_files_are_read_each_minute_and_taken_only_whole(void **state) {
    (void)state;
    struct arena arena = {0};
    struct x509_issued old, new;
    struct strings names = {(const char *[]){"api.test"}, 1};
    assert_true(x509_issue(&arena, names, HOUR_MS, HOUR_MS, &old, NULL));
    assert_true(x509_issue(&arena, names, HOUR_MS, HOUR_MS, &new, NULL));
    scratch_folder_write("d/ca", old.ca);
    scratch_folder_write("d/crt", old.certificate);
    scratch_folder_write("d/key", old.key);
    load_text(CONFIG(SERVER ", certificate-authority: ca", "client-certificate: crt, client-key: key"));
    assert_pems_at(1, old);
    scratch_folder_write("d/ca", "-----BEGIN CERTIFICATE-----");
    scratch_folder_write("d/crt", new.certificate);
    assert_pems_at(60001, old);
    scratch_folder_write("d/ca", new.ca);
    scratch_folder_write("d/key", new.key);
    assert_pems_at(120000, old);
    assert_int_equal(credentials.generation, 1);
    assert_pems_at(120001, new);
    assert_int_equal(credentials.generation, 3);
    scratch_folder_write("d/key", "");
    credentials_rejected(&credentials, 3);
    assert_pems_at(120002, new);
    arena_free(&arena);
}

/* Were it opened again, a named pipe would keep the whole program waiting for a writer. */
static void a_pipe_is_read_only_once(void **state) {
    (void)state;
    struct arena arena = {0};
    struct x509_issued issued;
    int ends[2];
    assert_true(x509_issue(&arena, (struct strings){(const char *[]){"api.test"}, 1}, HOUR_MS, HOUR_MS, &issued, NULL));
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], issued.key, strlen(issued.key)), strlen(issued.key));
    close(ends[1]);
    scratch_folder_write("d/ca", issued.ca);
    scratch_folder_write("d/crt", issued.certificate);
    load_text(arena_printf(
        &arena, CONFIG(SERVER ", certificate-authority: ca", "client-certificate: crt, client-key: /dev/fd/%d"),
        ends[0]));
    close(ends[0]);
    assert_pems_at(1, issued);
    assert_string_equal(config.ca_file, "d/ca");
    assert_null(config.key_file);
    arena_free(&arena);
}

static void a_token_cannot_add_a_header(void **state) {
    (void)state;
    load_text(CONFIG(SERVER, "token: \"a\\r\\nX: b\""));
    assert_string_equal(token_at(1), "the token has a control character");
}

static void a_plugin_gets_its_arguments_and_runs_again_on_expiry(void **state) {
    (void)state;
    setenv("WHO", "inherited", 1);
    scratch_folder_write("d/plugin", "#!/bin/sh\necho \"$1 $WHO $HOME $KUBERNETES_EXEC_INFO\" >seen\n" REPLY(
                                         "\"token\":\"one\",\"expirationTimestamp\":\"1970-01-01T00:10:00Z\""));
    load_text(
        CONFIG(SERVER ", certificate-authority-data: LS0tLS1CRUdJTiBD",
               EXEC("args: ['$x'], env: [{name: WHO, value: ann}], interactiveMode: Never, provideClusterInfo: true")));
    assert_string_equal(token_at(1), "one");
    struct buf seen = {0};
    assert_true(file_read("seen", 1000, &seen, NULL));
    assert_string_equal(seen.data,
                        "$x ann . {\"kind\":\"ExecCredential\",\"apiVersion\":\"client.authentication.k8s.io/v1\","
                        "\"spec\":{\"interactive\":false,\"cluster\":{\"server\":\"https://api.test\","
                        "\"certificate-authority-data\":\"LS0tLS1CRUdJTiBD\"}}}\n");
    buf_free(&seen);
    scratch_folder_write(
        "d/plugin", "#!/bin/sh\n" REPLY("\"token\":\"two\",\"clientCertificateData\":\"C\",\"clientKeyData\":\"K\""));
    assert_string_equal(token_at(599999), "one");
    assert_string_equal(token_at(600000), "two");
    assert_string_equal(credentials.certificate, "C");
}

static void a_plugins_failures_are_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"#!/bin/sh\nexit 3", "it exited with status 3"},
        {"#!/bin/sh\nkill -PIPE $$", "it was ended by signal 13"},
        {"#!/bin/sh\necho {}", "want an ExecCredential of client.authentication.k8s.io/v1"},
        {"#!/bin/sh\n" REPLY(""), "want a token, or a certificate with its key"},
        {"#!/bin/sh\nwhile :; do printf %9999s; done", "it printed more than 1 MiB"},
    };
    signal(SIGPIPE, SIG_IGN); /* As bursar does, and a plugin must not inherit. */
    load_text(CONFIG(SERVER, EXEC("installHint: Install it.")));
    assert_string_equal(token_at(1), "credential plugin d/./plugin: No such file or directory. Install it.");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        scratch_folder_write("d/plugin", cases[i][0]);
        assert_string_equal(strstr(token_at(10000 * ((int64_t)i + 1)), ": ") + 2, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(sources_are_tried_in_order, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_first_file_wins_a_merge_and_paths_follow_their_file, set_up, tear_down),
        cmocka_unit_test_setup_teardown(settings_are_read, set_up, tear_down),
        cmocka_unit_test_setup_teardown(credentials_never_go_over_plain_http, set_up, tear_down),
        cmocka_unit_test_setup_teardown(mistakes_are_named, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_token_file_is_read_each_minute_and_after_a_401, set_up, tear_down),
        cmocka_unit_test_setup_teardown(certificate_files_are_read_each_minute_and_taken_only_whole, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_pipe_is_read_only_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_token_cannot_add_a_header, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_plugin_gets_its_arguments_and_runs_again_on_expiry, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_plugins_failures_are_named, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
