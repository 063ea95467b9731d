/* server.c: runs libmicrohttpd in external epoll mode on the loop, feeds it connections, and winds it down. */
#include <errno.h>
#include <gnutls/abstract.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "webhook/server_private.h"
#include "webhook/server_socket.h"
#include "webhook/server_tls.h"

enum {
    SURPLUS_CONNECTIONS = 64, /* Past the limit, so many get a 503; the rest are closed unanswered. */
    OTHER_FILES = 512,
    ACCEPTS_PER_TURN = 32,
    RUNS_PER_TURN = 8,
    RUNS_WITHOUT_PROGRESS = 4,
    BYTES_PER_RUN = 8192, /* A run writes at least this much of an answer, if the socket has room. */
    LONGEST_BACKOFF_MS = 128,
};

/* MHD_USE_NO_THREAD_SAFETY, by number because a program that was built with 0.9, which ignores it, may run with 1.0.
 * Without it 1.0 tells of an added connection only in its next run, and until then the connection is not counted. */
enum { ONE_THREAD = 1 << 19 };

static const char TLS_PRIORITIES[] = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-DHE-RSA:"
                                     "-CIPHER-ALL:+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305";

static void on_next_turn(uv_idle_t *idle);
static void on_listener(uv_poll_t *poll, int status, int events);

void server_wake(struct server *server) {
    uv_idle_start(&server->next_turn, on_next_turn);
}

void server_progress(struct server *server, size_t bytes) {
    if (server->runs_left < RUNS_WITHOUT_PROGRESS)
        server->runs_left = RUNS_WITHOUT_PROGRESS;
    server->runs_left += bytes / BYTES_PER_RUN;
    server->backoff_ms = 1;
}

void server_complain(struct server *server, const char *why) {
    int64_t now_ms = (int64_t)uv_now(server->loop);
    if (now_ms - server->complained_at < SECOND_MS)
        return;
    server->complained_at = now_ms;
    log_warn("request dropped", "error", why);
}

static void on_backoff(uv_timer_t *timer) {
    struct server *server = timer->data;
    server->runs_left = RUNS_WITHOUT_PROGRESS;
    server_wake(server);
}

/* The daemon has no timeouts of its own, so it asks to be run either at once or not at all. */
static bool daemon_has_work(const struct server *server) {
    MHD_UNSIGNED_LONG_LONG timeout = 0;
    return MHD_get_timeout(server->daemon, &timeout) == MHD_YES;
}

/* While a handshake waits for its client, the daemon claims to have work. Obeying would spin; and since the client's
 * next bytes wake the loop anyway, it is enough to look now and then for work that hides behind that claim. */
static bool daemon_may_be_spinning(const struct server *server) {
    return server->tls && server->unused_count && !server->runs_left;
}

static void run_daemon(struct server *server) {
    server->turn++;
    server->left_waiting = false;
    bool again = true;
    for (int i = 0; again && i < RUNS_PER_TURN && !server->left_waiting; i++) {
        server->runs_left -= server->runs_left > 0;
        uv_idle_stop(&server->next_turn); /* This run serves whoever has asked for one so far. */
        MHD_run(server->daemon);
        again = daemon_has_work(server);
        if (again && daemon_may_be_spinning(server)) {
            uv_timer_start(&server->backoff, on_backoff, (uint64_t)server->backoff_ms, 0);
            server->backoff_ms = min64(server->backoff_ms * 2, LONGEST_BACKOFF_MS);
            again = false;
        }
    }
    if (again || server->left_waiting)
        server_wake(server);
}

static void on_next_turn(uv_idle_t *idle) {
    run_daemon(idle->data);
}

static void on_daemon(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    server_progress(poll->data, 0);
    run_daemon(poll->data);
}

static void on_sweep(uv_timer_t *timer) {
    struct server *server = timer->data;
    int64_t now_ms = (int64_t)uv_now(server->loop);
    exchange_enforce_deadlines(server, now_ms);
    linger_expire(&server->lingering, now_ms);
    if (server->listening)
        uv_poll_start(&server->listener_poll, UV_READABLE, on_listener);
}

