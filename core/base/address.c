#include "base/address.h"

#include <stdio.h>
#include <stdlib.h>

enum { V4_OFFSET = 12 };

static struct address mapped(const struct in_addr *v4) {
    struct address address = {.bytes[10] = 0xff, .bytes[11] = 0xff};
    memcpy(address.bytes + V4_OFFSET, v4, sizeof *v4);
    return address;
}

bool address_parse(const char *text, struct address *address) {
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, address->bytes) == 1;
    *address = mapped(&v4);
    return true;
}

struct address address_of_socket(const struct sockaddr *socket) {
    if (socket->sa_family == AF_INET)
        return mapped(&((const struct sockaddr_in *)(const void *)socket)->sin_addr);
    struct address address;
    memcpy(address.bytes, &((const struct sockaddr_in6 *)(const void *)socket)->sin6_addr, sizeof address.bytes);
    return address;
}

struct address_text address_format(struct address address) {
    struct address_text out = {""};
    bool v4 = cidr_has((struct cidr){mapped(&(struct in_addr){0}), V4_OFFSET * 8}, address);
    inet_ntop(v4 ? AF_INET : AF_INET6, address.bytes + (v4 ? V4_OFFSET : 0), out.text, sizeof out.text);
    return out;
}

bool address_is_localhost(struct address address) {
    return address_equal(address, mapped(&(struct in_addr){htonl(INADDR_LOOPBACK)})) ||
           address_equal(address, (struct address){.bytes[15] = 1});
}

bool cidr_parse(const char *text, struct cidr *cidr) {
    char address[INET6_ADDRSTRLEN], bits[4], rest;
    if (sscanf(text, "%45[^/]/%3[0-9]%c", address, bits, &rest) != 2 || !address_parse(address, &cidr->first))
        return false;
    cidr->bits = (uint32_t)strtoul(bits, NULL, 10) + (strchr(address, ':') ? 0 : V4_OFFSET * 8);
    return cidr->bits <= ADDRESS_BITS;
}

bool cidr_has(struct cidr cidr, struct address address) {
    size_t whole = cidr.bits / 8, rest = cidr.bits % 8;
    return memcmp(cidr.first.bytes, address.bytes, whole) == 0 &&
           (!rest || (cidr.first.bytes[whole] ^ address.bytes[whole]) >> (8 - rest) == 0);
}
