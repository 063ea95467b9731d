#include "tests/bench/wire.h"

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

enum { MAX_FILE = 64 << 20, RECORD = 16 << 10, PATIENCE_S = 60 };

void wire_die(const char *format, ...) {
    struct buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, buf_text(&text));
    _exit(1);
}

char *wire_file(const char *name) {
    struct buf text = {0};
    struct error err = {"it is empty"};
    if (!file_read(name, MAX_FILE, &text, &err) || !text.data)
        wire_die("%s: %s", name, err.text);
    return text.data;
}

int wire_number(const char *text) {
    char *end;
    long value = strtol(text, &end, 10);
    if (!*text || *end || value < 0 || value > INT_MAX / 2)
        wire_die("want a number, not \"%s\"", text);
    return (int)value;
}

int64_t wire_cpu_us(pid_t pid) {
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
        wire_die("there is no process %d", pid);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

/* The cipher is the one that Go prefers on a machine with AES instructions. */
SSL_CTX *wire_context(bool server) {
    SSL_CTX *context = SSL_CTX_new(server ? TLS_server_method() : TLS_client_method());
    if (!context || !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256") ||
        (server ? !SSL_CTX_use_certificate_chain_file(context, "serving.crt") ||
                      !SSL_CTX_use_PrivateKey_file(context, "serving.key", SSL_FILETYPE_PEM)
                : !SSL_CTX_load_verify_file(context, "ca.crt")))
        wire_die("cannot read the certificates");
    SSL_CTX_set_verify(context, server ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_read_ahead(context, 1);
    return context;
}

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int wire_listen(int *port) {
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &size))
        wire_die("cannot listen: %s", strerror(errno));
    *port = ntohs(address.sin_port);
    return fd;
}

bool wire_open(struct wire *wire, SSL_CTX *context, int fd) {
    *wire = (struct wire){.tls = SSL_new(context)};
    if (!wire->tls || !SSL_set_fd(wire->tls, fd))
        wire_die("out of memory");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return (SSL_is_server(wire->tls) ? SSL_accept(wire->tls) : SSL_connect(wire->tls)) == 1;
}

void wire_connect(struct wire *wire, SSL_CTX *context, int port) {
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_S, 0}, sizeof(struct timeval)) ||
        connect(fd, (struct sockaddr *)&address, sizeof address) || !wire_open(wire, context, fd))
        wire_die("cannot connect to port %d", port);
}

void wire_close(struct wire *wire) {
    close(SSL_get_fd(wire->tls));
    SSL_free(wire->tls);
    buf_free(&wire->in);
    buf_free(&wire->out);
}

bool wire_read(struct wire *wire) {
    static const char LENGTH[] = "\r\nContent-Length:";
    buf_clear(&wire->in);
    for (char record[RECORD];;) {
        int count = SSL_read(wire->tls, record, sizeof record);
        if (count <= 0)
            return false;
        buf_add(&wire->in, record, (size_t)count);
        const char *head = buf_text(&wire->in), *end = strstr(head, "\r\n\r\n");
        if (!end)
            continue;
        const char *length = memmem(head, (size_t)(end - head), LENGTH, strlen(LENGTH));
        wire->body = end + strlen("\r\n\r\n");
        if (!length || strlen(wire->body) >= strtoul(length + strlen(LENGTH), NULL, 10))
            return true;
    }
}

bool wire_flush(struct wire *wire) {
    if (wire->out.failed)
        wire_die("out of memory");
    bool sent = SSL_write(wire->tls, wire->out.data, (int)wire->out.length) > 0;
    buf_clear(&wire->out);
    return sent;
}

bool wire_send(struct wire *wire, const char *first_line, const char *body) {
    buf_printf(&wire->out, "%s\r\n%sContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n", first_line,
               SSL_is_server(wire->tls) ? "" : "Host: localhost\r\n", strlen(body));
    buf_puts(&wire->out, body);
    return wire_flush(wire);
}