static void start_sweeps(struct server *server) {
    const struct server_limits *limits = &server->limits;
    int64_t ms =
        server->closed || server->shedding ? limits->quiet_ms / 20 : min64(limits->transfer_ms, limits->idle_ms) / 10;
    uint64_t period = (uint64_t)max64(ms, 1);
    uv_timer_start(&server->sweep, on_sweep, period, period);
}

/* False when there is nothing more to accept just now. */
static bool accept_one(struct server *server) {
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int fd = accept4(server->listener, (struct sockaddr *)&peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == ECONNABORTED || errno == EINTR)
            return true;
        if (errno != EAGAIN) { /* Out of files or memory: the listener stays readable, so wait for the next sweep. */
            server_complain(server, strerror(errno));
            uv_poll_stop(&server->listener_poll);
        }
        return false;
    }
    if (!exchange_has_room_for(server, address_of_socket((struct sockaddr *)&peer)))
        close(fd);
    else if (MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, size) != MHD_YES) /* It has closed fd. */
        server_complain(server, "no room for another connection");
    return true;
}

static void on_listener(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++)
        if (!accept_one(poll->data))
            break;
}

static void on_listen_retry(uv_timer_t *timer) {
    server_listen(timer->data);
}

void server_listen(struct server *server) {
    server->wants_to_listen = true;
    if (server->closed || server->listening || (server->tls && !server_tls_has_pair(server->tls)))
        return;
    if (listen(server->listener, SOMAXCONN) != 0) { /* Another process was bound to the port too, and listened first. */
        log_error("cannot listen", "error", strerror(errno));
        uv_timer_start(&server->backoff, on_listen_retry, SECOND_MS, 0);
        return;
    }
    server->listening = true;
    uv_poll_start(&server->listener_poll, UV_READABLE, on_listener);
    start_sweeps(server);
}

bool server_set_certificate(struct server *server, const char *certificate, const char *key, struct error *err) {
    if (!server_tls_set(server->tls, certificate, key, err))
        return false;
    if (server->wants_to_listen)
        server_listen(server);
    return true;
}

/* The daemon does not start without a source of certificates. It is never asked: each session is given its own. */
static int no_certificate(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                          const gnutls_pk_algorithm_t *algorithms, int algorithm_count, gnutls_pcert_st **chain,
                          unsigned *chain_length, gnutls_privkey_t *key) {
    (void)session, (void)issuers, (void)issuer_count, (void)algorithms, (void)algorithm_count, (void)chain, (void)key;
    *chain_length = 0;
    return -1;
}

static struct MHD_Daemon *start_daemon(struct server *server) {
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, SERVER_CONNECTION_MEMORY, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)server->limits.connections + SURPLUS_CONNECTIONS, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)exchange_connection, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)exchange_begin, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)exchange_end, server},
        {server->tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, (void *)TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)no_certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                     MHD_USE_SUPPRESS_DATE_NO_CLOCK | ONE_THREAD | (server->tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
}

static struct server_limits with_defaults(struct server_limits limits) {
    return (struct server_limits){
        .body_bytes = limits.body_bytes ? limits.body_bytes : SERVER_BODY_BYTES,
        .buffered_bytes = limits.buffered_bytes ? limits.buffered_bytes : SERVER_BUFFERED_BYTES,
        .connections = limits.connections ? limits.connections : SERVER_CONNECTIONS,
        .transfer_ms = limits.transfer_ms ? limits.transfer_ms : SERVER_TRANSFER_MS,
        .idle_ms = limits.idle_ms ? limits.idle_ms : SERVER_IDLE_MS,
        .quiet_ms = limits.quiet_ms ? limits.quiet_ms : SECOND_MS,
    };
}

/* A handle's data is set only while it is open. */
static bool opened(struct server *server, void *handle, int code, struct error *err) {
    if (code != 0)
        return error_set(err, "%s", uv_strerror(code));
    ((uv_handle_t *)handle)->data = server;
    server->open_handles++;
    return true;
}

static void on_handle_closed(uv_handle_t *handle) {
    struct server *server = handle->data;
    if (--server->open_handles == 0 && !server->daemon)
        free(server);
}

