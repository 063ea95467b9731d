/* server_private.h: what server.c (the loop and the life cycle) and server_exchange.c (requests) share. */
#pragma once

#include <microhttpd.h>

#include "webhook/server.h"

struct server {
    uv_loop_t *loop;
    struct server_limits limits;
    struct server_groups groups;
    void *context;
    void (*handle)(void *context, struct server_call *call);

    struct MHD_Daemon *daemon;
    struct server_tls *tls; /* NULL for plain HTTP. */
    struct lingerer *lingering;
    int listener, port;
    bool reuse_port, wants_to_listen, listening, shedding, draining, closed;

    uv_poll_t listener_poll, daemon_poll;
    uv_idle_t next_turn;
    uv_timer_t backoff, sweep;
    int open_handles;

    struct connection *connections;
    struct call *unanswered;
    size_t connection_count;
    size_t unused_count; /* Connections that have sent no request yet; only these can be in a handshake. */
    size_t busy_count;   /* Connections with a request under way. */
    size_t buffered_bytes;
    int64_t used_at, complained_at;

    uint64_t turn;      /* Counts the times that the loop has handed control to the daemon. */
    bool left_waiting;  /* In this turn, the handler returned without an answer. */
    size_t runs_left;   /* How often the daemon may yet run without a sign of progress. */
    int64_t backoff_ms; /* The wait after that. */
};

/* server.c */
void server_wake(struct server *server);                   /* Runs the daemon before the loop sleeps. */
void server_progress(struct server *server, size_t bytes); /* Something moved, and `bytes` are about to be written. */
void server_complain(struct server *server, const char *why); /* Logs a refusal, at most once a second. */

/* server_exchange.c: the daemon's callbacks, whose closure is the server. */
void exchange_connection(void *closure, struct MHD_Connection *handle, void **context,
                         enum MHD_ConnectionNotificationCode code);
void *exchange_begin(void *closure, const char *uri, struct MHD_Connection *handle);
enum MHD_Result exchange_advance(void *closure, struct MHD_Connection *handle, const char *path, const char *method,
                                 const char *version, const char *bytes, size_t *length, void **context);
void exchange_end(void *closure, struct MHD_Connection *handle, void **context, enum MHD_RequestTerminationCode code);

bool exchange_has_room_for(struct server *server, struct address peer); /* For its group. Logs a refusal. */
void exchange_enforce_deadlines(struct server *server, int64_t now_ms);
void exchange_abandon_all(struct server *server); /* Frees the unanswered calls and leaves nothing suspended. */
