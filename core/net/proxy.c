#include "net/proxy.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/address.h"

static bool within(const char *host, const char *network) {
    struct address address;
    struct cidr cidr;
    return address_parse(host, &address) && cidr_parse(network, &cidr) && cidr_has(cidr, address);
}

/* "example.com" covers that name and those under it; ".example.com" and "*.example.com" only those under it. */
static bool name_matches(const char *host, const char *pattern) {
    pattern += str_starts(pattern, "*.");
    size_t length = strlen(host), tail = strlen(pattern);
    if (tail == 0 || tail > length || strcasecmp(host + length - tail, pattern) != 0)
        return false;
    return *pattern == '.' || tail == length || host[length - tail - 1] == '.';
}

static bool entry_matches(char *entry, const char *host, const char *port) {
    struct address address, wanted;
    if (strchr(entry, '/')) /* ::/0 covers no address of IPv4. */
        return !strchr(entry, ':') == !strchr(host, ':') && within(host, entry);
    char *colon = strrchr(entry, ':');
    if (colon && !address_parse(entry, &wanted)) {
        if (!str_eq(colon + 1, port))
            return false;
        *colon = '\0';
        entry += *entry == '[';
        entry[strcspn(entry, "]")] = '\0';
    }
    return address_parse(host, &address) ? address_parse(entry, &wanted) && address_equal(address, wanted)
                                         : name_matches(host, entry);
}

static const char *variable(const char *upper, const char *lower) {
    const char *value = getenv(upper);
    if (!value || !*value)
        value = getenv(lower);
    return value && *value ? value : NULL;
}

const char *proxy_from_environment(bool https, const char *host, const char *port) {
    if (strcasecmp(host, "localhost") == 0 || within(host, "127.0.0.0/8") || within(host, "::1/128"))
        return NULL;
    for (const char *rest = str_or(variable("NO_PROXY", "no_proxy"), ""); *(rest += strspn(rest, ", \t"));) {
        char entry[300];
        size_t length = strcspn(rest, ", \t");
        snprintf(entry, sizeof entry, "%.*s", (int)length, rest);
        if (str_eq(entry, "*") || entry_matches(entry, host, port))
            return NULL;
        rest += length;
    }
    return https ? variable("HTTPS_PROXY", "https_proxy") : variable("HTTP_PROXY", "http_proxy");
}

const char *proxy_for_curl(struct arena *arena, const char *url) {
    if (!url)
        return "";
    const char *mark = strstr(url, "://"), *authority = mark ? mark + strlen("://") : url;
    if (strncasecmp(url, "socks5://", strlen("socks5://")) == 0)
        return arena_printf(arena, "socks5h://%s", authority);
    const char *end = strchrnul(authority, '/'), *last = end;
    while (last > authority && !strchr(":]@", last[-1]))
        last--;
    bool is_http = !mark || strncasecmp(url, "http://", strlen("http://")) == 0;
    bool has_port = last > authority && last[-1] == ':';
    return arena_printf(arena, "%.*s%s%s", (int)(end - url), url, is_http && !has_port ? ":80" : "", end);
}
