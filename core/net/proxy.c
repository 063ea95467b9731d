#include "net/proxy.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/util.h"

struct address {
    int bits; /* 32 or 128; 0 for a name. */
    unsigned char bytes[16];
};

static struct address address_of(const char *text) {
    struct address address = {0};
    if (inet_pton(AF_INET, text, address.bytes) == 1)
        address.bits = 32;
    else if (inet_pton(AF_INET6, text, address.bytes) == 1)
        address.bits = 128;
    return address;
}

static bool within(struct address address, struct address network, long bits) {
    if (!address.bits || address.bits != network.bits || bits < 0 || bits > address.bits)
        return false;
    for (long bit = 0; bit < bits; bit++)
        if ((address.bytes[bit / 8] ^ network.bytes[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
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
    struct address address = address_of(host);
    char *slash = strchr(entry, '/'), *colon = strrchr(entry, ':'), *end;
    if (slash) {
        *slash = '\0';
        long bits = strtol(slash + 1, &end, 10);
        return end > slash + 1 && !*end && within(address, address_of(entry), bits);
    }
    if (colon && !address_of(entry).bits) {
        if (!str_eq(colon + 1, port))
            return false;
        *colon = '\0';
        entry += *entry == '[';
        entry[strcspn(entry, "]")] = '\0';
    }
    return address.bits ? within(address, address_of(entry), address.bits) : name_matches(host, entry);
}

static const char *variable(const char *upper, const char *lower) {
    const char *value = getenv(upper);
    if (!value || !*value)
        value = getenv(lower);
    return value && *value ? value : NULL;
}

const char *proxy_from_environment(bool https, const char *host, const char *port) {
    struct address address = address_of(host);
    if (strcasecmp(host, "localhost") == 0 || within(address, address_of("127.0.0.0"), 8) ||
        within(address, address_of("::1"), 128) || within(address, address_of("::ffff:127.0.0.0"), 104))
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
