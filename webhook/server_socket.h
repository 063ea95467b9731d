/* server_socket.h: the server's own work on sockets, before and after libmicrohttpd has them. */
#pragma once

#include <uv.h>

#include "base/error.h"

/* A non-blocking socket that is bound to server_options.address and does not listen yet; negative on failure. */
int socket_bind(const char *address, bool reuse_port, int *port, struct error *err);

/* Raises the process's limit on open files to `count`, as far as it may. */
void socket_allow_files(size_t count);

/* Closing a socket with unread input resets it, and the client may then lose the refusal that it was sent. A lingering
 * socket discards input until the client closes it or time is up. `list` starts as NULL and must not move. */
struct lingerer;
void linger_start(struct lingerer **list, uv_loop_t *loop, int fd, int64_t until_ms); /* Works on a copy of fd. */
void linger_expire(struct lingerer **list, int64_t now_ms);
