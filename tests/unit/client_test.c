#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <openssl/pem.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/shared/remote.h"
#include "net/client.h"
#include "tests/support/loopback.h"
#include "tests/support/scratch_folder.h"

struct answer {
    struct api_call *call;
    struct api_response response;
    struct buf streamed;
    int done, headers;
    void (*then)(struct answer *); /* Runs in each callback. */
};

static uv_loop_t loop;
static struct arena arena;
static struct x509_issued identity;
static struct loopback *server;
static struct kubeconfig config;
static struct client *client;
static struct error err;

static struct x509_issued issue(void) {
    struct x509_issued issued;
    struct strings names = {(const char *[]){"api.test", "proxy.test"}, 2};
    assert_true(x509_issue(&arena, names, clock_now().unix_ms, HOUR_MS, &issued, NULL));
    return issued;
}

static int set_up(void **state) {
    (void)state;
    scratch_folder_enter();
    uv_loop_init(&loop);
    unsetenv("SSL_CERT_FILE");
    unsetenv("SSL_CERT_DIR");
    identity = issue();
    server = loopback_start(&identity);
    config = (struct kubeconfig){.server = arena_printf(&arena, "https://127.0.0.1:%d", server->port),
                                 .ca = identity.ca,
                                 .tls_server_name = "api.test"};
    return 0;
}

static void disconnect(void) {
    client_close(client);
    client = NULL;
}

static int tear_down(void **state) {
    (void)state;
    disconnect();
    uv_run(&loop, UV_RUN_DEFAULT);
    loopback_stop();
    arena_free(&arena);
    scratch_folder_leave();
    return uv_loop_close(&loop);
}

static void on_data(void *context, const char *bytes, size_t length, struct instant now) {
    (void)now;
    struct answer *answer = context;
    answer->headers += length == 0;
    assert_int_equal(answer->headers, 1);
    buf_add(&answer->streamed, bytes, length);
    if (answer->then)
        answer->then(answer);
}

static void on_done(void *context, const struct api_response *response, struct instant now) {
    (void)now;
    struct answer *answer = context;
    answer->done++;
    answer->response = *response;
    answer->response.body = arena_strdup(&arena, response->body);
    answer->response.error = arena_strdup(&arena, response->error);
    if (answer->then)
        answer->then(answer);
}

static struct answer *send_request(struct api_request request) {
    client = client ? client : client_new(&loop, &config, &err);
    assert_non_null(client);
    struct answer *answer = ARENA_NEW(&arena, struct answer, 1);
    request.method = str_or(request.method, "GET");
    request.path = str_or(request.path, "/");
    request.context = answer;
    request.done = on_done;
    answer->call = client_api(client)->send(client_api(client), &request);
    assert_int_equal(answer->done + answer->headers, 0); /* A1 */
    return answer;
}

#define SEND(...) send_request((struct api_request){__VA_ARGS__})
#define ASK(...) await(SEND(__VA_ARGS__))
#define UNTIL(condition, action)                                         \
    for (int64_t give_up = clock_now().ms + 20000; !(condition); action) \
    assert_true(clock_now().ms < give_up)
#define assert_has(text, part) assert_string_equal(strstr(text, part) ? (part) : (text), part)

static struct api_response await(struct answer *answer) {
    UNTIL(answer->done, uv_run(&loop, UV_RUN_ONCE));
    assert_int_equal(answer->done, 1);
    return answer->response;
}

static void cancel(struct answer *answer) {
    client_api(client)->cancel(client_api(client), answer->call);
}

