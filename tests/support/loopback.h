/* loopback.h: an HTTPS server for the client's tests, with a thread for each connection. Its paths:
 *
 *     /status/N   that status, with Retry-After: 2 and a Location
 *     /once/N     that status with Retry-After: 1 if it is the first request, and then like any other
 *     /stream     the chunk "one", and after loopback_release the chunk "two" and the end
 *     /hang       no answer until loopback_release
 *     /cut        half of a body
 *     /last       like any other, and then the connection ends with TLS's farewell, as when Go closes an idle one
 *     /bytes/N    that many spaces
 *     any other   a description of the connection, then the request as it came
 *
 * It is also a proxy that answers each CONNECT itself, with or without TLS. */
#pragma once

#include <stdatomic.h>

#include "net/x509.h"

struct loopback {
    int port;
    atomic_int connections, requests, tunnels;
};

struct loopback *loopback_start(const struct x509_issued *identity); /* One at a time. */
void loopback_release(void);                                         /* Ends all waiting, now and later. */
void loopback_stop(void);                                            /* Close the clients first. */
