/* proxy.h: the proxy that kubectl would take from the environment. libcurl's own rules differ: it obeys ALL_PROXY,
 * proxies loopback, and reads NO_PROXY without ports. */
#pragma once

#include "base/arena.h"

/* NULL for a direct connection. An IPv6 host has no brackets. The result points into the environment. */
const char *proxy_from_environment(bool https, const char *host, const char *port);

/* The URL with which libcurl does what kubectl does with this one: a SOCKS5 proxy resolves the server's name, and an
 * HTTP proxy is on port 80 by default, not 1080. "" for NULL. The caller checks the arena. */
const char *proxy_for_curl(struct arena *arena, const char *url);