static void a_request_carries_its_method_headers_and_body(void **state) {
    (void)state;
    config.token = "secret";
    config.as_user = "ann";
    config.server = arena_printf(&arena, "%s/prefix", config.server);
    const char *seen = ASK(.method = "PATCH", .path = "/a?b=%20", .content_type = "application/merge-patch+json",
                           .accept = "text/plain", .body = "{}!", .length = 2)
                           .body;
    assert_has(seen, "connection 1 to api.test without a certificate\r\nPATCH /prefix/a?b=%20 HTTP/1.1\r\n");
    assert_has(seen, "\r\nHost: 127.0.0.1:");
    assert_has(seen, "\r\nAuthorization: Bearer secret\r\n");
    assert_has(seen, "\r\nImpersonate-User: ann\r\n");
    assert_has(seen, "\r\nContent-Type: application/merge-patch+json\r\n");
    assert_has(seen, "\r\nAccept: text/plain\r\n");
    assert_true(str_ends(seen, "\r\n\r\n{}"));
    seen = ASK(.method = "GET").body;
    assert_has(seen, "connection 1 to api.test without a certificate\r\nGET /prefix/ HTTP/1.1\r\n");
    assert_null(strstr(seen, "Content-"));
}

static void a_large_write_does_not_wait_for_100_continue(void **state) {
    (void)state;
    const char *body = arena_printf(&arena, "%2000000s", "end");
    const char *seen = ASK(.method = "PUT", .body = body, .length = strlen(body)).body;
    assert_null(strstr(seen, "Expect"));
    assert_true(str_ends(seen, body));
}

static void a_request_on_an_open_connection_leaves_before_the_loop_runs(void **state) {
    (void)state;
    ASK(.lane = LANE_LEDGER);
    for (int i = 2; i < 50; i++) {
        struct answer *answer = SEND(.method = "PUT", .body = "{}", .length = 2, .lane = LANE_LEDGER);
        UNTIL(server->requests == i, sched_yield());
        assert_has(await(answer).body, "connection 1 ");
    }
}

static void a_full_general_lane_queues_and_holds_up_no_other(void **state) {
    (void)state;
    struct answer *answers[10];
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        answers[i] = SEND(.path = "/hang");
    UNTIL(server->requests == 4, uv_run(&loop, UV_RUN_NOWAIT));
    assert_has(ASK(.lane = LANE_LEDGER).body, "connection 5 ");
    assert_has(ASK(.lane = LANE_WATCH).body, "connection 6 ");
    assert_has(ASK(.timeout_ms = 20).error, ": no complete answer within 0.02 s");
    cancel(answers[9]);
    cancel(answers[0]);
    UNTIL(server->requests == 7, uv_run(&loop, UV_RUN_NOWAIT));
    loopback_release();
    uv_run(&loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < ARRAY_LEN(answers); i++)
        assert_int_equal(answers[i]->response.status, i == 0 || i == 9 ? 0 : 200);
    assert_int_equal(answers[0]->done + answers[9]->done, 0);
    assert_int_equal(server->connections, 7);
}

static void a_200_streams_and_other_statuses_are_collected(void **state) {
    (void)state;
    struct answer *answer = SEND(.path = "/stream", .data = on_data);
    UNTIL(answer->streamed.length == 3, uv_run(&loop, UV_RUN_ONCE));
    loopback_release();
    assert_string_equal(await(answer).body, "");
    assert_string_equal(answer->streamed.data, "onetwo");
    buf_free(&answer->streamed);
    answer = SEND(.path = "/status/429", .data = on_data);
    assert_int_equal(await(answer).status, 429);
    assert_int_equal(answer->response.retry_after_ms, 2000);
    assert_int_equal(answer->headers, 0);
    assert_has(answer->response.body, "GET /status/429");
    assert_int_equal(ASK(.method = "GET").retry_after_ms, 0);
}

static void close_client(struct answer *answer) {
    (void)answer;
    disconnect();
}

static void send_another(struct answer *answer) {
    (void)answer;
    SEND(.method = "GET");
}

static void callbacks_may_send_cancel_and_close(void **state) {
    (void)state;
    SEND(.method = "GET")->then = send_another;
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(server->requests, 2);
    void (*const actions[])(struct answer *) = {cancel, close_client};
    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        struct answer *answer = SEND(.path = "/stream", .data = on_data);
        answer->then = actions[i];
        uv_run(&loop, UV_RUN_DEFAULT);
        assert_int_equal(answer->headers, 1);
        assert_int_equal(answer->streamed.length + (size_t)answer->done, 0);
        buf_free(&answer->streamed);
    }
    struct answer *hanging = SEND(.path = "/hang");
    SEND(.method = "GET")->then = close_client;
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(hanging->done, 0);
}

