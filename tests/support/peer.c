#include "tests/support/peer.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

void peer_turn(uv_loop_t *loop, int64_t since_ms) {
    if (clock_now().ms - since_ms > (int64_t)20 * SECOND_MS)
        fail_msg("waited for 20 s");
    if (uv_backend_timeout(loop) != 0)
        poll(&(struct pollfd){.fd = uv_backend_fd(loop), .events = POLLIN}, 1, 1);
    uv_run(loop, UV_RUN_NOWAIT);
}

bool peer_connect(struct peer *peer, uv_loop_t *loop, const char *address, int port) {
    struct sockaddr_in6 to = {0};
    bool v6 = strchr(address, ':');
    assert_int_equal(v6 ? uv_ip6_addr(address, port, &to) : uv_ip4_addr(address, port, (struct sockaddr_in *)&to), 0);
    *peer = (struct peer){.loop = loop, .fd = socket(to.sin6_family, SOCK_STREAM, 0)};
    if (peer->fd >= 0 && connect(peer->fd, (struct sockaddr *)&to, sizeof to) == 0)
        return fcntl(peer->fd, F_SETFL, O_NONBLOCK) == 0;
    peer_close(peer);
    return false;
}

static bool must_wait(const struct peer *peer, int result) {
    if (!peer->tls)
        return result < 0 && errno == EAGAIN;
    int cause = SSL_get_error(peer->tls, result);
    ERR_clear_error();
    return cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE;
}

bool peer_handshake(struct peer *peer, SSL_CTX *context) {
    peer->tls = SSL_new(context);
    SSL_set_fd(peer->tls, peer->fd);
    int result = 0;
    TURN_UNTIL(peer->loop, (result = SSL_connect(peer->tls)) == 1 || !must_wait(peer, result));
    return result == 1;
}

bool peer_send(struct peer *peer, const char *bytes, size_t length) {
    for (int64_t since_ms = clock_now().ms; length;) {
        int sent = peer->tls ? SSL_write(peer->tls, bytes, (int)length) : (int)write(peer->fd, bytes, length);
        if (sent > 0) {
            bytes += sent;
            length -= (size_t)sent;
        } else if (must_wait(peer, sent)) {
            peer_turn(peer->loop, since_ms);
        } else {
            return false;
        }
    }
    return true;
}

bool peer_post(struct peer *peer, const char *path, const char *body) {
    struct buf request = {0};
    buf_printf(&request,
               "POST %s HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
               path, strlen(body), body);
    bool sent = peer_send(peer, request.data, request.length);
    buf_free(&request);
    return sent;
}

const char *peer_body(const struct peer *peer) {
    const char *end = strstr(buf_text(&peer->answer), "\r\n\r\n");
    return end ? end + 4 : NULL;
}

static bool answer_is_whole(const struct peer *peer) {
    const char *body = peer_body(peer), *length = body ? strstr(peer->answer.data, "Content-Length:") : NULL;
    return length && strlen(body) >= strtoul(strchr(length, ':') + 1, NULL, 10);
}

int peer_read(struct peer *peer) {
    buf_clear(&peer->answer);
    for (int64_t since_ms = clock_now().ms; !answer_is_whole(peer);) {
        char bytes[65536];
        int got = peer->tls ? SSL_read(peer->tls, bytes, sizeof bytes) : (int)read(peer->fd, bytes, sizeof bytes);
        if (got > 0)
            buf_add(&peer->answer, bytes, (size_t)got);
        else if (must_wait(peer, got))
            peer_turn(peer->loop, since_ms);
        else
            return 0;
    }
    return (int)strtol(peer->answer.data + strlen("HTTP/1.1 "), NULL, 10);
}

void peer_close(struct peer *peer) {
    SSL_free(peer->tls);
    if (peer->fd >= 0)
        close(peer->fd);
    buf_free(&peer->answer);
    *peer = (struct peer){.fd = -1};
}
