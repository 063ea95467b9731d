/* address.h: IP addresses and CIDRs. One of IPv4 is kept as IPv6 maps it, so that both compare alike. */
#pragma once

#include <arpa/inet.h>

#include "base/util.h"

enum { ADDRESS_BITS = 128 };

struct address {
    uint8_t bytes[ADDRESS_BITS / 8];
};

struct cidr {
    struct address first;
    uint32_t bits;
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

bool address_parse(const char *text, struct address *address);
struct address address_of_socket(const struct sockaddr *socket);
struct address_text address_format(struct address address);
bool address_is_localhost(struct address address); /* 127.0.0.1 or ::1, and no other of the loopback's. */

static inline bool address_equal(struct address a, struct address b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

bool cidr_parse(const char *text, struct cidr *cidr);
bool cidr_has(struct cidr cidr, struct address address);
