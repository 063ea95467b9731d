/* wire.h: blocking HTTP/1.1 over TLS on loopback, for benchmarks that must spend less than what they measure.
 * Errors: false means that the peer has gone. Whatever else goes wrong ends the program. */
#pragma once

#include <openssl/ssl.h>

#include "base/buf.h"

struct wire {
    SSL *tls;
    struct buf in, out; /* `in` has the last message, and `body` points into it. */
    const char *body;
};

_Noreturn void wire_die(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *wire_file(const char *name); /* Its text, for the caller to free. */
int wire_number(const char *text);
int64_t wire_cpu_us(pid_t pid);

/* Both take their keys from the current folder: serving.crt and serving.key, or ca.crt. */
SSL_CTX *wire_context(bool server);
int wire_listen(int *port);
bool wire_open(struct wire *wire, SSL_CTX *context, int fd);
void wire_connect(struct wire *wire, SSL_CTX *context, int port);
void wire_close(struct wire *wire);

bool wire_read(struct wire *wire);  /* One message, whose body has a Content-Length or is empty. */
bool wire_flush(struct wire *wire); /* Sends `out`, and clears it. */
bool wire_send(struct wire *wire, const char *first_line, const char *body);
