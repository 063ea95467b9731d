/* server_exchange.c: the connections of a server, and the way of a request from its first line to its answer. */
#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/table.h"
#include "webhook/server_private.h"
#include "webhook/server_socket.h"
#include "webhook/server_tls.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

enum { LINGER_MS = SECOND_MS };

enum phase {
    UNUSED,    /* Open, perhaps still in the handshake. */
    IDLE,      /* Between requests. */
    RECEIVING, /* From the request's first line. */
    WAITING,   /* The owner has the call. */
    SENDING,   /* There is an answer, or there was no memory for one. */
};

enum refusal { NOT_REFUSED, BODY_TOO_LARGE, TOO_MANY_BYTES, TOO_MANY_CONNECTIONS, NO_MEMORY, ALREADY_ANSWERED };

struct connection {
    struct server *server;
    struct MHD_Connection *handle;
    struct server_tls_pair *pair;
    int fd;
    struct address peer;
    uint32_t group;
    enum phase phase;
    int64_t entered_at, deadline; /* Of the phase. */
    bool surplus;                 /* Past the limit: it is here only to be told so. */
    bool handed_back;             /* Its next request has had its answer. */
    bool suspended;

    struct instant arrived;
    struct call *call;
    uint64_t handed_in_turn;
    enum refusal refusal; /* Once set, the rest of the body is discarded and the connection ends with the answer. */
    struct MHD_Response *response;
    int status;

    struct connection *prev, *next;
};

/* Apart from its connection, which may close first. */
struct call {
    struct server_call public;
    struct server *server;
    struct connection *connection;
    struct buf body;
    struct call *prev, *next;
    struct arena arena; /* Holds the call and its texts. */
};

static void enter(struct connection *connection, enum phase phase, int64_t now_ms) {
    struct server *server = connection->server;
    server->unused_count -= connection->phase == UNUSED;
    server->busy_count -= connection->phase >= RECEIVING;
    server->busy_count += phase >= RECEIVING;
    connection->phase = phase;
    connection->entered_at = now_ms;
    int64_t allowed_ms = phase == IDLE ? server->limits.idle_ms : server->limits.transfer_ms;
    connection->deadline = phase == WAITING ? NEVER : now_ms + allowed_ms;
}

static int64_t loop_now(const struct server *server) {
    return (int64_t)uv_now(server->loop);
}

static struct call *call_new(struct connection *connection, const char *method, const char *path) {
    const char *timeout = MHD_lookup_connection_value(connection->handle, MHD_GET_ARGUMENT_KIND, "timeout");
    const char *authorization = MHD_lookup_connection_value(connection->handle, MHD_HEADER_KIND, "Authorization");
    struct arena arena = {0};
    arena_reserve(&arena, 2 * sizeof(struct call));
    struct call *call = ARENA_NEW(&arena, struct call, 1);
    struct server_call public = {arena_strdup(&arena, method),   arena_strdup(&arena, path),
                                 arena_strdup(&arena, timeout),  arena_strdup(&arena, authorization),
                                 .arrived = connection->arrived, .peer = connection->peer,
                                 .group = connection->group};
    if (!call || arena.failed) {
        arena_free(&arena);
        return NULL;
    }
    *call = (struct call){public, connection->server, connection, .arena = arena};
    return call;
}

static void call_free(struct call *call) {
    if (!call)
        return;
    if (call->connection)
        call->connection->call = NULL;
    call->server->buffered_bytes -= call->body.length;
    buf_free(&call->body);
    arena_free(&call->arena);
}

static void resume(struct connection *connection) {
    if (connection->suspended)
        MHD_resume_connection(connection->handle);
    connection->suspended = false;
}

static void set_answer(struct connection *connection, int status, const char *type, const char *body, size_t length) {
    struct MHD_Response *response = MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY);
    if (response && type && MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type) != MHD_YES) {
        MHD_destroy_response(response);
        response = NULL;
    }
    if (response && status == 503) /* Without it, the API server does not try again. */
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    connection->response = response;
    connection->status = status;
    enter(connection, SENDING, loop_now(connection->server));
    server_progress(connection->server, length);
}

