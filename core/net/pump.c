#include "net/pump.h"

#include <stdlib.h>

#include "base/table.h"
#include "base/util.h"

/* libcurl reads about 16 KiB at a time. This drains a watch in one turn, yet lets no list starve the loop. */
enum { MOST_READS = 16 };

struct pump_socket {
    uv_poll_t poll;
    struct pump *pump; /* NULL once it is closing. */
    curl_socket_t fd;
    struct pump_socket *prev, *next;
};

static void free_socket(uv_handle_t *handle) {
    free(CONTAINER_OF(handle, struct pump_socket, poll));
}

static void close_socket(struct pump *pump, struct pump_socket *socket) {
    DL_DELETE(pump->sockets, socket);
    socket->pump = NULL;
    uv_close((uv_handle_t *)&socket->poll, free_socket);
}

static void on_poll(uv_poll_t *poll, int status, int events) {
    struct pump_socket *socket = CONTAINER_OF(poll, struct pump_socket, poll);
    struct pump *pump = socket->pump;
    /* On an error libuv stops polling. Reading and writing is how libcurl learns the cause. */
    if (status < 0) {
        events = UV_READABLE | UV_WRITABLE;
        uv_poll_start(poll, events, on_poll);
    }
    int action = (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0), running;
    int reads = 0;
    do
        curl_multi_socket_action(pump->multi, socket->fd, action, &running);
    while (pump->ran(pump, true) && socket->pump && ++reads < MOST_READS);
}

static struct pump_socket *open_socket(struct pump *pump, curl_socket_t fd) {
    struct pump_socket *socket = calloc(1, sizeof *socket);
    if (!socket || uv_poll_init_socket(pump->timer.loop, &socket->poll, fd) != 0) {
        free(socket);
        return NULL;
    }
    uv_unref((uv_handle_t *)&socket->poll);
    socket->pump = pump;
    socket->fd = fd;
    DL_APPEND(pump->sockets, socket);
    curl_multi_assign(pump->multi, fd, socket);
    return socket;
}

/* A socket that cannot be polled leaves its one transfer to time out. To report it would end all the others. */
static int on_interest(CURL *handle, curl_socket_t fd, int what, void *context, void *assigned) {
    (void)handle;
    struct pump_socket *socket = assigned;
    if (what == CURL_POLL_REMOVE) {
        if (socket)
            close_socket(context, socket);
    } else if (socket || (socket = open_socket(context, fd))) {
        int events = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
        uv_poll_start(&socket->poll, events, on_poll);
    }
    return 0;
}

static void on_timer(uv_timer_t *timer);

static void set_timer(struct pump *pump, long wait_ms) {
    if (wait_ms < 0)
        uv_timer_stop(&pump->timer);
    else
        uv_timer_start(&pump->timer, on_timer, (uint64_t)wait_ms, 0);
}

/* libcurl announces a timeout only when it changes, and libuv's coarser clock may fire just before it is due. */
static void on_timer(uv_timer_t *timer) {
    struct pump *pump = CONTAINER_OF(timer, struct pump, timer);
    long wait_ms = -1;
    pump_kick(pump);
    curl_multi_timeout(pump->multi, &wait_ms);
    set_timer(pump, wait_ms == 0 ? 1 : wait_ms);
    pump->ran(pump, false);
}

static int on_timeout_change(CURLM *multi, long wait_ms, void *context) {
    (void)multi;
    set_timer(context, wait_ms);
    return 0;
}

bool pump_init(struct pump *pump, uv_loop_t *loop, bool (*ran)(struct pump *, bool)) {
    *pump = (struct pump){.multi = curl_multi_init(), .ran = ran};
    uv_timer_init(loop, &pump->timer);
    uv_unref((uv_handle_t *)&pump->timer);
    if (!pump->multi)
        return false;
    curl_multi_setopt(pump->multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(pump->multi, CURLMOPT_SOCKETDATA, pump);
    curl_multi_setopt(pump->multi, CURLMOPT_TIMERFUNCTION, on_timeout_change);
    curl_multi_setopt(pump->multi, CURLMOPT_TIMERDATA, pump);
#if CURL_AT_LEAST_VERSION(8, 20, 0)
    /* The resolver's threads are the multi handle's, and closing would wait for them. */
    curl_multi_setopt(pump->multi, CURLMOPT_QUICK_EXIT, 1L);
#endif
    return true;
}

void pump_kick(struct pump *pump) {
    int running;
    curl_multi_socket_action(pump->multi, CURL_SOCKET_TIMEOUT, 0, &running);
}

static void on_closed(uv_handle_t *handle) {
    struct pump *pump = CONTAINER_OF(handle, struct pump, timer);
    pump->closed(pump);
}

void pump_close(struct pump *pump, void (*closed)(struct pump *)) {
    curl_multi_cleanup(pump->multi);
    pump->multi = NULL;
    while (pump->sockets)
        close_socket(pump, pump->sockets);
    pump->closed = closed;
    uv_close((uv_handle_t *)&pump->timer, on_closed);
}
