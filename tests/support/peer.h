/* peer.h: a client on loopback for tests of a server that runs on the same thread. Whatever has to wait turns the loop,
 * and fails the test after 20 s. */
#pragma once

#include <openssl/ssl.h>
#include <uv.h>

#include "base/buf.h"
#include "base/clock.h"

struct peer {
    uv_loop_t *loop;
    int fd;
    SSL *tls;
    struct buf answer; /* The last one, with its head. */
};

void peer_turn(uv_loop_t *loop, int64_t since_ms);
#define TURN_UNTIL(loop, condition)                        \
    for (int64_t since_ms = clock_now().ms; !(condition);) \
    peer_turn(loop, since_ms)

bool peer_connect(struct peer *peer, uv_loop_t *loop, const char *address, int port); /* False if refused. */
bool peer_handshake(struct peer *peer, SSL_CTX *context);
bool peer_send(struct peer *peer, const char *bytes, size_t length); /* False if the connection broke. */
bool peer_post(struct peer *peer, const char *path, const char *body);
int peer_read(struct peer *peer); /* The status of the next answer, or 0 if the connection ended first. */
const char *peer_body(const struct peer *peer);
void peer_close(struct peer *peer);