void server_answer(struct server_call *public, int status, const char *content_type, const char *body, size_t length) {
    struct call *call = CONTAINER_OF(public, struct call, public);
    if (call->connection) {
        set_answer(call->connection, status, content_type, body, length);
        resume(call->connection);
    }
    server_wake(call->server);
    DL_DELETE(call->server->unanswered, call);
    call_free(call);
}

void server_answer_text(struct server_call *call, int status, const char *text) {
    server_answer(call, status, PLAIN_TEXT, text, strlen(text));
}

/* Of all the statuses that Go's client repeats, it shows the text only of a 500. */
void server_hand_back(struct server_call *call, const char *text) {
    struct connection *connection = CONTAINER_OF(call, struct call, public)->connection;
    server_shed(CONTAINER_OF(call, struct call, public)->server, true);
    server_answer_text(call, 500, text);
    if (connection && connection->response)
        MHD_add_response_header(connection->response, MHD_HTTP_HEADER_RETRY_AFTER, "0");
}

/* Under TLS, head and body are two records; the daemon corks the socket so that they leave as one packet. */
static enum MHD_Result send_answer(struct connection *connection) {
    struct MHD_Response *response = connection->response;
    if (!response)
        return MHD_NO;
    connection->response = NULL;
    if (connection->server->draining || connection->server->shedding || connection->refusal)
        MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result = MHD_queue_response(connection->handle, (unsigned)connection->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result send_refusal(struct connection *connection) {
    if (connection->refusal == ALREADY_ANSWERED)
        return MHD_NO;
    const struct server_limits *limits = &connection->server->limits;
    char text[128] = "the server is out of memory";
    if (connection->refusal == BODY_TOO_LARGE)
        snprintf(text, sizeof text, "the body is larger than the limit of %zu bytes", limits->body_bytes);
    else if (connection->refusal == TOO_MANY_BYTES)
        snprintf(text, sizeof text, "the bodies under way exceed the limit of %zu bytes", limits->buffered_bytes);
    else if (connection->refusal == TOO_MANY_CONNECTIONS)
        snprintf(text, sizeof text, "the limit of %zu connections is reached", limits->connections);
    server_complain(connection->server, text);
    int status = connection->refusal == BODY_TOO_LARGE ? 413 : 503;
    set_answer(connection, status, PLAIN_TEXT, text, strlen(text));
    return send_answer(connection);
}

static enum refusal check_room(const struct server *server, size_t have, unsigned long long more) {
    if (more > server->limits.body_bytes - have)
        return BODY_TOO_LARGE;
    return more > server->limits.buffered_bytes - server->buffered_bytes ? TOO_MANY_BYTES : NOT_REFUSED;
}

static uint32_t group_of(const struct server *server, struct address peer) {
    return server->groups.of ? server->groups.of(server->groups.context, peer) : 0;
}

bool exchange_has_room_for(struct server *server, struct address peer) {
    uint32_t group = group_of(server, peer);
    size_t own = 0, untrusted = 0;
    for (const struct connection *each = group ? server->connections : NULL; each; each = each->next) {
        own += each->group == group;
        untrusted += each->group != 0;
    }
    if (!group || (own < server->groups.connections && untrusted < server->limits.connections / 2))
        return true;
    struct error why;
    error_set(&why, "%s: %s", address_format(peer).text, server->groups.refusal);
    server_complain(server, why.text);
    return false;
}

static enum MHD_Result take_head(struct connection *connection, const char *method, const char *path) {
    if (connection->handed_back) { /* Closing before the body's end would fail the client's write. */
        connection->refusal = ALREADY_ANSWERED;
        return MHD_YES;
    }
    if (!connection->group && !exchange_has_room_for(connection->server, connection->peer))
        return MHD_NO;
    connection->group = group_of(connection->server, connection->peer);
    const char *length = MHD_lookup_connection_value(connection->handle, MHD_HEADER_KIND, "Content-Length");
    /* Room is checked here but taken only as bytes come, so that promising a body keeps no one else out. */
    connection->refusal = connection->surplus
                              ? TOO_MANY_CONNECTIONS
                              : check_room(connection->server, 0, strtoull(str_or(length, ""), NULL, 10));
    if (!connection->refusal && !(connection->call = call_new(connection, method, path)))
        connection->refusal = NO_MEMORY;
    return connection->refusal ? send_refusal(connection) : MHD_YES;
}

/* libmicrohttpd takes no answer in the middle of a body, so a refusal made here waits for its end. */
static void take_body(struct connection *connection, const char *bytes, size_t length) {
    if (connection->refusal)
        return;
    struct buf *body = &connection->call->body;
    connection->refusal = check_room(connection->server, body->length, length);
    if (!connection->refusal) {
        buf_add(body, bytes, length);
        connection->refusal = body->failed ? NO_MEMORY : NOT_REFUSED;
    }
    if (connection->refusal)
        call_free(connection->call);
    else
        connection->server->buffered_bytes += length;
}

static enum MHD_Result hand_over(struct connection *connection) {
    struct server *server = connection->server;
    struct call *call = connection->call;
    call->public.body = buf_text(&call->body);
    call->public.length = call->body.length;
    DL_APPEND(server->unanswered, call);
    enter(connection, WAITING, loop_now(server));
    connection->handed_in_turn = server->turn;
    server->handle(server->context, &call->public);
    if (connection->phase == SENDING)
        return send_answer(connection);
    server->left_waiting = true;
    return MHD_YES;
}

/* The daemon asks again on every run until the connection is suspended. Most answers come within one turn of the loop,
 * and so save the system calls of suspending and resuming. */
static enum MHD_Result keep_waiting(struct connection *connection) {
    if (connection->handed_in_turn != connection->server->turn && !connection->suspended) {
        MHD_suspend_connection(connection->handle);
        connection->suspended = true;
    }
    return MHD_YES;
}

enum MHD_Result exchange_advance(void *closure, struct MHD_Connection *handle, const char *path, const char *method,
                                 const char *version, const char *bytes, size_t *length, void **context) {
    (void)handle;
    (void)version;
    struct connection *connection = *context;
    if (!connection)
        return MHD_NO;
    if (connection->phase == WAITING)
        return keep_waiting(connection);
    server_progress(closure, 0);
    if (connection->phase == SENDING)
        return send_answer(connection);
    if (!connection->call && !connection->refusal)
        return take_head(connection, method, path);
    if (*length) {
        take_body(connection, bytes, *length);
        *length = 0;
        return MHD_YES;
    }
    return connection->refusal ? send_refusal(connection) : hand_over(connection);
}

void *exchange_begin(void *closure, const char *uri, struct MHD_Connection *handle) {
    (void)uri;
    struct connection *connection = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (connection) {
        connection->arrived = clock_now();
        enter(connection, RECEIVING, loop_now(closure));
        server_progress(closure, 0);
    }
    return connection;
}

static void forget_request(struct connection *connection) {
    if (connection->phase == WAITING)
        connection->call->connection = NULL; /* The owner still has it (S2). */
    else
        call_free(connection->call);
    connection->call = NULL;
    if (connection->response)
        MHD_destroy_response(connection->response);
    connection->response = NULL;
    enter(connection, IDLE, loop_now(connection->server));
}

void exchange_end(void *closure, struct MHD_Connection *handle, void **context, enum MHD_RequestTerminationCode code) {
    (void)handle;
    (void)code;
    struct server *server = closure;
    if (*context)
        forget_request(*context);
    server->used_at = loop_now(server);
    server_progress(server, 0);
}

static gnutls_session_t session_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
}

/* The daemon then finds the socket at its end, and closes the connection in its own time. */
static void cut_off(int fd) {
    shutdown(fd, SHUT_RDWR);
}

static struct connection *connection_new(struct server *server, struct MHD_Connection *handle) {
    int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection || (server->tls && !(connection->pair = server_tls_attach(server->tls, session_of(handle))))) {
        free(connection);
        cut_off(fd);
        return NULL;
    }
    connection->server = server;
    connection->handle = handle;
    connection->fd = fd;
    connection->peer =
        address_of_socket(MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
    connection->group = group_of(server, connection->peer);
    connection->surplus = server->connection_count >= server->limits.connections;
    connection->entered_at = server->used_at = loop_now(server);
    connection->deadline = server->used_at + server->limits.transfer_ms;
    DL_APPEND(server->connections, connection);
    server->unused_count++;
    server->connection_count++;
    return connection;
}

static void connection_free(struct connection *connection) {
    if (!connection)
        return;
    struct server *server = connection->server;
    forget_request(connection);
    if (connection->refusal)
        linger_start(&server->lingering, server->loop, connection->fd, loop_now(server) + LINGER_MS);
    server_tls_detach(connection->pair);
    DL_DELETE(server->connections, connection);
    server->connection_count--;
    free(connection);
}

void exchange_connection(void *closure, struct MHD_Connection *handle, void **context,
                         enum MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *context = connection_new(closure, handle);
    else
        connection_free(*context);
}

/* Go's client keeps a connection that it dialled and then did not need, like any idle one. */
static bool is_idle(const struct connection *connection) {
    return connection->phase == IDLE ||
           (connection->phase == UNUSED && !connection->surplus &&
            (!connection->server->tls || server_tls_established(session_of(connection->handle))));
}

/* Go's client does not repeat a request for which it has only just dialled. Timers run before the loop reads, so a
 * request may have come unseen. */
static bool may_hand_back(const struct connection *connection, int64_t now_ms) {
    char byte;
    return !connection->handed_back && is_idle(connection) &&
           (connection->phase == IDLE || now_ms >= connection->entered_at + connection->server->limits.quiet_ms) &&
           recv(connection->fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) <= 0;
}

/* Closing an idle connection would fail a request that is on its way. So this answers the next request before it
 * comes: Go's client repeats one that it has sent, and otherwise drops the connection itself. */
static void hand_back_ahead(struct connection *connection, int64_t now_ms) {
    static const char answer[] = "HTTP/1.1 500 Internal Server Error\r\nRetry-After: 0\r\nConnection: close\r\n"
                                 "Content-Length: 0\r\n\r\n";
    if (connection->server->tls)
        gnutls_record_send(session_of(connection->handle), answer, sizeof answer - 1);
    else
        send(connection->fd, answer, sizeof answer - 1, 0);
    connection->handed_back = true;
    enter(connection, IDLE, now_ms);
    connection->deadline = now_ms + connection->server->limits.transfer_ms;
}

/* libmicrohttpd's own timeout measures only silence, which a client that drips bytes never reaches. */
void exchange_enforce_deadlines(struct server *server, int64_t now_ms) {
    struct connection *connection;
    DL_FOREACH (server->connections, connection) {
        if ((server->shedding || server->closed) && may_hand_back(connection, now_ms))
            hand_back_ahead(connection, now_ms);
        if (now_ms < connection->deadline)
            continue;
        if (connection->phase == UNUSED && is_idle(connection)) {
            enter(connection, IDLE, now_ms);
            continue;
        }
        if (connection->phase != IDLE)
            server_complain(server,
                            connection->phase == UNUSED ? "a handshake took too long" : "a client was too slow");
        connection->deadline = NEVER;
        cut_off(connection->fd);
    }
}

void exchange_abandon_all(struct server *server) {
    struct call *call, *next;
    DL_FOREACH_SAFE (server->unanswered, call, next) {
        server_answer(&call->public, 503, NULL, "", 0);
    }
}
