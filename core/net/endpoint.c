#include "net/endpoint.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "net/proxy.h"

enum { KEEPALIVE_S = 5, UNACKNOWLEDGED_MS = 15 * SECOND_MS, CONNECT_MS = 10 * SECOND_MS, OLDEST_CONNECTION_S = 86400 };

/* libcurl only reads these lists, so they can live in an arena and share a tail. A failure shows in the arena. */
static struct curl_slist *prepend(struct arena *arena, char *line, struct curl_slist *rest) {
    struct curl_slist *node = ARENA_NEW(arena, struct curl_slist, 1);
    if (node) {
        node->data = line;
        node->next = rest;
    }
    return node;
}

static bool add_header(struct endpoint *endpoint, const char *name, const char *value, struct error *err) {
    if (value && strpbrk(value, "\r\n"))
        return error_set(err, "the value for %s has a line break", name);
    if (value)
        endpoint->headers =
            prepend(&endpoint->arena, arena_printf(&endpoint->arena, "%s: %s", name, value), endpoint->headers);
    return true;
}

static const char *url_part(struct arena *arena, CURLU *url, CURLUPart which) {
    char *part = NULL;
    curl_url_get(url, which, &part, which == CURLUPART_PORT ? CURLU_DEFAULT_PORT : 0);
    const char *copy = arena_strdup(arena, part);
    curl_free(part);
    return copy;
}

static bool locate(struct endpoint *endpoint, CURLU *url, struct error *err) {
    const struct kubeconfig *config = endpoint->config;
    struct arena *arena = &endpoint->arena;
    if (curl_url_set(url, CURLUPART_URL, config->server, 0) != CURLUE_OK)
        return error_set(err, "the server \"%.200s\" is not a URL", config->server);
    const char *host = url_part(arena, url, CURLUPART_HOST), *port = url_part(arena, url, CURLUPART_PORT);
    const char *path = url_part(arena, url, CURLUPART_PATH), *name = config->tls_server_name;
    const char *bare = host && *host == '[' ? arena_strndup(arena, host + 1, strlen(host) - 2) : host;
    if (!bare || !port || !path)
        return error_no_memory(err);
    bool https = str_starts(config->server, "https://");
    endpoint->authority = arena_printf(arena, "%s:%s", host, port);
    endpoint->proxy =
        proxy_for_curl(arena, config->proxy_url ? config->proxy_url : proxy_from_environment(https, bare, port));
    endpoint->base_url = config->server;
    if (!name || !https)
        return true;
    if (strpbrk(name, "/@?#[] \r\n"))
        return error_set(err, "tls-server-name \"%.200s\" is not a host name", name);
    bool ipv6 = strchr(name, ':') != NULL;
    endpoint->base_url = arena_printf(arena, "https://%s%s%s:%s%s", ipv6 ? "[" : "", name, ipv6 ? "]" : "", port,
                                      str_eq(path, "/") ? "" : path);
    endpoint->connect_to = prepend(arena, arena_printf(arena, "::%s:%s", host, port), NULL);
    return add_header(endpoint, "Host", endpoint->authority, err);
}

bool endpoint_init(struct endpoint *endpoint, const struct kubeconfig *config, struct error *err) {
    *endpoint = (struct endpoint){.config = config};
    CURLU *url = curl_url();
    bool ok = url ? locate(endpoint, url, err) : error_no_memory(err);
    curl_url_cleanup(url);
    /* An empty value removes a header. With Expect, a large write would wait a round trip before its body. */
    ok = ok && add_header(endpoint, "Expect", "", err) &&
         add_header(endpoint, "Impersonate-User", config->as_user, err) &&
         add_header(endpoint, "Impersonate-Uid", config->as_uid, err);
    for (size_t i = 0; ok && i < config->as_groups.count; i++)
        ok = add_header(endpoint, "Impersonate-Group", config->as_groups.items[i], err);
    return ok && (!endpoint->arena.failed || error_no_memory(err));
}

void endpoint_free(struct endpoint *endpoint) {
    arena_free(&endpoint->arena);
}

static int set_up_socket(void *context, curl_socket_t fd, curlsocktype purpose) {
    (void)context;
    (void)purpose;
    fcntl(fd, F_SETFD, FD_CLOEXEC); /* Or an exec plugin, and the browser that it starts, keep the connection open. */
    /* Left to itself, Linux sends nine keepalives, and resends data for a quarter of an hour. */
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){UNACKNOWLEDGED_MS}, sizeof(unsigned));
    return CURL_SOCKOPT_OK;
}

#define SET(option, value) (curl_easy_setopt(handle, CURLOPT_##option, value) == CURLE_OK)

static bool set_pem(CURL *handle, CURLoption option, const char *pem) {
    struct curl_blob blob = {(void *)pem, strlen(pem), CURL_BLOB_COPY};
    return curl_easy_setopt(handle, option, &blob) == CURLE_OK;
}