static void a_redirect_is_not_followed(void **state) {
    (void)state;
    assert_int_equal(ASK(.path = "/status/302").status, 302);
    assert_int_equal(server->requests, 1);
}

static void an_incomplete_answer_has_no_status(void **state) {
    (void)state;
    struct api_response response = ASK(.path = "/cut");
    assert_int_equal(response.status, 0);
    assert_string_equal(response.body, "");
    assert_has(ASK(.path = "/hang", .timeout_ms = 50).error, ": no complete answer within 0.05 s");
    assert_int_equal(ASK(.method = "GET").status, 200);
    disconnect();
    loopback_stop();
    assert_has(ASK(.method = "GET").error, ": Connection refused");
}

static void writes_get_past_any_number_of_connections_that_the_server_has_closed(void **state) {
    (void)state;
    for (int i = 0; i < 20; i++) {
        struct api_response response = ASK(.method = "PUT", .path = "/last", .body = "{}", .length = 2);
        assert_string_equal(str_or(response.error, ""), "");
        assert_true(str_ends(response.body, "\r\n\r\n{}"));
    }
    assert_int_equal(server->requests, 20);
}

static void a_plugin_would_not_inherit_a_connection(void **state) {
    (void)state;
    ASK(.method = "GET");
    int found = 0;
    for (int fd = 0; fd < FD_SETSIZE; fd++) {
        struct sockaddr_in peer = {0};
        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0 || peer.sin_family != AF_INET ||
            ntohs(peer.sin_port) != server->port)
            continue;
        found++;
        assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    }
    assert_int_equal(found, 1);
}

static void only_collected_bodies_are_capped(void **state) {
    (void)state;
    assert_int_equal(ASK(.path = "/bytes/16777216").length, 16777216);
    assert_has(ASK(.path = "/bytes/16777217").error, ": the answer is larger than 16 MiB");
    struct answer *answer = SEND(.path = "/bytes/20000000", .data = on_data);
    assert_int_equal(await(answer).status, 200);
    assert_int_equal(answer->streamed.length, 20000000);
    buf_free(&answer->streamed);
}

static void the_servers_name_and_authority_are_checked(void **state) {
    (void)state;
    config.tls_server_name = NULL;
    assert_has(ASK(.method = "GET").error, "subject name");
    disconnect();
    config.tls_server_name = "api.test";
    config.ca = issue().ca;
    scratch_folder_write("system.pem", identity.ca);
    setenv("SSL_CERT_FILE", "system.pem", 1);
    assert_has(ASK(.method = "GET").error, "certificate");
    assert_int_equal(server->requests, 0);
    disconnect();
    config.ca = NULL;
    config.insecure = true;
    config.certificate = identity.certificate;
    config.key = identity.key;
    assert_has(ASK(.method = "GET").body, " with a certificate");
}

static void without_an_authority_the_environment_may_name_one(void **state) {
    (void)state;
    config.ca = NULL;
    setenv("SSL_CERT_FILE", "system.pem", 1);
    assert_has(ASK(.method = "GET").error, "local issuer"); /* A missing file is no error of its own. */
    disconnect();
    scratch_folder_write("system.pem", identity.ca);
    assert_int_equal(ASK(.method = "GET").status, 200);
    disconnect();
    BIO *pem = BIO_new_mem_buf(identity.ca, -1);
    X509 *ca = PEM_read_bio_X509(pem, NULL, NULL, NULL);
    rename("system.pem", arena_printf(&arena, "%08lx.0", X509_subject_name_hash(ca)));
    X509_free(ca);
    BIO_free(pem);
    setenv("SSL_CERT_DIR", ".", 1);
    assert_int_equal(ASK(.method = "GET").status, 200);
}

