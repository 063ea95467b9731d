/* proxy.h: the proxy that kubectl would take from the environment. libcurl's own rules differ: it obeys ALL_PROXY,
 * proxies loopback, and reads NO_PROXY without ports. */
#pragma once

#include <stdbool.h>

/* NULL for a direct connection. An IPv6 host has no brackets. The result points into the environment. */
const char *proxy_from_environment(bool https, const char *host, const char *port);