/* Go checks an HTTPS proxy as it checks the server. libcurl has separate options for each. */
static const struct trust_options {
    CURLoption pem, file, folder, verify_peer, verify_host;
} OF_SERVER = {CURLOPT_CAINFO_BLOB, CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_SSL_VERIFYPEER, CURLOPT_SSL_VERIFYHOST},
  OF_PROXY = {CURLOPT_PROXY_CAINFO_BLOB, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH, CURLOPT_PROXY_SSL_VERIFYPEER,
              CURLOPT_PROXY_SSL_VERIFYHOST};

/* Go reads these variables, and passes over a path that is not there. libcurl does not read them. */
static bool set_path_from(CURL *handle, CURLoption option, const char *variable) {
    const char *path = getenv(variable);
    return !path || access(path, R_OK) != 0 || curl_easy_setopt(handle, option, path) == CURLE_OK;
}

static bool set_trust(CURL *handle, const struct trust_options *options, bool insecure, const char *ca) {
    if (insecure)
        return curl_easy_setopt(handle, options->verify_peer, 0L) == CURLE_OK &&
               curl_easy_setopt(handle, options->verify_host, 0L) == CURLE_OK;
    if (ca)
        return set_pem(handle, options->pem, ca);
    return set_path_from(handle, options->file, "SSL_CERT_FILE") &&
           set_path_from(handle, options->folder, "SSL_CERT_DIR");
}

static bool set_tls(CURL *handle, const struct endpoint *endpoint, const struct credentials *credentials) {
    bool insecure = endpoint->config->insecure;
    bool ok =
        SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) && set_trust(handle, &OF_SERVER, insecure, credentials->ca);
    if (credentials->ca || insecure) /* The system's authorities may then vouch only for a proxy. */
        ok = ok && SET(CAINFO, NULL) && SET(CAPATH, NULL);
    if (strncasecmp(endpoint->proxy, "https://", strlen("https://")) == 0)
        ok = ok && set_trust(handle, &OF_PROXY, insecure, credentials->ca);
    if (credentials->certificate)
        ok = ok && set_pem(handle, CURLOPT_SSLCERT_BLOB, credentials->certificate) &&
             set_pem(handle, CURLOPT_SSLKEY_BLOB, credentials->key);
    return ok;
}

/* Otherwise libcurl waits for its resolver's thread when a transfer is cancelled, and the whole loop with it. The
 * thread frees what it has once the lookup ends. A libcurl that lacks the option at run time does all the rest. */
static void leave_lookups_behind(CURL *handle) {
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#else
    (void)handle;
#endif
}

/* HTTP/1.1, because under HTTP/2 every stream shares one connection, and a retry reuses it when it is dead.
 * No cache of names, because libcurl would dial a server's old address for a minute, however often that fails. */
static bool set_connection(CURL *handle, const struct endpoint *endpoint, const struct credentials *credentials) {
    leave_lookups_behind(handle);
    return SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) && SET(NOSIGNAL, 1L) && SET(PATH_AS_IS, 1L) &&
           SET(USERAGENT, "bursar/" BURSAR_VERSION) && SET(TCP_NODELAY, 1L) && SET(TCP_KEEPALIVE, 1L) &&
           SET(TCP_KEEPIDLE, (long)KEEPALIVE_S) && SET(TCP_KEEPINTVL, (long)KEEPALIVE_S) &&
           SET(SOCKOPTFUNCTION, set_up_socket) && SET(CONNECTTIMEOUT_MS, (long)CONNECT_MS) &&
           SET(DNS_CACHE_TIMEOUT, 0L) && SET(MAXAGE_CONN, (long)OLDEST_CONNECTION_S) && SET(PROXY, endpoint->proxy) &&
           SET(NOPROXY, "") && SET(SUPPRESS_CONNECT_HEADERS, 1L) && SET(CONNECT_TO, endpoint->connect_to) &&
           set_tls(handle, endpoint, credentials);
}

bool endpoint_prepare(const struct endpoint *endpoint, CURL *handle, const struct api_request *request,
                      const struct credentials *credentials, struct arena *arena) {
    static const char JSON[] = "application/json";
    bool has_body = request->body || !(str_eq(request->method, "GET") || str_eq(request->method, "DELETE"));
    struct curl_slist *headers = endpoint->headers;
    headers = prepend(arena, arena_printf(arena, "Accept: %s", str_or(request->accept, JSON)), headers);
    if (has_body)
        headers = prepend(arena, arena_printf(arena, "Content-Type: %s", str_or(request->content_type, JSON)), headers);
    if (credentials->token)
        headers = prepend(arena, arena_printf(arena, "Authorization: Bearer %s", credentials->token), headers);
    const char *url = arena_printf(arena, "%s%s", endpoint->base_url, request->path);
    if (arena->failed || !set_connection(handle, endpoint, credentials) || !SET(URL, url) ||
        !SET(HTTPHEADER, headers) || !SET(CUSTOMREQUEST, request->method))
        return false;
    if (!has_body)
        return true;
    return SET(POSTFIELDSIZE_LARGE, (curl_off_t)(request->body ? request->length : 0)) &&
           SET(POSTFIELDS, str_or(request->body, ""));
}