static void a_401_has_the_token_read_again(void **state) {
    (void)state;
    config.token_file = "token";
    assert_null(client_new(&loop, &config, &err));
    assert_string_equal(err.text, "token file: token: No such file or directory");
    scratch_folder_write("token", "old\n");
    ASK(.method = "GET");
    scratch_folder_write("token", "new\n");
    assert_has(ASK(.path = "/status/401").body, "Bearer old\r\n");
    assert_has(ASK(.method = "GET").body, "Bearer new\r\n");
    assert_int_equal(server->connections, 1);
}

static void certificates_in_files_replace_those_that_were_loaded(void **state) {
    (void)state;
    struct x509_issued next = issue();
    config.ca = next.ca;
    config.certificate = identity.certificate;
    config.key = identity.key;
    scratch_folder_write(config.ca_file = "ca", identity.ca);
    scratch_folder_write(config.certificate_file = "certificate", identity.certificate);
    scratch_folder_write(config.key_file = "key", identity.key);
    assert_int_equal(ASK(.path = "/status/401").status, 401);
    assert_has(ASK(.path = "/status/401").body, "connection 1 ");
    scratch_folder_write("certificate", next.certificate);
    scratch_folder_write("key", next.key);
    assert_has(ASK(.method = "GET").body, "connection 2 to api.test with a certificate");
}

static atomic_int lookups_begun, lookups_ended;
static atomic_int lookups_answered;
static atomic_bool lookups_may_end;

/* Takes the place of the C library's, as a name server that does not answer for api.test. All else is loopback. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints, struct addrinfo **found) {
    if (!str_eq(name, "api.test")) {
        __typeof__(getaddrinfo) *look_up = dlsym(RTLD_NEXT, "getaddrinfo");
        lookups_answered++;
        return look_up("127.0.0.1", service, hints, found);
    }
    lookups_begun++;
    for (int64_t give_up = clock_now().ms + 20000; !lookups_may_end && clock_now().ms < give_up;)
        usleep(1000);
    lookups_ended++;
    return EAI_AGAIN;
}

static void a_lookup_that_hangs_does_not_stop_the_loop(void **state) {
    (void)state;
    if (!CURL_AT_LEAST_VERSION(7, 87, 0) || curl_version_info(CURLVERSION_NOW)->ares)
        skip();
    setenv("NO_PROXY", "api.test", 1);
    config.server = "https://api.test";
    struct answer *answer = SEND(.method = "GET");
    UNTIL(lookups_begun, uv_run(&loop, UV_RUN_NOWAIT));
    cancel(answer);
    assert_has(ASK(.timeout_ms = 50).error, ": no complete answer within 0.05 s");
    assert_int_equal(lookups_ended, 0);
    lookups_may_end = true;
    assert_has(ASK(.method = "GET").error, "resolve host");
    UNTIL(lookups_ended == lookups_begun, sched_yield());
}

static void each_new_connection_looks_the_name_up_again(void **state) {
    (void)state;
    setenv("NO_PROXY", "moving.test", 1);
    config.server = arena_printf(&arena, "https://moving.test:%d", server->port);
    ASK(.method = "GET");
    lookups_answered = 0;
    ASK(.path = "/cut");
    assert_int_equal(lookups_answered, 0);
    assert_has(ASK(.method = "GET").body, "connection 2 ");
    assert_int_not_equal(lookups_answered, 0);
}

static bool libcurl_is_old;

/* Takes the place of libcurl's, as one from before 7.87 when asked to. An option's number tells its value's type. */
CURLcode(curl_easy_setopt)(CURL *handle, CURLoption option, ...) {
    enum { QUICK_EXIT = CURLOPTTYPE_LONG + 322 };
    if (libcurl_is_old && (int)option == QUICK_EXIT)
        return CURLE_UNKNOWN_OPTION;
    CURLcode (*set)(CURL *, CURLoption, ...) = dlsym(RTLD_NEXT, "curl_easy_setopt");
    int type = (int)option - (int)option % CURLOPTTYPE_OBJECTPOINT;
    va_list value;
    va_start(value, option);
    /* NOLINTBEGIN(bugprone-branch-clone): curl_off_t is long only on some machines. */
    CURLcode result = type == CURLOPTTYPE_LONG    ? set(handle, option, va_arg(value, long))
                      : type == CURLOPTTYPE_OFF_T ? set(handle, option, va_arg(value, curl_off_t))
                                                  : set(handle, option, va_arg(value, void *));
    /* NOLINTEND(bugprone-branch-clone) */
    va_end(value);
    return result;
}

