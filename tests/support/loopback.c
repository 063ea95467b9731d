#include "tests/support/loopback.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static struct loopback server;
static SSL_CTX *tls;
static int listener;
static pthread_t acceptor;
static sem_t released;
static struct connection {
    pthread_t thread;
    int fd;
} connections[64];

static void say(SSL *ssl, const char *text) {
    SSL_write(ssl, text, (int)strlen(text));
}

static void wait_for_release(void) {
    sem_wait(&released);
    sem_post(&released);
}

static bool read_request(SSL *ssl, struct buf *request) {
    buf_clear(request);
    for (;;) {
        char block[16384];
        int length = SSL_read(ssl, block, sizeof block);
        if (length <= 0)
            return false;
        buf_add(request, block, (size_t)length);
        const char *end = strstr(request->data, "\r\n\r\n"), *size = strstr(request->data, "Content-Length:");
        if (end && strlen(end + 4) >= (size ? strtoul(strchr(size, ':') + 1, NULL, 10) : 0))
            return true;
    }
}

static bool answer(SSL *ssl, int number, const char *request) {
    const char *path = strchr(request, ' ') + 1;
    long argument = strtol(path + strcspn(path, "0123456789 "), NULL, 10);
    if (str_starts(path, "/cut")) {
        say(ssl, "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf");
        return false;
    }
    if (str_starts(path, "/stream")) {
        say(ssl, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n");
        wait_for_release();
        say(ssl, "3\r\ntwo\r\n0\r\n\r\n");
        return true;
    }
    if (str_starts(path, "/once/") && server.requests == 1) {
        char head[128];
        snprintf(head, sizeof head, "HTTP/1.1 %ld X\r\nRetry-After: 1\r\nContent-Length: 4\r\n\r\nwait", argument);
        say(ssl, head);
        return true;
    }
    if (str_starts(path, "/hang"))
        wait_for_release();
    struct buf body = {0}, reply = {0};
    if (str_starts(path, "/bytes/"))
        buf_printf(&body, "%*s", (int)argument, "");
    else
        buf_printf(&body, "connection %d to %s %s a certificate\r\n%s", number,
                   str_or(SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name), "an address"),
                   SSL_get0_peer_certificate(ssl) ? "with" : "without", request);
    bool special = str_starts(path, "/status/");
    buf_printf(&reply, "HTTP/1.1 %ld X\r\n%sContent-Length: %zu\r\n\r\n%s", special ? argument : 200,
               special ? "Retry-After: 2\r\nLocation: /\r\n" : "", body.length, buf_text(&body));
    say(ssl, reply.data);
    buf_free(&body);
    buf_free(&reply);
    if (str_starts(path, "/last"))
        SSL_shutdown(ssl);
    return !str_starts(path, "/last");
}

static const char OPEN[] = "HTTP/1.1 200 OK\r\n\r\n";

/* The session inside the tunnel owns the one around it. */
static SSL *open_tunnel_in(SSL *outer) {
    server.tunnels++;
    say(outer, OPEN);
    BIO *tunnel = BIO_new(BIO_f_ssl());
    BIO_set_ssl(tunnel, outer, BIO_CLOSE);
    SSL *inner = SSL_new(tls);
    SSL_set_bio(inner, tunnel, tunnel);
    return inner;
}

static void open_tunnel_if_asked(int fd) {
    char head[4096];
    if (recv(fd, head, 1, MSG_PEEK) == 1 && head[0] == 'C' && recv(fd, head, sizeof head, 0) > 0) {
        server.tunnels++;
        send(fd, OPEN, strlen(OPEN), 0);
    }
}

static void *serve(void *argument) {
    struct connection *connection = argument;
    struct buf request = {0};
    setsockopt(connection->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    open_tunnel_if_asked(connection->fd);
    SSL *ssl = SSL_new(tls);
    SSL_set_fd(ssl, connection->fd);
    for (bool open = SSL_accept(ssl) == 1; open && read_request(ssl, &request);) {
        if (str_starts(request.data, "CONNECT ")) {
            ssl = open_tunnel_in(ssl);
            open = SSL_accept(ssl) == 1;
            continue;
        }
        server.requests++;
        open = answer(ssl, (int)(connection - connections) + 1, request.data);
    }
    SSL_free(ssl);
    close(connection->fd);
    buf_free(&request);
    return NULL;
}

static void *accept_all(void *argument) {
    for (int fd; server.connections < (int)ARRAY_LEN(connections) && (fd = accept(listener, NULL, NULL)) >= 0;) {
        struct connection *connection = &connections[server.connections++];
        connection->fd = fd;
        pthread_create(&connection->thread, NULL, serve, connection);
    }
    return argument;
}

static int trust_any_client(int verified, X509_STORE_CTX *store) {
    (void)verified, (void)store;
    return 1;
}

static void use_identity(const struct x509_issued *identity) {
    BIO *certificate_pem = BIO_new_mem_buf(identity->certificate, -1), *key_pem = BIO_new_mem_buf(identity->key, -1);
    X509 *certificate = PEM_read_bio_X509(certificate_pem, NULL, NULL, NULL);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(key_pem, NULL, NULL, NULL);
    assert_int_equal(SSL_CTX_use_cert_and_key(tls, certificate, key, NULL, 1), 1);
    X509_free(certificate);
    EVP_PKEY_free(key);
    BIO_free(certificate_pem);
    BIO_free(key_pem);
}

struct loopback *loopback_start(const struct x509_issued *identity) {
    signal(SIGPIPE, SIG_IGN);
    tls = SSL_CTX_new(TLS_server_method());
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, trust_any_client);
    SSL_CTX_set_num_tickets(tls, 0);
    use_identity(identity);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 64), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    server = (struct loopback){.port = ntohs(address.sin_port)};
    sem_init(&released, 0, 0);
    assert_int_equal(pthread_create(&acceptor, NULL, accept_all, NULL), 0);
    return &server;
}

void loopback_release(void) {
    sem_post(&released);
}

void loopback_stop(void) {
    if (!tls)
        return;
    loopback_release();
    shutdown(listener, SHUT_RDWR);
    pthread_join(acceptor, NULL);
    close(listener);
    for (int i = 0; i < server.connections; i++)
        pthread_join(connections[i].thread, NULL);
    sem_destroy(&released);
    SSL_CTX_free(tls);
    tls = NULL;
}