static void close_handle(void *handle) {
    if (((uv_handle_t *)handle)->data && !uv_is_closing(handle))
        uv_close(handle, on_handle_closed);
}

static bool start(struct server *server, const struct server_options *options, struct error *err) {
    if (options->client_ca && !options->tls)
        return error_set(err, "a client CA needs TLS");
    if (options->tls && !(server->tls = server_tls_new(options->client_ca, err)))
        return false;
    server->listener = socket_bind(options->address, options->reuse_port, &server->port, err);
    if (server->listener < 0)
        return false;
    socket_allow_files(server->limits.connections + OTHER_FILES);
    if (!(server->daemon = start_daemon(server)))
        return error_set(err, "libmicrohttpd did not start");
    int epoll = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    uv_loop_t *loop = server->loop;
    return opened(server, &server->next_turn, uv_idle_init(loop, &server->next_turn), err) &&
           opened(server, &server->backoff, uv_timer_init(loop, &server->backoff), err) &&
           opened(server, &server->sweep, uv_timer_init(loop, &server->sweep), err) &&
           opened(server, &server->listener_poll, uv_poll_init(loop, &server->listener_poll, server->listener), err) &&
           opened(server, &server->daemon_poll, uv_poll_init(loop, &server->daemon_poll, epoll), err) &&
           uv_poll_start(&server->daemon_poll, UV_READABLE, on_daemon) == 0;
}

struct server *server_new(uv_loop_t *loop, const struct server_options *options, struct error *err) {
    struct server *server = malloc(sizeof *server);
    if (!server) {
        error_no_memory(err);
        return NULL;
    }
    *server = (struct server){.loop = loop,
                              .limits = with_defaults(options->limits),
                              .groups = options->groups,
                              .reuse_port = options->reuse_port,
                              .context = options->context,
                              .handle = options->handle,
                              .listener = -1};
    if (start(server, options, err))
        return server;
    error_wrap(err, "listen on %s", options->address);
    server_free(server);
    return NULL;
}

static void close_listener(struct server *server) {
    close_handle(&server->listener_poll);
    if (server->listener >= 0)
        close(server->listener);
    server->listener = -1;
    server->listening = false;
    server->closed = true;
}

void server_free(struct server *server) {
    if (!server)
        return;
    close_listener(server);
    exchange_abandon_all(server); /* Stopping the daemon with a suspended connection aborts. */
    close_handle(&server->daemon_poll);
    close_handle(&server->next_turn);
    close_handle(&server->backoff);
    close_handle(&server->sweep);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    server->daemon = NULL;
    linger_expire(&server->lingering, NEVER);
    server_tls_free(server->tls);
    if (!server->open_handles)
        free(server);
}

int server_port(const struct server *server) {
    return server->port;
}

size_t server_connections(const struct server *server) {
    return server->connection_count;
}

void server_shed(struct server *server, bool on) {
    if (server->shedding == on)
        return;
    server->shedding = on;
    exchange_enforce_deadlines(server, (int64_t)uv_now(server->loop));
    start_sweeps(server);
}

/* Ending a listener resets the connections in its queue, whose clients think that they are through. */
static void accept_all(struct server *server) {
    for (int i = 0; i < SOMAXCONN && server->listening; i++)
        if (!accept_one(server))
            break;
}

void server_stand_back(struct server *server) {
    if (!server->reuse_port || !server->listening)
        return;
    accept_all(server);
    uv_poll_stop(&server->listener_poll);
    shutdown(server->listener, SHUT_RD); /* It stays bound. */
    server->wants_to_listen = server->listening = false;
}

void server_drain(struct server *server) {
    server->draining = true;
}

void server_close(struct server *server) {
    server_drain(server);
    accept_all(server);
    close_listener(server);
    exchange_enforce_deadlines(server, (int64_t)uv_now(server->loop));
    start_sweeps(server);
}

bool server_finished(const struct server *server) {
    if (!server->closed || server->busy_count || server->unanswered)
        return false;
    return !server->connection_count || (int64_t)uv_now(server->loop) - server->used_at >= server->limits.quiet_ms;
}
