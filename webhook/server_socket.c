#include "webhook/server_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/table.h"

enum { MOST_LINGERING = 64 };

static bool split_address(const char *address, char host[NI_MAXHOST], const char **port) {
    const char *colon = strrchr(address, ':');
    if (!colon || colon - address >= NI_MAXHOST)
        return false;
    int length = (int)(colon - address);
    bool bracketed = length > 2 && address[0] == '[' && colon[-1] == ']';
    snprintf(host, NI_MAXHOST, "%.*s", bracketed ? length - 2 : length, address + bracketed);
    *port = colon + 1;
    size_t digits = strspn(*port, "0123456789");
    return (bracketed || !strchr(host, ':')) && digits && !(*port)[digits] && strtol(*port, NULL, 10) <= UINT16_MAX;
}

static bool set_option(int fd, int level, int option, int value) {
    return setsockopt(fd, level, option, &value, sizeof value) == 0;
}

/* A failure is a negated errno. */
static int bind_one(const struct addrinfo *where, bool reuse_port) {
    int fd = socket(where->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    if (set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) && set_option(fd, SOL_SOCKET, SO_REUSEPORT, reuse_port) &&
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) &&
        (where->ai_family != AF_INET6 || set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0)) &&
        bind(fd, where->ai_addr, where->ai_addrlen) == 0)
        return fd;
    int cause = errno;
    close(fd);
    return -cause;
}

static int bind_host(const char *host, const char *port, bool reuse_port, struct error *err) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found = NULL;
    int code = getaddrinfo(host, port, &hints, &found);
    if (code != 0 || !found) {
        error_set(err, "%s", gai_strerror(code));
        return -1;
    }
    const struct addrinfo *chosen = found;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET && chosen->ai_family != AF_INET)
            chosen = each; /* Whoever says "localhost" dials 127.0.0.1. */
    int fd = bind_one(chosen, reuse_port);
    if (fd < 0)
        error_set(err, "%s", strerror(-fd));
    freeaddrinfo(found);
    return fd;
}

static int bound_port(int fd) {
    struct sockaddr_in6 address = {0}; /* The port is at the same place for both families. */
    socklen_t size = sizeof address;
    return getsockname(fd, (struct sockaddr *)&address, &size) == 0 ? ntohs(address.sin6_port) : 0;
}

int socket_bind(const char *address, bool reuse_port, int *port, struct error *err) {
    char host[NI_MAXHOST];
    const char *service = NULL;
    if (!split_address(address, host, &service)) {
        error_set(err, "want HOST:PORT, [IPV6]:PORT or :PORT, with a port up to 65535");
        return -1;
    }
    int fd = bind_host(host[0] ? host : "::", service, reuse_port, err);
    if (fd < 0 && !host[0] && fd != -EADDRINUSE)
        fd = bind_host("0.0.0.0", service, reuse_port, err); /* A kernel without IPv6. */
    if (fd >= 0)
        *port = bound_port(fd);
    return fd;
}

void socket_allow_files(size_t count) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count)
        return;
    limit.rlim_cur = count < limit.rlim_max ? count : limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

struct lingerer {
    uv_poll_t poll;
    int fd;
    int64_t until_ms;
    struct lingerer **list, *prev, *next;
};

static void linger_closed(uv_handle_t *handle) {
    free(handle->data);
}

static void linger_stop(struct lingerer *linger) {
    DL_DELETE(*linger->list, linger);
    uv_close((uv_handle_t *)&linger->poll, linger_closed);
    close(linger->fd);
}

static void linger_readable(uv_poll_t *poll, int status, int events) {
    (void)events;
    struct lingerer *linger = poll->data;
    char discarded[16384];
    ssize_t length = status < 0 ? 0 : read(linger->fd, discarded, sizeof discarded);
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        linger_stop(linger);
}

void linger_start(struct lingerer **list, uv_loop_t *loop, int fd, int64_t until_ms) {
    struct lingerer *linger = NULL;
    int count = 0;
    DL_COUNT(*list, linger, count);
    if (count >= MOST_LINGERING || !(linger = calloc(1, sizeof *linger)))
        return;
    linger->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (linger->fd < 0 || uv_poll_init(loop, &linger->poll, linger->fd) != 0) {
        if (linger->fd >= 0)
            close(linger->fd);
        free(linger);
        return;
    }
    linger->poll.data = linger;
    linger->until_ms = until_ms;
    linger->list = list;
    DL_APPEND(*list, linger);
    shutdown(linger->fd, SHUT_WR);
    uv_poll_start(&linger->poll, UV_READABLE, linger_readable);
}

void linger_expire(struct lingerer **list, int64_t now_ms) {
    struct lingerer *linger, *next;
    DL_FOREACH_SAFE (*list, linger, next) {
        if (linger->until_ms <= now_ms)
            linger_stop(linger);
    }
}
