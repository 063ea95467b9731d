#include "webhook/server.h"

#include <openssl/pem.h>
#include <poll.h>
#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

#include "net/x509.h"
#include "tests/support/peer.h"

enum { BURST = 450 };

static uv_loop_t loop;
static struct server *server;
static struct arena arena;
static struct x509_issued first, second;
static SSL_CTX *trusts_first, *trusts_second;
static struct server_call *held[BURST];
static size_t held_count, call_count;

static void echo(struct server_call *call) {
    server_answer(call, 200, "text/plain", call->body, call->length);
}

static void handle(void *context, struct server_call *call) {
    (void)context;
    call_count++;
    if (str_eq(call->path, "/hold"))
        held[held_count++] = call;
    else
        echo(call);
}

static X509 *parse_certificate(const char *pem) {
    BIO *bio = BIO_new_mem_buf(pem, -1);
    X509 *certificate = PEM_read_bio_X509(bio, NULL, NULL, NULL);
    BIO_free(bio);
    return certificate;
}

static SSL_CTX *trusting(const char *ca) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    X509 *parsed = parse_certificate(ca);
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context), parsed);
    X509_free(parsed);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), "bursar.test", 0);
    return context;
}

static int set_up(void **state) {
    (void)state;
    struct strings names = {(const char *[]){"bursar.test"}, 1};
    assert_true(x509_issue(&arena, names, clock_now().unix_ms, HOUR_MS, &first, NULL));
    assert_true(x509_issue(&arena, names, clock_now().unix_ms, HOUR_MS, &second, NULL));
    trusts_first = trusting(first.ca);
    trusts_second = trusting(second.ca);
    held_count = call_count = 0;
    return uv_loop_init(&loop);
}

static int tear_down(void **state) {
    (void)state;
    server_free(server);
    server = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
    SSL_CTX_free(trusts_first);
    SSL_CTX_free(trusts_second);
    arena_free(&arena);
    return uv_loop_close(&loop);
}

static void start(struct server_options options) {
    options.address = str_or(options.address, "127.0.0.1:0");
    options.handle = handle;
    struct error err;
    if (!(server = server_new(&loop, &options, &err)))
        fail_msg("%s", err.text);
    if (options.tls)
        assert_true(server_set_certificate(server, first.certificate, first.key, NULL));
    server_listen(server);
}

static struct peer dial(SSL_CTX *context) {
    struct peer peer;
    assert_true(peer_connect(&peer, &loop, "127.0.0.1", server_port(server)));
    if (context)
        assert_true(peer_handshake(&peer, context));
    return peer;
}

static int ask(struct peer *peer, const char *body) {
    return peer_post(peer, "/", body) ? peer_read(peer) : 0;
}

/* The status of one request on a new connection, or 0. */
static int visit(SSL_CTX *context) {
    struct peer peer = dial(NULL);
    int status = !context || peer_handshake(&peer, context) ? ask(&peer, "hello") : 0;
    peer_close(&peer);
    return status;
}

static struct server_call *hold(struct peer *peer, const char *body) {
    size_t before = held_count;
    assert_true(peer_post(peer, "/hold?a=b&timeout=10s", body));
    TURN_UNTIL(&loop, held_count > before);
    return held[before];
}

static void send_text(struct peer *peer, const char *text) {
    assert_true(peer_send(peer, text, strlen(text)));
}

