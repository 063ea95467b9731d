/* endpoint.h: turns a kubeconfig and a request into libcurl's options. Ownership: the config is borrowed. */
#pragma once

#include <curl/curl.h>

#include "base/api.h"
#include "net/credentials.h"

struct endpoint {
    const struct kubeconfig *config;
    struct arena arena;
    const char *authority; /* host:port, for errors. */
    const char *base_url;  /* With tls-server-name as its host, if that is set; `connect_to` then has the real one. */
    const char *proxy;     /* "" for none. */
    struct curl_slist *connect_to;
    struct curl_slist *headers; /* Those of every request. */
};

bool endpoint_init(struct endpoint *endpoint, const struct kubeconfig *config, struct error *err);
void endpoint_free(struct endpoint *endpoint); /* Also after a failure. */

/* For a new or reset handle. The request's body and the arena must last as long as the transfer. False when out of
 * memory. */
bool endpoint_prepare(const struct endpoint *endpoint, CURL *handle, const struct api_request *request,
                      const struct credentials *credentials, struct arena *arena);
