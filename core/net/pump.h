/* pump.h: drives one libcurl multi handle, which is one pool of connections, from a libuv loop.
 * It never keeps the loop alive. Ownership: the owner adds and removes the transfers. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <uv.h>

struct pump {
    CURLM *multi;
    uv_timer_t timer;
    struct pump_socket *sockets;
    /* libcurl has run, for a socket or else for its timer. True asks for the socket to be read again. */
    bool (*ran)(struct pump *pump, bool for_socket);
    void (*closed)(struct pump *pump);
};

/* False when out of memory. Either way it needs pump_close. */
bool pump_init(struct pump *pump, uv_loop_t *loop, bool (*ran)(struct pump *, bool));
void pump_kick(struct pump *pump); /* Starts the transfers just added, without waiting for the loop or calling `ran`. */
void pump_close(struct pump *pump, void (*closed)(struct pump *)); /* Remove every transfer first. */
