/* server.h: an HTTP/1.1 server on the libuv loop, with or without TLS. It knows nothing of what it serves.
 * Rules:     (S1) the owner answers every call once, in the handler or from any later callback of the loop;
 *            (S2) a call is valid until it is answered or the server is freed, even if its client has gone;
 *            (S3) the handler never runs inside a function of this header;
 *            (S4) the loop's check handles run after the handler and before the loop sleeps, and an answer is
 *                 written before the loop sleeps.
 * Ownership: options, certificates and answers are copied.
 * Limits:    a request past one is refused without the handler, in plain text: 413 for its body, 503 for buffered
 *            bytes or connections. A client past a deadline is cut off. */
#pragma once

#include <uv.h>

#include "base/address.h"
#include "base/clock.h"

struct server_call {
    const char *method;
    const char *path;          /* Unescaped, without the query. */
    const char *timeout;       /* The query's `timeout`, such as "10s"; NULL without one. */
    const char *authorization; /* That header; NULL without one. */
    const char *body;          /* NUL-terminated, never NULL. */
    size_t length;
    struct instant arrived; /* When its first line was read. */
    struct address peer;
    uint32_t group; /* See server_groups. */
};

enum {
    SERVER_BODY_BYTES = 7 << 20, /* The review of an UPDATE has two objects of up to 3 MiB, unless escaped. */
    SERVER_BUFFERED_BYTES = 32 << 20,
    SERVER_CONNECTIONS = 2048,
    SERVER_TRANSFER_MS = 10 * SECOND_MS,
    SERVER_IDLE_MS = 120 * SECOND_MS,    /* So that Go's client, at 90 s, is the one to close. */
    SERVER_CONNECTION_MEMORY = 16 << 10, /* Bounds a request's head. libmicrohttpd zeroes it after every request. */
};

/* 0 means the default. */
struct server_limits {
    size_t body_bytes;     /* Of one request. */
    size_t buffered_bytes; /* Of all the bodies not answered yet. */
    size_t connections;    /* The process's limit on open files is raised to fit, as far as it can be. */
    int64_t transfer_ms;   /* For a handshake, for sending a request, and for taking an answer, each. */
    int64_t idle_ms;       /* Between requests. */
    int64_t quiet_ms;      /* After server_close, how long no request must have come before it is finished: 1 s. */
};

/* Clients that are not trusted come in groups. All of these together get at most half of the connections, and one
 * that is past a limit is closed unanswered. */
struct server_groups {
    uint32_t (*of)(void *context, struct address peer); /* 0 for a trusted client. Asked again at each request. */
    void *context;
    size_t connections;  /* Of each group. With 0, only trusted clients are served. */
    const char *refusal; /* For the log; borrowed. */
};

struct server_options {
    const char *address;   /* "HOST:PORT", "[V6]:PORT", or ":PORT" for all addresses. Port 0 picks a free one. */
    bool reuse_port;       /* SO_REUSEPORT. */
    bool tls;              /* 1.2 and up. */
    const char *client_ca; /* PEM text. If not NULL, clients must show a certificate that it signed. */
    struct server_limits limits;
    struct server_groups groups; /* {0} trusts all. */
    void *context;
    void (*handle)(void *context, struct server_call *call);
};

struct server;

/* Binds the address, but takes no connection before server_listen. The process must ignore SIGPIPE. */
struct server *server_new(uv_loop_t *loop, const struct server_options *options, struct error *err);

/* Drops every connection and call. Accepts NULL. Not from the handler. The loop must turn once more to free it all. */
void server_free(struct server *server);

/* Starts taking connections; with TLS, as soon as there is a certificate too. Until then the kernel refuses them, or
 * gives them to another process on the port. Calling it again, or after server_close, does nothing. */
void server_listen(struct server *server);

int server_port(const struct server *server);
size_t server_connections(const struct server *server);

/* For a server with TLS. PEM texts. New connections get this pair and open ones carry on. After a failure the
 * previous pair stays. */
bool server_set_certificate(struct server *server, const char *certificate, const char *key, struct error *err);

/* `body` may point into the call. Without memory for the answer, the connection is closed. */
void server_answer(struct server_call *call, int status, const char *content_type, const char *body, size_t length);
void server_answer_text(struct server_call *call, int status, const char *text);

/* While the server sheds its clients, every answer says `Connection: close`, and each idle connection is handed back
 * ahead of its next request, which the handler then never sees. One that was never used has quiet_ms first. */
void server_shed(struct server *server, bool on);

/* Answers with an error that Go's client repeats at once, up to ten times. The text is shown if the last fails too.
 * The server starts to shed first, so that those tries are not spent on its idle connections. */
void server_hand_back(struct server_call *call, const char *text);

/* With reuse_port, leaves new connections to the other processes until server_listen. Otherwise it does nothing: a
 * Service sends them here for a while yet, and a connection that is refused is not tried again. */
void server_stand_back(struct server *server);

/* Shutdown has three steps, because Go's client never repeats a POST whose connection closed under it:
 * 1. server_drain: every answer now says `Connection: close`, so clients give up their connections themselves.
 * 2. server_close, once no one is sent here any more: takes the connections that wait, and closes the listener.
 *    From then on it sheds its clients.
 * 3. server_free, once server_finished: no request is under way, and either no connection is left or none was used for
 *    quiet_ms. From server_close on, the loop turns 20 times in quiet_ms, so ask from a check handle. */
void server_drain(struct server *server);
void server_close(struct server *server);
bool server_finished(const struct server *server);