static char *filler(size_t length) {
    char *text = ARENA_NEW(&arena, char, length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = (char)('a' + i % 23);
    return text;
}

static void a_call_carries_the_request_and_takes_the_answer(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    struct peer peer = dial(trusts_first);
    int64_t before = clock_now().ms;
    struct server_call *call = hold(&peer, "{}");
    assert_string_equal(call->method, "POST");
    assert_string_equal(call->path, "/hold");
    assert_string_equal(call->timeout, "10s");
    assert_string_equal(call->body, "{}");
    assert_in_range(call->arrived.ms, before, clock_now().ms);
    server_answer(call, 418, "text/x", "no", 2);
    assert_int_equal(peer_read(&peer), 418);
    assert_string_equal(peer.answer.data + strcspn(peer.answer.data, "\r"),
                        "\r\nContent-Type: text/x\r\nContent-Length: 2\r\n\r\nno");

    send_text(&peer, "GET /hold HTTP/1.1\r\nHost: test\r\n\r\n");
    TURN_UNTIL(&loop, held_count == 2);
    assert_null(held[1]->timeout);
    assert_string_equal(held[1]->body, "");
    peer_close(&peer);
}

static void run_until_it_would_sleep(void) {
    do
        uv_run(&loop, UV_RUN_NOWAIT);
    while (uv_backend_timeout(&loop) == 0);
}

static void a_later_answer_is_written_before_the_loop_sleeps(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    struct peer peer = dial(trusts_first);
    for (int suspended = 0; suspended < 2; suspended++) {
        struct server_call *call = hold(&peer, "later");
        if (suspended)
            run_until_it_would_sleep();
        echo(call);
        assert_int_equal(uv_backend_timeout(&loop), 0);
        uv_run(&loop, UV_RUN_NOWAIT);
        assert_int_equal(poll(&(struct pollfd){.fd = peer.fd, .events = POLLIN}, 1, 5000), 1);
        assert_int_equal(peer_read(&peer), 200);
    }
    peer_close(&peer);
}

static void the_last_answer_of_a_tls_connection_arrives(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    static const char *const requests[] = {
        "GET / HTTP/1.0\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: test\r\nconnection: close\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    };
    for (size_t i = 0; i < ARRAY_LEN(requests); i++) {
        struct peer peer = dial(trusts_first);
        send_text(&peer, requests[i]);
        assert_int_equal(peer_read(&peer), 200);
        peer_close(&peer);
    }
    server_drain(server);
    assert_int_equal(visit(trusts_first), 200);
}

static void a_call_outlives_its_client(void **state) {
    (void)state;
    start((struct server_options){0});
    struct peer peer = dial(NULL);
    struct server_call *call = hold(&peer, "orphan");
    setsockopt(peer.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    peer_close(&peer);
    run_until_it_would_sleep();
    assert_string_equal(call->body, "orphan");
    echo(call);
    TURN_UNTIL(&loop, server_connections(server) == 0);
}

static void a_burst_of_connections_is_answered_in_any_order(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    static struct peer peers[BURST];
    for (int i = 0; i < BURST; i++) {
        peers[i] = dial(trusts_first);
        assert_true(peer_post(&peers[i], "/hold", arena_printf(&arena, "%d", i)));
    }
    TURN_UNTIL(&loop, held_count == BURST);
    while (held_count)
        echo(held[--held_count]);
    for (int i = 0; i < BURST; i++) {
        assert_int_equal(peer_read(&peers[i]), 200);
        assert_int_equal(strtol(peer_body(&peers[i]), NULL, 10), i);
        peer_close(&peers[i]);
    }
    TURN_UNTIL(&loop, server_connections(server) == 0);
}

static void connections_are_refused_until_there_is_a_certificate(void **state) {
    (void)state;
    server = server_new(&loop, &(struct server_options){.address = "127.0.0.1:0", .tls = true, .handle = handle}, NULL);
    server_listen(server);
    struct peer peer;
    assert_false(peer_connect(&peer, &loop, "127.0.0.1", server_port(server)));
    assert_true(server_set_certificate(server, first.certificate, first.key, NULL));
    assert_int_equal(visit(trusts_first), 200);
}

static void a_swap_of_certificates_spares_open_connections(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    struct peer open = dial(trusts_first), accepted = dial(NULL);
    TURN_UNTIL(&loop, server_connections(server) == 2);
    for (int i = 0; i < 3; i++)
        assert_true(server_set_certificate(server, second.certificate, second.key, NULL));
    assert_int_equal(ask(&open, "still here"), 200);
    assert_true(peer_handshake(&accepted, trusts_first));
    assert_int_equal(visit(trusts_second), 200);
    assert_int_equal(visit(trusts_first), 0);

    assert_false(server_set_certificate(server, first.certificate, second.key, NULL));
    assert_false(server_set_certificate(server, "", "", NULL));
    assert_int_equal(visit(trusts_second), 200);
    peer_close(&open);
    peer_close(&accepted);
}

static void tls_starts_at_version_1_2(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    SSL_CTX_set_security_level(trusts_first, 0);
    SSL_CTX_set_min_proto_version(trusts_first, TLS1_VERSION);
    SSL_CTX_set_max_proto_version(trusts_first, TLS1_2_VERSION);
    assert_int_equal(visit(trusts_first), 200);
    SSL_CTX_set_max_proto_version(trusts_first, TLS1_1_VERSION);
    assert_int_equal(visit(trusts_first), 0);
}

/* Gives the context a self-signed certificate, and returns it. */
static const char *identify(SSL_CTX *context) {
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *made = X509_new();
    X509_set_version(made, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC, (unsigned char *)"client", -1, -1, 0);
    X509_set_issuer_name(made, X509_get_subject_name(made));
    X509_gmtime_adj(X509_getm_notBefore(made), -60);
    X509_gmtime_adj(X509_getm_notAfter(made), 3600);
    X509_set_pubkey(made, key);
    X509_sign(made, key, EVP_sha256());
    assert_true(SSL_CTX_use_certificate(context, made) && SSL_CTX_use_PrivateKey(context, key));
    BIO *bio = BIO_new(BIO_s_mem());
    char *pem = ARENA_NEW(&arena, char, 2048);
    PEM_write_bio_X509(bio, made);
    BIO_read(bio, pem, 2047);
    BIO_free(bio);
    X509_free(made);
    EVP_PKEY_free(key);
    return pem;
}

static void a_client_ca_keeps_out_everyone_else(void **state) {
    (void)state;
    SSL_CTX *known = trusting(first.ca), *stranger = trusting(first.ca);
    identify(stranger);
    start((struct server_options){.tls = true, .client_ca = identify(known)});
    for (int version = TLS1_3_VERSION; version >= TLS1_2_VERSION; version--) {
        SSL_CTX *contexts[] = {known, stranger, trusts_first};
        for (size_t i = 0; i < ARRAY_LEN(contexts); i++) {
            SSL_CTX_set_max_proto_version(contexts[i], version);
            assert_int_equal(visit(contexts[i]), i == 0 ? 200 : 0);
        }
    }
    assert_int_equal(call_count, 2);
    SSL_CTX_free(known);
    SSL_CTX_free(stranger);
}

static void a_body_may_have_7_mib_and_no_more(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    struct peer peer = dial(trusts_first);
    const char *body = filler((7 << 20) + 1);
    assert_int_equal(ask(&peer, body + 1), 200);
    assert_true(str_eq(peer_body(&peer), body + 1));
    assert_int_equal(ask(&peer, body), 413); /* Though it reads nothing until it has sent everything. */
    assert_string_equal(peer_body(&peer), "the body is larger than the limit of 7340032 bytes");
    assert_int_equal(call_count, 1);
    peer_close(&peer);
}

static void an_oversized_body_is_refused_however_it_is_announced(void **state) {
    (void)state;
    start((struct server_options){.limits.body_bytes = 4});
    static const struct {
        const char *rest;
        int status;
    } cases[] = {
        {"Content-Length: 99999999999\r\n\r\n", 413},
        {"Content-Length: 5\r\nExpect: 100-continue\r\n\r\n", 413},
        {"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n2\r\nde\r\n1\r\nf\r\n0\r\n\r\n", 413},
        {"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n1\r\nd\r\n0\r\n\r\n", 200},
        {"Content-Length: many\r\n\r\n", 400},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct peer peer = dial(NULL);
        send_text(&peer, arena_printf(&arena, "POST / HTTP/1.1\r\nHost: test\r\n%s", cases[i].rest));
        if (peer_read(&peer) != cases[i].status)
            fail_msg("%s: got %s", cases[i].rest, buf_text(&peer.answer));
        peer_close(&peer);
    }
    assert_int_equal(call_count, 1);
}

static void buffered_bytes_are_limited_and_given_back(void **state) {
    (void)state;
    start((struct server_options){.limits.buffered_bytes = 10});
    struct peer holder = dial(NULL), other = dial(NULL);
    struct server_call *call = hold(&holder, "123456");
    assert_int_equal(ask(&other, "1234"), 200);
    assert_int_equal(ask(&other, "12345"), 503);
    assert_string_equal(peer_body(&other), "the bodies under way exceed the limit of 10 bytes");
    assert_non_null(strstr(other.answer.data, "\r\nRetry-After: 1\r\n"));
    echo(call);
    assert_int_equal(peer_read(&holder), 200);
    assert_int_equal(ask(&holder, "1234567890"), 200);
    peer_close(&holder);
    peer_close(&other);
}

static void a_connection_past_the_limit_is_told_so(void **state) {
    (void)state;
    start((struct server_options){.tls = true, .limits.connections = 1});
    struct peer one = dial(trusts_first), two = dial(trusts_first);
    assert_int_equal(ask(&two, ""), 503);
    assert_string_equal(peer_body(&two), "the limit of 1 connections is reached");
    assert_int_equal(ask(&one, ""), 200);
    peer_close(&one);
    peer_close(&two);
    TURN_UNTIL(&loop, server_connections(server) == 0);
    assert_int_equal(visit(trusts_first), 200);
}

static void a_client_that_drips_is_cut_off(void **state) {
    (void)state;
    start((struct server_options){.limits.transfer_ms = 100});
    struct peer peer = dial(NULL);
    send_text(&peer, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 7000000\r\n\r\n");
    TURN_UNTIL(&loop, !peer_send(&peer, "x", 1));
    assert_int_equal(call_count, 0);
    peer_close(&peer);
}

static void a_stalled_handshake_is_cut_off_and_does_not_spin(void **state) {
    (void)state;
    start((struct server_options){.tls = true, .limits.transfer_ms = 4000});
    struct peer unused = dial(trusts_first), used = dial(trusts_first), waiting = dial(trusts_first);
    struct server_call *call = hold(&waiting, "patient");
    struct peer stalled = dial(NULL);
    send_text(&stalled, "\x16\x03\x01");
    assert_int_equal(ask(&used, filler(1 << 20)), 200);
    assert_int_equal(server_connections(server), 4);
    int turns = 0;
    for (; server_connections(server) == 4; turns++)
        uv_run(&loop, UV_RUN_ONCE);
    assert_in_range(turns, 1, 100);
    assert_int_equal(peer_read(&stalled), 0);

    assert_int_equal(ask(&unused, ""), 200);
    assert_int_equal(ask(&used, ""), 200);
    echo(call);
    assert_int_equal(peer_read(&waiting), 200);
    peer_close(&unused);
    peer_close(&used);
    peer_close(&waiting);
    peer_close(&stalled);
}

static void an_idle_connection_is_closed_in_the_end(void **state) {
    (void)state;
    start((struct server_options){.limits.idle_ms = 50});
    struct peer peer = dial(NULL);
    assert_int_equal(ask(&peer, ""), 200);
    assert_int_equal(peer_read(&peer), 0);
    peer_close(&peer);
}

static void shutdown_answers_whatever_has_connected(void **state) {
    (void)state;
    start((struct server_options){.limits.quiet_ms = HOUR_MS});
    struct peer busy = dial(NULL), idle = dial(NULL), late;
    struct server_call *call = hold(&busy, "under way");
    assert_int_equal(ask(&idle, ""), 200);
    assert_null(strstr(idle.answer.data, "Connection: close"));
    server_drain(server);
    assert_int_equal(visit(NULL), 200);

    struct peer queued = dial(NULL);
    server_close(server);
    assert_false(peer_connect(&late, &loop, "127.0.0.1", server_port(server)));
    assert_int_equal(ask(&queued, ""), 200);
    echo(call);
    assert_int_equal(peer_read(&busy), 200);
    assert_non_null(strstr(busy.answer.data, "Connection: close"));
    assert_false(server_finished(server));
    assert_int_equal(ask(&idle, ""), 500);
    TURN_UNTIL(&loop, server_finished(server));
    peer_close(&busy);
    peer_close(&idle);
    peer_close(&queued);
}

static void shutdown_waits_for_calls_but_not_for_quiet_connections(void **state) {
    (void)state;
    start((struct server_options){.limits.quiet_ms = 1});
    struct peer busy = dial(NULL), idle = dial(NULL);
    struct server_call *call = hold(&busy, "");
    server_close(server);
    uint64_t closed_at = uv_now(&loop);
    TURN_UNTIL(&loop, uv_now(&loop) > closed_at + 1);
    assert_false(server_finished(server));
    echo(call);
    TURN_UNTIL(&loop, server_finished(server) && server_connections(server) == 1);
    peer_close(&busy);
    peer_close(&idle);
}

static void freeing_drops_suspended_calls(void **state) {
    (void)state;
    start((struct server_options){.tls = true});
    struct peer peer = dial(trusts_first);
    hold(&peer, "never answered");
    run_until_it_would_sleep();
    server_free(server);
    server = NULL;
    assert_int_equal(peer_read(&peer), 0);
    peer_close(&peer);
}

static void a_port_is_shared_only_on_request(void **state) {
    (void)state;
    start((struct server_options){.reuse_port = true});
    struct server_options options = {.address = arena_printf(&arena, "127.0.0.1:%d", server_port(server))};
    struct error err;
    assert_null(server_new(&loop, &options, &err));
    assert_string_equal(err.text, arena_printf(&arena, "listen on %s: Address already in use", options.address));
    options.reuse_port = true;
    struct server *twin = server_new(&loop, &options, &err);
    assert_non_null(twin);
    for (int i = 0; i < 16; i++) /* The twin does not listen yet, so it takes none of them. */
        assert_int_equal(visit(NULL), 200);
    server_free(twin);
}

static void a_server_that_stands_back_leaves_a_shared_port_to_others(void **state) {
    (void)state;
    start((struct server_options){.reuse_port = true});
    /* Linux takes a port back that it picked itself. */
    const char *address = arena_printf(&arena, "127.0.0.1:%d", server_port(server));
    server_free(server);
    start((struct server_options){address, .reuse_port = true});
    struct peer queued = dial(NULL), late;
    server_stand_back(server);
    assert_int_equal(ask(&queued, ""), 200);
    assert_false(peer_connect(&late, &loop, "127.0.0.1", server_port(server)));
    server_listen(server);
    assert_int_equal(visit(NULL), 200);
    peer_close(&queued);
}

static void shedding_hands_back_a_request_that_is_on_its_way(void **state) {
    (void)state;
    start((struct server_options){.tls = true, .limits.quiet_ms = HOUR_MS});
    struct peer idle = dial(trusts_first), dialled = dial(trusts_first);
    assert_int_equal(ask(&idle, ""), 200);
    server_shed(server, true);
    assert_true(peer_post(&idle, "/", filler(1 << 20)));
    assert_int_equal(peer_read(&idle), 500);
    assert_non_null(strstr(idle.answer.data, "Connection: close"));
    assert_non_null(strstr(idle.answer.data, "Retry-After: 0"));
    assert_int_equal(peer_read(&idle), 0);
    assert_int_equal(call_count, 1);
    assert_int_equal(ask(&dialled, ""), 200);
    peer_close(&idle);
    peer_close(&dialled);
}

static void shedding_ends_idle_connections_and_answers_the_rest(void **state) {
    (void)state;
    start((struct server_options){.limits = {.quiet_ms = 1, .transfer_ms = SECOND_MS}});
    struct peer busy = dial(NULL), idle = dial(NULL);
    struct server_call *call = hold(&busy, "");
    server_shed(server, true);
    assert_int_equal(peer_read(&idle), 500);
    assert_int_equal(peer_read(&idle), 0);
    server_hand_back(call, "cut off");
    assert_int_equal(peer_read(&busy), 500);
    assert_non_null(strstr(busy.answer.data, "Connection: close"));
    assert_non_null(strstr(busy.answer.data, "Retry-After: 0"));
    peer_close(&busy);
    peer_close(&idle);
}

static uint32_t group_of_all(void *group, struct address peer) {
    assert_true(address_is_localhost(peer));
    return *(uint32_t *)group;
}

static void a_client_that_is_no_longer_trusted_loses_its_connection(void **state) {
    (void)state;
    static uint32_t group;
    start((struct server_options){.groups = {group_of_all, &group, 0, "no"}});
    struct peer peer = dial(NULL);
    assert_int_equal(ask(&peer, ""), 200);
    group = 1;
    assert_int_equal(ask(&peer, ""), 0);
    assert_int_equal(visit(NULL), 0);
    assert_int_equal(call_count, 1);
    peer_close(&peer);
}

static void groups_leave_half_of_the_connections_to_trusted_clients(void **state) {
    (void)state;
    static uint32_t group;
    static const struct {
        uint32_t group;
        int status;
    } clients[] = {{1, 200}, {1, 200}, {1, 0}, {2, 200}, {3, 0}, {0, 200}, {0, 200}, {0, 200}};
    struct peer peers[ARRAY_LEN(clients)];
    start((struct server_options){.limits.connections = 6, .groups = {group_of_all, &group, 2, "no"}});
    for (size_t i = 0; i < ARRAY_LEN(clients); i++) {
        group = clients[i].group;
        peers[i] = dial(NULL);
        assert_int_equal(ask(&peers[i], ""), clients[i].status);
    }
    for (size_t i = 0; i < ARRAY_LEN(clients); i++)
        peer_close(&peers[i]);
}

static void a_burst_does_not_get_past_its_groups_limit(void **state) {
    (void)state;
    static uint32_t group = 1;
    struct peer peers[5];
    start((struct server_options){.groups = {group_of_all, &group, 2, "no"}});
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        peers[i] = dial(NULL);
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        assert_int_equal(ask(&peers[i], ""), i < 2 ? 200 : 0);
    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        peer_close(&peers[i]);
}

static void shutdown_waits_for_a_connection_that_it_has_just_taken(void **state) {
    (void)state;
    start((struct server_options){.limits.quiet_ms = HOUR_MS});
    struct peer queued = dial(NULL);
    server_close(server);
    assert_false(server_finished(server));
    peer_close(&queued);
}

static void bad_options_name_the_cause(void **state) {
    (void)state;
    static const char *const addresses[] = {"", "9443", ":", ":65536", ":-1", ":http", "::1:9443", "[::1]"};
    struct error err;
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++) {
        assert_null(server_new(&loop, &(struct server_options){.address = addresses[i]}, &err));
        assert_non_null(strstr(err.text, "want HOST:PORT"));
    }
    assert_null(
        server_new(&loop, &(struct server_options){.address = "127.0.0.1:0", .tls = true, .client_ca = "x"}, &err));
    assert_string_equal(err.text, "listen on 127.0.0.1:0: client CA: no PEM certificate in it");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        TEST(a_call_carries_the_request_and_takes_the_answer),
        TEST(a_later_answer_is_written_before_the_loop_sleeps),
        TEST(the_last_answer_of_a_tls_connection_arrives),
        TEST(a_call_outlives_its_client),
        TEST(a_burst_of_connections_is_answered_in_any_order),
        TEST(connections_are_refused_until_there_is_a_certificate),
        TEST(a_swap_of_certificates_spares_open_connections),
        TEST(tls_starts_at_version_1_2),
        TEST(a_client_ca_keeps_out_everyone_else),
        TEST(a_body_may_have_7_mib_and_no_more),
        TEST(an_oversized_body_is_refused_however_it_is_announced),
        TEST(buffered_bytes_are_limited_and_given_back),
        TEST(a_connection_past_the_limit_is_told_so),
        TEST(a_client_that_drips_is_cut_off),
        TEST(a_stalled_handshake_is_cut_off_and_does_not_spin),
        TEST(an_idle_connection_is_closed_in_the_end),
        TEST(shutdown_answers_whatever_has_connected),
        TEST(shutdown_waits_for_calls_but_not_for_quiet_connections),
        TEST(freeing_drops_suspended_calls),
        TEST(a_port_is_shared_only_on_request),
        TEST(a_server_that_stands_back_leaves_a_shared_port_to_others),
        TEST(shedding_hands_back_a_request_that_is_on_its_way),
        TEST(shedding_ends_idle_connections_and_answers_the_rest),
        TEST(a_client_that_is_no_longer_trusted_loses_its_connection),
        TEST(groups_leave_half_of_the_connections_to_trusted_clients),
        TEST(a_burst_does_not_get_past_its_groups_limit),
        TEST(shutdown_waits_for_a_connection_that_it_has_just_taken),
        TEST(bad_options_name_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