static void a_libcurl_that_cannot_leave_lookups_behind_still_sends(void **state) {
    (void)state;
    libcurl_is_old = true;
    struct api_response response = ASK(.method = "GET");
    libcurl_is_old = false;
    assert_int_equal(response.status, 200);
}

static void loopback_is_proxied_only_on_the_kubeconfigs_word(void **state) {
    (void)state;
    const char *proxy = arena_printf(&arena, "http://127.0.0.1:%d", server->port);
    setenv("HTTPS_PROXY", proxy, 1);
    setenv("ALL_PROXY", proxy, 1);
    assert_int_equal(ASK(.method = "GET").status, 200);
    assert_int_equal(server->tunnels, 0);
    disconnect();
    config.proxy_url = proxy;
    assert_int_equal(ASK(.path = "/status/404", .data = on_data).status, 404);
    assert_int_equal(server->tunnels, 1);
}

static void an_https_proxy_is_trusted_as_the_server_is(void **state) {
    (void)state;
    config.proxy_url = arena_printf(&arena, "https://proxy.test:%d", server->port);
    assert_string_equal(str_or(ASK(.method = "GET").error, ""), "");
    assert_int_equal(server->tunnels, 1);
    disconnect();
    config.ca = issue().ca;
    assert_has(ASK(.method = "GET").error, "certificate");
    assert_int_equal(server->tunnels, 1);
    disconnect();
    config.ca = NULL;
    config.insecure = true;
    assert_int_equal(ASK(.method = "GET").status, 200);
    assert_int_equal(server->tunnels, 2);
}

static void a_command_asks_again_when_a_starting_server_says_so(void **state) {
    (void)state;
    scratch_folder_write("config", arena_printf(&arena,
                                                "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\n"
                                                "clusters: [{name: c, cluster: {server: '%s', tls-server-name: "
                                                "api.test, certificate-authority: ca}}]\n",
                                                config.server));
    scratch_folder_write("ca", identity.ca);
    struct remote *remote = remote_open((struct kubeconfig_options){.path = "config"}, &err);
    assert_non_null(remote);
    struct buf body = {0};
    bool ok = remote_send(remote, (struct api_request){.method = "GET", .path = "/once/503"}, &body, &err);
    bool denied = !remote_send(remote, (struct api_request){.method = "GET", .path = "/status/403"}, NULL, &err);
    remote_close(remote);
    assert_true(ok && denied);
    assert_true(str_starts(buf_text(&body), "connection 1 "));
    assert_int_equal(server->requests, 3);
    buf_free(&body);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_request_carries_its_method_headers_and_body, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_large_write_does_not_wait_for_100_continue, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_request_on_an_open_connection_leaves_before_the_loop_runs, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_full_general_lane_queues_and_holds_up_no_other, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_200_streams_and_other_statuses_are_collected, set_up, tear_down),
        cmocka_unit_test_setup_teardown(callbacks_may_send_cancel_and_close, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_redirect_is_not_followed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_incomplete_answer_has_no_status, set_up, tear_down),
        cmocka_unit_test_setup_teardown(writes_get_past_any_number_of_connections_that_the_server_has_closed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_plugin_would_not_inherit_a_connection, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_collected_bodies_are_capped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_servers_name_and_authority_are_checked, set_up, tear_down),
        cmocka_unit_test_setup_teardown(without_an_authority_the_environment_may_name_one, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_401_has_the_token_read_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(certificates_in_files_replace_those_that_were_loaded, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_lookup_that_hangs_does_not_stop_the_loop, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_new_connection_looks_the_name_up_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_libcurl_that_cannot_leave_lookups_behind_still_sends, set_up, tear_down),
        cmocka_unit_test_setup_teardown(loopback_is_proxied_only_on_the_kubeconfigs_word, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_https_proxy_is_trusted_as_the_server_is, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_command_asks_again_when_a_starting_server_says_so, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
